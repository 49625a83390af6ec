"""Stands for `pyarrow.compute`, which takes 0.05 s to import and which many refreshes never use."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    import pyarrow.compute

    return getattr(pyarrow.compute, name)
