"""Holds points between parsing and loading: in memory up to a budget, and on disk beyond it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipeline import limits
from pipeline.records import Points

MEMORY_BUDGET_BYTES = 384 * limits.MIB
CHUNK_POINTS = 1_000_000
RECENT_POINTS = 1_000_000
HeldTable = Callable[[], pa.Table]


@dataclass(frozen=True, slots=True)
class Chunk:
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
        self.directory = os.fspath(directory)
        self._file = Path(directory, "spool").open("w+b")  # noqa: SIM115
        self._free_bytes = MEMORY_BUDGET_BYTES
        self._recent: dict[int, Points] = {}
        self._n_recent = 0
        self._last_held: set[int] = set()

    def hold(self, points: Points) -> Chunk:
        columns = points.columns()
        # The series of one file follow each other, and often share their positions.
        distinct = {id(column) for column in columns if column is not None}
        self._free_bytes -= 8 * len(points) * len(distinct - self._last_held)
        if self._free_bytes >= 0:
            self._last_held = distinct
            return Chunk.of(points)
        offset = self._file.seek(0, 2)
        for column in columns:
            if column is not None:
                self._file.write(np.ascontiguousarray(column).data)
        types = [None if column is None else column.dtype.str for column in columns]
        return Chunk(len(points), partial(self._read, offset, len(points), types))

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

    def _read(self, offset: int, size: int, types: list[str | None]) -> Points:
        """Validation asks for a run's points several times over, so the latest stay in memory."""
        if offset not in self._recent:
            self._file.seek(offset)
            columns = (None if t is None else np.frombuffer(self._file.read(8 * size), t) for t in types)
            self._recent[offset] = Points(*columns)  # type: ignore[arg-type]
            self._n_recent += size
            while self._n_recent > RECENT_POINTS and len(self._recent) > 1:
                self._n_recent -= len(self._recent.pop(next(iter(self._recent))))
        return self._recent[offset]
