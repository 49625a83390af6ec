"""The lines of a metric's file in MLflow's file store, and the other such files of its run."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from pipeline import filesystem, limits
from pipeline.errors import BadFile
from pipeline.reading.columns import clock_seconds
from pipeline.reading.lines import Line
from pipeline.reading.output import points_in
from pipeline.reading.source import decode, open_source
from pipeline.records import Points

Row = tuple[float, float, float, float, float]
"""Record, line, value, step and milliseconds."""


def row_in(line: Line) -> Row:
    """Parses one line. Old ones have no step, and some add a data set's name and digest."""
    milliseconds, value, *rest = line.text.split()
    if len(rest) == 2:
        raise ValueError("four fields")
    step = int(rest[0]) if rest else 0
    return line.record, line.number, float(value), float(step), float(int(milliseconds))


def points_of(rows: list[Row]) -> Points:
    table = np.array(rows)
    return replace(points_in(table[:, :4]), time=clock_seconds(table[:, 4]))


def in_order_of_time(points: Points) -> Points:
    """With times for records, which makes those of several files comparable. One call has one time."""
    assert points.time is not None
    milliseconds = np.rint(np.nan_to_num(points.time) * 1000).astype(np.int64)
    return replace(points, record=np.maximum.accumulate(milliseconds))


class RunMetrics(Mapping[str, Points]):
    """A run's metrics by key. A file is opened only when it is asked for, as most are never needed."""

    def __init__(self, run_dir: str, known: dict[str, Points]) -> None:
        self._directory = filesystem.join(run_dir, "metrics")
        self._found: dict[str, Points | None] = dict(known)

    def __getitem__(self, key: str) -> Points:
        if key not in self._found:
            self._found[key] = self._read(filesystem.join(self._directory, key))
        if (points := self._found[key]) is None:
            raise KeyError(key)
        return points

    @cached_property
    def _keys(self) -> list[str]:
        return filesystem.names_in(self._directory, is_deep=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    @staticmethod
    def _read(path: str) -> Points | None:
        """Faults are left for the file's own reader to report."""
        rows = []
        with suppress(OSError, BadFile), open_source(path, limits.MAX_DOCUMENT_BYTES) as source:
            for number, text in enumerate(decode(b"".join(source.blocks())).splitlines(), 1):
                with suppress(ValueError, OverflowError):
                    rows.append(row_in(Line(number, number, text)))
        return in_order_of_time(points_of(rows)) if rows else None
