"""Turns what the readers found into clean curves: names, units, attempts and duplicates."""
