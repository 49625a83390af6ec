"""Points in the packed form in which they come back from a worker and enter the spool."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import astuple

from pipeline.records import Points
from pipeline.state.packing import Packed, pack


@dataclass
class Parcel:
    """It travels as Arrow. Columns that series share, such as their steps, are in it once."""

    columns: list[Packed]
    places: list[list[int | None]]
    """For each item, the index of each of its columns."""

    @staticmethod
    def of(items: Iterable[Points]) -> "Parcel":
        columns: list[Any] = []
        places = []
        above: list[int | None] = [None] * len(fields(Points))
        for points in items:
            own: list[int | None] = []
            for column, at in zip(points.columns(), above, strict=True):
                own.append(_place(column, (at, *own[:1]), columns))
            places.append(above := own)
        return Parcel(list(map(pack, columns)), places)

    def __reduce__(self) -> tuple[Any, ...]:
        data = pa.array([column.data for column in self.columns], pa.large_binary())
        return _from_arrow, ([astuple(column)[:-1] for column in self.columns], data, self.places)


def _from_arrow(heads: list[tuple[Any, ...]], data: pa.Array, places: list[list[int | None]]) -> Parcel:
    return Parcel(
        [Packed(*(*head, body)) for head, body in zip(heads, data.to_pylist(), strict=True)], places
    )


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
    are_alike = ends_alike and one.dtype == other.dtype
    return are_alike and bool((one.view(np.int64) == other.view(np.int64)).all())
