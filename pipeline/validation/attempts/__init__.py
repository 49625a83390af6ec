"""Finds where a run restarted, and supersedes what was done again."""
