"""Decides which tracks are one run."""
