"""Points on their way back from a worker."""

import os
import tempfile
from dataclasses import dataclass, fields
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.records import Integers, Points

_N_INTEGER_COLUMNS = 2
Places = list[list[int | None]]
"""For each item, the index of each of its columns among those that travel."""


@dataclass
class Parcel:
    """Travels as Arrow, or through a file. Columns that series share, such as their steps, travel once."""

    items: list[Points]

    def __reduce__(self) -> tuple[Any, ...]:
        columns, places = self._distinct_columns()
        words = pa.array(np.concatenate([np.empty(0, np.int64), *columns]))
        return _from_arrow, (words, list(map(len, columns)), places)

    def reduce_to_file(self, directory: str) -> tuple[Any, ...]:
        """For a process on this machine. Pickling the columns through a pipe would copy them seven times."""
        columns, places = self._distinct_columns()
        descriptor, path = tempfile.mkstemp(dir=directory)
        with open(descriptor, "wb", buffering=1 << 18) as file:
            file.writelines(np.ascontiguousarray(column).data for column in columns)
        return _from_file, (path, list(map(len, columns)), places)

    def _distinct_columns(self) -> tuple[list[Any], Places]:
        columns: list[Any] = []
        places: Places = []
        above: list[int | None] = [None] * len(fields(Points))
        for points in self.items:
            own: list[int | None] = []
            for column, at in zip(points.columns(), above, strict=True):
                own.append(_place(column, (at, *own[:1]), columns))
            places.append(above := own)
        return [column.view(np.int64) for column in columns], places


def _place(column: Any, likely: tuple[int | None, ...], columns: list[Any]) -> int | None:
    """The column's index in `columns`, to which it is added unless a likely one is the same.

    Those are its like in the series before, and its own series' records, which its lines mostly equal.
    """
    if column is None:
        return None
    for place in likely:
        if place is not None and _are_same(columns[place], column):
            return place
    columns.append(column)
    return len(columns) - 1


def _are_same(one: Any, other: Any) -> bool:
    """Bit for bit, so that NaN is NaN."""
    if one is other:
        return True
    ends_alike = len(one) == len(other) and one[-1:].tobytes() == other[-1:].tobytes()
    return ends_alike and bool((one.view(np.int64) == other.view(np.int64)).all())


def _from_arrow(words: pa.Array, sizes: list[int], places: Places) -> Parcel:
    return _unpacked(words.to_numpy(), sizes, places)


def _from_file(path: str, sizes: list[int], places: Places) -> Parcel:
    words = np.fromfile(path, np.int64)
    os.unlink(path)
    words.flags.writeable = False
    return _unpacked(words, sizes, places)


def _unpacked(words: Integers, sizes: list[int], places: Places) -> Parcel:
    spans = list(pairwise(accumulate(sizes, initial=0)))
    integers, floats = ([kind[start:end] for start, end in spans] for kind in (words, words.view(np.float64)))

    def column(nth: int, place: int | None) -> Any:
        return None if place is None else (integers if nth < _N_INTEGER_COLUMNS else floats)[place]

    return Parcel([Points(*(column(nth, place) for nth, place in enumerate(item))) for item in places])
