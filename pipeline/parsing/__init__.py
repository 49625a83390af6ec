"""Reads changed files, in this process, in a pool or on a Dask cluster."""
