"""Walks roots, notices what changed, and groups what was read into runs."""
