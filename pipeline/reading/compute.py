"""Stands for `pyarrow.compute`, which takes 0.05 s to import and which many refreshes never use.

An array's own methods import it too, so the few that every console needs call their kernels directly.
"""

from typing import Any

import pyarrow as pa
from pyarrow._compute import CastOptions, MatchSubstringOptions, call_function


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    import pyarrow.compute

    return getattr(pyarrow.compute, name)


def converted(values: pa.Array, kind: pa.DataType) -> pa.Array:
    return call_function("cast", [values], CastOptions.safe(kind))


def taken(values: pa.Array, indices: pa.Array) -> pa.Array:
    return call_function("take", [values, indices])


def distinct_ids(texts: pa.Array) -> pa.Array:
    """Equal texts get one number, counting from 0 as they first appear."""
    return call_function("dictionary_encode", [texts]).indices


def has_match(texts: pa.Array, pattern: str) -> pa.Array:
    return call_function("match_substring_regex", [texts], MatchSubstringOptions(pattern))
