"""Epochal: raw training logs in, a DuckDB warehouse of curves, checkpoints and leaderboards out."""
