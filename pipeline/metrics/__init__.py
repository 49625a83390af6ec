"""Metrics' names, units and directions, and positions in training."""
