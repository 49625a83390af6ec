"""Holds points between parsing and loading, packed: in memory up to a budget, and on disk beyond it."""

import os
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline import limits
from pipeline.records import Points
from pipeline.state.packing import PACKED_FROM_VALUES, Packed, unpack
from pipeline.state.parcel import Parcel

MEMORY_BUDGET_BYTES = 384 * limits.MIB
CHUNK_POINTS = 1_000_000
RECENT_VALUES = 6_000_000
_KINDS = (np.int64,) * 2 + (np.float64,) * 5
"""Of the columns of `Points`."""
HeldTable = Callable[[], pa.Table]


class Chunk(msgspec.Struct, frozen=True):
    """Consecutive points of one series."""

    size: int
    load: Callable[[], Points]

    @staticmethod
    def of(points: Points) -> "Chunk":
        return Chunk(len(points), lambda: points)

    def head(self, size: int) -> "Chunk":
        return self if size >= self.size else Chunk(size, lambda: self.load()[:size])


def coalesced(chunks: Sequence[Chunk]) -> list[Chunk]:
    """Joins small neighbours, so that results do not depend on where reading happened to pause."""
    groups: list[list[Chunk]] = []
    size = 0
    for chunk in chunks:
        if not groups or size + chunk.size > CHUNK_POINTS:
            groups.append([])
            size = 0
        groups[-1].append(chunk)
        size += chunk.size
    return [g[0] if len(g) == 1 else Chunk(sum(c.size for c in g), partial(_joined, g)) for g in groups]


def _joined(chunks: list[Chunk]) -> Points:
    return Points.concat([chunk.load() for chunk in chunks])


class Spool:
    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._file = Path(directory, "spool").open("w+b")  # noqa: SIM115
        self._free_bytes = MEMORY_BUDGET_BYTES
        self._on_disk: dict[Packed, tuple[int, int]] = {}
        """The offset and length of its data."""
        self._recent: OrderedDict[Packed, NDArray[Any]] = OrderedDict()
        self._n_recent = 0

    def hold(self, parcel: Parcel) -> list[Chunk]:
        """A chunk for each item."""
        for column in parcel.columns:
            self._free_bytes -= len(column.data)
            if self._free_bytes < 0:
                self._on_disk[column] = self._file.seek(0, 2), self._file.write(column.data)
                column.data = b""
        chunks = []
        for places in parcel.places:
            columns = [None if place is None else parcel.columns[place] for place in places]
            load, size = partial(self._load, columns), parcel.columns[places[0] or 0].size
            is_at_hand = size < PACKED_FROM_VALUES and self._free_bytes >= 0
            chunks.append(Chunk.of(load()) if is_at_hand else Chunk(size, load))
        return chunks

    def close(self) -> None:
        self._file.close()

    def hold_table(self, table: pa.Table) -> HeldTable:
        """Utterances are large and are wanted only once more, so they always wait on disk."""
        offset = self._file.seek(0, 2)
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        return partial(self._read_table, offset)

    def _read_table(self, offset: int) -> pa.Table:
        self._file.seek(offset)
        return pa.ipc.open_stream(self._file).read_all()

    def _load(self, columns: list[Packed | None]) -> Points:
        return Points(*map(self._unpacked, columns, _KINDS))

    def _unpacked(self, column: Packed | None, kind: type[np.number]) -> Any:
        """Validation asks for a run's points several times over, so the latest stay unpacked."""
        if column is None or column in self._recent:
            return column and self._recent[column]
        data = column.data
        if column in self._on_disk:
            offset, length = self._on_disk[column]
            self._file.seek(offset)
            data = self._file.read(length)
        while self._n_recent > RECENT_VALUES:
            self._n_recent -= self._recent.popitem(last=False)[0].size
        self._n_recent += column.size
        self._recent[column] = values = unpack(column, data, kind)
        return values
