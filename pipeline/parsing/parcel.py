"""Points on their way back from a worker."""

from dataclasses import dataclass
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
        distinct = {id(c): c for points in self.items for c in points.columns() if c is not None}
        rows = {key: row for row, key in enumerate(distinct)}
        offsets = np.cumsum([0, *map(len, distinct.values())])
        words = np.concatenate(
            [np.empty(0, np.int64), *(column.view(np.int64) for column in distinct.values())]
        )
        lists = pa.LargeListArray.from_arrays(pa.array(offsets), pa.array(words))
        return _unpack, (
            lists,
            [[rows.get(id(column)) for column in points.columns()] for points in self.items],
        )


def _unpack(lists: pa.LargeListArray, items: list[list[int | None]]) -> Parcel:
    words, spans = lists.values.to_numpy(), list(pairwise(lists.offsets.to_pylist()))
    integers, floats = ([kind[start:end] for start, end in spans] for kind in (words, words.view(np.float64)))

    def column(place: int, row: int | None) -> Any:
        return None if row is None else (integers if place < _N_INTEGER_COLUMNS else floats)[row]

    return Parcel([Points(*(column(place, row) for place, row in enumerate(rows))) for rows in items])
