"""Finds the series that a script logged by epoch, to a tracker that calls every position a step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.formats.trackers.scalars import steps_of
from pipeline.reading.format import Format
from pipeline.records import Floats, Points, Series
from pipeline.state.catalog import TrackEntry
from pipeline.state.spool import Chunk, coalesced

FEWEST_STEPS_IN_AN_EPOCH = 3
MOST_EPOCHS_BETWEEN_POINTS = 10
_POINTS_TO_JUDGE_BY = 3


class Logged(NamedTuple):
    """One series of one file."""

    series: Series
    chunks: list[Chunk]
    reach: float
    """Its last step, or 0 if it has no steps or no times."""


class Pace(NamedTuple):
    """The training series that got furthest, in order of time."""

    times: Floats
    steps: Floats

    def step_at(self, times: Floats) -> Floats:
        """-1 before training began."""
        steps: Floats = np.append(-1, self.steps)[self.times.searchsorted(times, side="right")]
        return steps

    def resumed_after(self, times: Floats) -> Floats:
        """When training went on. Infinity if it did not."""
        resumed: Floats = np.append(self.times, np.inf)[self.times.searchsorted(times, side="right")]
        return resumed


class Axes:
    """Only a series that falls far behind training's steps shows that it counts something else."""

    def __init__(self, tracks: Sequence[TrackEntry], formats: Mapping[str, Format]) -> None:
        self._entries = {
            entry for entry in tracks if formats[entry.format].has_any_axis and not entry.track.framework
        }
        logged = [item for entry in tracks if entry in self._entries for item in _curves_of(entry)]
        # The warehouse gives back the points that an earlier refresh moved.
        self._by_epoch = {item.series for item in logged if _was_moved(item.chunks[0].load())}
        training = [item for item in logged if item.series.split == "train"]
        lead = max(training, key=lambda item: item.reach, default=None)
        behind = [i for i in logged if lead and 0 < i.reach * FEWEST_STEPS_IN_AN_EPOCH <= lead.reach]
        if lead is None:
            self._by_epoch.clear()
        elif behind or self._by_epoch:
            self.pace = _pace_of([c for item in training if item.series == lead.series for c in item.chunks])
            self._by_epoch |= {item.series for item in behind if _counts_epochs(item.chunks, self.pace)}

    def is_by_epoch(self, entry: TrackEntry, series: Series) -> bool:
        return entry in self._entries and series in self._by_epoch

    def moved(self, chunk: Chunk) -> Chunk:
        """With its steps as epochs. Step 0 before any training stays, as that marks a baseline."""
        points = chunk.load()
        steps = steps_of(points)
        is_moved = ~np.isnan(steps)
        if points.time is not None:
            is_moved &= (steps > 0) | (self.pace.step_at(points.time) >= 0)
        epochs = np.where(is_moved, steps, np.nan if points.epoch is None else points.epoch)
        steps = np.where(is_moved, np.nan, steps)
        return Chunk.of(replace(points, step=None if np.isnan(steps).all() else steps, epoch=epochs))


def as_logged(chunk: Chunk) -> Chunk:
    """Undoes `Axes.moved`, for stored points of a format that gives every point a step."""
    points = chunk.load()
    if points.epoch is None or not (is_moved := np.isnan(steps_of(points))).any():
        return chunk
    steps, epochs = (
        np.where(is_moved, points.epoch, steps_of(points)),
        np.where(is_moved, np.nan, points.epoch),
    )
    return Chunk.of(replace(points, step=steps, epoch=None if np.isnan(epochs).all() else epochs))


def _curves_of(entry: TrackEntry) -> Iterator[Logged]:
    for index, chunks in (entry.chunks or {}).items():
        series = entry.track.series[index]
        if not (series.variant or series.is_summary or series.name == "epoch"):
            yield Logged(series, chunks, _reach(chunks[-1].load()))


def _reach(points: Points) -> float:
    return 0 if points.step is None or points.time is None else float(np.nan_to_num(points.step[-1]))


def _was_moved(points: Points) -> bool:
    head = points[:_POINTS_TO_JUDGE_BY]
    return head.epoch is not None and bool((np.isnan(steps_of(head)) & ~np.isnan(head.epoch)).any())


def _pace_of(chunks: Sequence[Chunk]) -> Pace:
    points = Points.concat([chunk.load() for chunk in chunks])
    times = np.full(len(points), np.nan) if points.time is None else points.time
    order = np.argsort(times, kind="stable")
    return Pace(times[order], steps_of(points)[order])


def _counts_epochs(chunks: Sequence[Chunk], pace: Pace) -> bool:
    """It goes up by the same small number each time, with many steps of training in between."""
    head = coalesced(chunks)[0].load()[:_POINTS_TO_JUDGE_BY]
    if head.time is None or len(strides := np.diff(steps_of(head))) == 0:
        return False
    is_even = (strides == strides[0]).all() and 0 < strides[0] <= MOST_EPOCHS_BETWEEN_POINTS
    return bool(is_even and (np.diff(pace.step_at(head.time)) >= FEWEST_STEPS_IN_AN_EPOCH * strides).all())
