"""Histories: the curves that a script saves in one go, as JSON or as a table with no epoch column."""
