"""Points on their way back from a worker."""

from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.records import Points

_N_INTEGER_COLUMNS = 2


@dataclass
class Parcel:
    """Travels between processes as Arrow. Columns that series share, such as their steps, travel once."""

    items: list[Points]

    def __reduce__(self) -> tuple[Any, ...]:
        arrays: list[Any] = []
        items: list[list[int | None]] = []
        above: list[int | None] = [None] * len(fields(Points))
        for points in self.items:
            above = [_place(column, row, arrays) for column, row in zip(points.columns(), above, strict=True)]
            items.append(above)
        offsets = np.cumsum([0, *map(len, arrays)])
        words = np.concatenate([np.empty(0, np.int64), *arrays])
        return _unpack, (pa.LargeListArray.from_arrays(pa.array(offsets), pa.array(words)), items)


def _place(column: Any, above: int | None, arrays: list[Any]) -> int | None:
    """The column's index in `arrays`, to which it is added unless the series before has the same."""
    if column is None:
        return None
    words = column.view(np.int64)
    if above is not None and len(arrays[above]) == len(words) and (arrays[above] == words).all():
        return above
    arrays.append(words)
    return len(arrays) - 1


def _unpack(lists: pa.LargeListArray, items: list[list[int | None]]) -> Parcel:
    words, spans = lists.values.to_numpy(), list(pairwise(lists.offsets.to_pylist()))
    integers, floats = ([kind[start:end] for start, end in spans] for kind in (words, words.view(np.float64)))

    def column(place: int, row: int | None) -> Any:
        return None if row is None else (integers if place < _N_INTEGER_COLUMNS else floats)[row]

    return Parcel([Points(*(column(place, row) for place, row in enumerate(rows))) for rows in items])
