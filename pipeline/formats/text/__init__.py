"""Consoles and tables of no known format, read by their labels."""
