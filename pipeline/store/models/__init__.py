"""Reads, builds and checks the SQL models."""
