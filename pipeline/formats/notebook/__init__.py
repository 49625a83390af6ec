"""Jupyter notebooks: the trainings in their saved outputs. Nothing in a notebook is run."""
