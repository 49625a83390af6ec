"""Chooses the narrowest table for each batch of points, since every column costs loading time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.records import Floats
from pipeline.state.rows import PointRows

PLAIN_TABLES = ("slim_points", "points", "triple_points")
POINT_TABLES = (*PLAIN_TABLES, "detailed_points", "displaced_points")
MOST_HELD_POINTS = 2_000_000
Batch = tuple[int, PointRows]
"""With its series id."""


class Sorter:
    """Holds one run's plain batches back until three of them turn out to lie on the same lines."""

    def __init__(self) -> None:
        self._held: dict[object, list[Batch]] = {}
        self._n_held = 0

    def add(self, series_id: int, rows: PointRows) -> Iterator[tuple[str, list[Batch]]]:
        """Yields the batches whose table is now settled, with that table."""
        if (table := _table_alone(rows)) != "points":
            yield table, [(series_id, rows)]
            return
        lines = rows.points.line
        alike = self._held.setdefault((len(lines), lines[0], lines[-1]), [])
        if alike and not _share_positions(alike[0][1], rows):
            yield table, [(series_id, rows)]
            return
        alike.append((series_id, rows))
        self._n_held += len(lines)
        if len(alike) == 3:
            yield "triple_points", alike.copy()
            alike.clear()
            self._n_held -= 3 * len(lines)
        elif self._n_held > MOST_HELD_POINTS:
            yield from self.rest()

    def rest(self) -> Iterator[tuple[str, list[Batch]]]:
        """Gives up on the batches that are held."""
        yield from (("points", alike) for alike in self._held.values() if alike)
        self._held, self._n_held = {}, 0


def _share_positions(one: PointRows, other: PointRows) -> bool:
    ours, theirs = (
        (rows.seq, rows.points.line, rows.points.step, rows.epoch, rows.points.time) for rows in (one, other)
    )
    return all(map(_are_equal, ours, theirs))


def _table_alone(rows: PointRows) -> str:
    if rows.fate:
        return "displaced_points"
    points = rows.points
    is_plain = points.batch is None and _are_equal(points.record, points.line)
    is_plain = is_plain and _are_equal(points.epoch, rows.epoch) and _fits_in_32_bits(rows)
    if not is_plain:
        return "detailed_points"
    return "slim_points" if rows.epoch is None and _are_single_precision(points.value) else "points"


def _are_single_precision(values: Floats) -> bool:
    with np.errstate(over="ignore"):
        return bool(((values.astype(np.float32) == values) | np.isnan(values)).all())


def _fits_in_32_bits(rows: PointRows) -> bool:
    points = rows.points
    last_seq = rows.seq + len(points) if isinstance(rows.seq, int) else rows.seq.max()
    highest_step = 0 if points.step is None else np.fmax.reduce(points.step, initial=0)
    return bool(max(last_seq, highest_step, points.line.max()) < 2**31)


def _are_equal(one: NDArray[Any] | int | None, other: NDArray[Any] | int | None) -> bool:
    return one is other or (one is not None and other is not None and np.array_equal(one, other))
