"""Weights & Biases run folders."""
