"""Points on their way back from a worker."""

from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.records import Points


@dataclass
class Parcel:
    """Travels between processes as one Arrow batch: a row for each item, and a list for each column."""

    items: list[Points]

    def __reduce__(self) -> tuple[Any, ...]:
        columns = zip(*(points.columns() for points in self.items), strict=True)
        names = [field.name for field in fields(Points)] if self.items else []
        return _unpack, (pa.RecordBatch.from_arrays([_as_lists(column) for column in columns], names),)


def _as_lists(arrays: tuple[Any, ...]) -> pa.LargeListArray:
    offsets = np.cumsum([0, *(0 if array is None else len(array) for array in arrays)])
    values = np.concatenate([array for array in arrays if array is not None] or [np.empty(0)])
    return pa.LargeListArray.from_arrays(pa.array(offsets), pa.array(values))


def _unpack(batch: pa.RecordBatch) -> Parcel:
    columns = []
    for lists in batch.columns:
        values, offsets = lists.values.to_numpy(), lists.offsets.to_pylist()
        columns.append([values[a:b] if b > a else None for a, b in pairwise(offsets)])
    return Parcel([Points(*item) for item in zip(*columns, strict=True)])
