"""Collects what a reader finds, and rejects points whose position cannot be right."""

import math
from array import array
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.reading.lines import Line
from pipeline.reading.wandb_folders import CONSOLE_COPY
from pipeline.records import Floats, Points, Rejection, Series, Track

EXCERPT_CHARACTERS = 300
_LARGEST = {"step": 2.0**53, "epoch": 1e8, "batch": 2.0**53, "time": 4e10}
_REMEDY = "correct or delete the record"
_Sound = dict[tuple[str, int], Floats]
"""Columns that have passed, by name and `id`. Series that are logged together share theirs."""


def _widened(points: Points) -> Points:
    """The points with 64-bit columns, which later stages need."""
    record, line, value, *positions = points.columns()
    return Points(
        np.asarray(record, np.int64),
        np.asarray(line, np.int64),
        np.asarray(value, np.float64),
        *(None if column is None else np.asarray(column, np.float64) for column in positions),
    )


def in_file_order(parts: list[Points]) -> Points:
    """Joins parts of a series, each of which is in file order."""
    if len(parts) == 1:
        return parts[0]
    points = Points.concat(parts)
    is_in_order = all(len(a) and len(b) and a.record[-1] <= b.record[0] for a, b in pairwise(parts))
    return points if is_in_order else points[points.record.argsort(kind="stable")]


def points_in(rows: Floats) -> Points:
    """The points in a matrix that has a row for each, with the columns of `Points` in their order."""
    return _widened(Points(*rows.T.copy()))


class Output:
    """One file's tracks, points and rejections. Add the points of each series in file order."""

    def __init__(self, path: str, framework: str, tracks: dict[str, Track] | None = None) -> None:
        self.path = path
        """Without a compression suffix."""
        self.tracks = {} if tracks is None else tracks
        self.rejections: list[Rejection] = []
        self.utterances: dict[tuple[str, int], pa.Table] = {}
        """By track key and series index. Only those of a `DocumentReader` are stored."""
        self._framework = framework
        self._indexes = {
            (key, series): i for key, track in self.tracks.items() for i, series in enumerate(track.series)
        }
        self._parts: dict[tuple[str, Series], list[Points]] = {}
        self._rows: dict[tuple[str, Series], array[float]] = {}

    def track(self, key: str = "") -> Track:
        """The file's training, or the one under `key` where it holds several."""
        if key not in self.tracks:
            copy = CONSOLE_COPY.fullmatch(self.path)
            self.tracks[key] = Track(self._framework, identity=copy["id"] if copy else None)
        return self.tracks[key]

    def add(self, series: Series, points: Points, track: str = "") -> None:
        if len(points):
            self._flush((track, series))
            self._parts_of((track, series)).append(_widened(points))

    def add_value(
        self,
        series: Series,
        line: Line | int,
        value: float,
        *,
        step: float | None = None,
        epoch: float | None = None,
        batch: float | None = None,
        time: float | None = None,
        track: str = "",
    ) -> None:
        """For sparse records. `line` is a record's number where the file has no lines."""
        rows = self._rows.get((track, series))
        if rows is None:
            self._parts_of((track, series))
            rows = self._rows[track, series] = array("d")
        record, number, _ = (line, line, "") if isinstance(line, int) else line
        step, epoch = math.nan if step is None else step, math.nan if epoch is None else epoch
        batch, time = math.nan if batch is None else batch, math.nan if time is None else time
        try:
            rows.fromlist([record, number, value, step, epoch, batch, time])
        except OverflowError:
            self.reject(line, f"a number for {series.raw_name} is too large; {_REMEDY}")

    def index_of(self, series: Series, track: str = "") -> int:
        """Where a series that has been added stands in `Track.series`."""
        return self._indexes[track, series]

    def reject(self, line: Line | int, reason: str, excerpt: str = "") -> None:
        """Records an unusable record. The reason gives the cause, then the remedy."""
        number, text = (line, excerpt) if isinstance(line, int) else (line.number, excerpt or line.text)
        if len(self.rejections) >= limits.MAX_REJECTIONS:
            raise BadFile(
                f"more than {limits.MAX_REJECTIONS:,} records are unusable (line {number}: {reason})"
            )
        self.rejections.append(Rejection(number, reason, text.strip()[:EXCERPT_CHARACTERS]))

    def drain(self) -> Iterator[tuple[str, int, Points]]:
        """Hands over the checked points so far, by track key and index into `Track.series`."""
        for key in list(self._rows):
            self._flush(key)
        parts, self._parts = self._parts, {}
        rejected: set[int] = set()
        sound: _Sound = {}
        for key, pieces in parts.items():
            if pieces and len(points := self._checked(Points.concat(pieces), rejected, sound)):
                yield key[0], self._indexes[key], points

    def _parts_of(self, key: tuple[str, Series]) -> list[Points]:
        if key not in self._indexes:
            known = self.track(key[0]).series
            if len(known) >= limits.MAX_SERIES:
                raise BadFile(
                    f"it logs more than {limits.MAX_SERIES:,} distinct metrics for one run, which is "
                    "the limit; keep counters out of metric names, or add the file to `exclude`"
                )
            self._indexes[key] = len(known)
            known.append(key[1])
        return self._parts.setdefault(key, [])

    def _flush(self, key: tuple[str, Series]) -> None:
        if rows := self._rows.pop(key, None):
            self._parts[key].append(points_in(np.frombuffer(rows).reshape(-1, 7)))

    def _checked(self, points: Points, rejected: set[int], sound: _Sound) -> Points:
        positions: dict[str, Floats | None] = {}
        usable = None
        for name, largest in _LARGEST.items():
            column = positions[name] = getattr(points, name)
            if column is None or (name, id(column)) in sound:
                continue
            lowest = np.fmin.reduce(column)
            if math.isnan(lowest):
                positions[name] = None
                continue
            is_fractional = name == "step" and bool((np.floor(column) < column).any())
            if lowest >= 0 and np.fmax.reduce(column) <= largest and not is_fractional:
                sound[name, id(column)] = column
                continue
            bad = (column < 0) | (column > largest) | (is_fractional & (np.floor(column) < column))
            usable = ~bad if usable is None else usable & ~bad
            for row in np.flatnonzero(bad):
                if (record := int(points.record[row])) not in rejected:
                    rejected.add(record)
                    found = f"{name} {column[row]:g}"
                    self.reject(int(points.line[row]), f"{found} is not a possible {name}; {_REMEDY}", found)
        points = Points(points.record, points.line, points.value, **positions)
        return points if usable is None else points[usable]
