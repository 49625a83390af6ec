"""Finds the series that a script logged by epoch, to a tracker that calls every position a step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.formats.trackers.scalars import steps_of
from pipeline.reading.format import Format
from pipeline.records import Floats, Points, or_nan
from pipeline.state.catalog import TrackEntry
from pipeline.state.spool import Chunk, coalesced

FEWEST_STEPS_IN_AN_EPOCH = 3
MOST_EPOCHS_BETWEEN_POINTS = 10
_POINTS_TO_JUDGE_BY = 3
SeriesKey = tuple[TrackEntry, int]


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


def may_count_epochs(entry: TrackEntry, index: int, formats: Mapping[str, Format]) -> bool:
    """True for a curve that a script of no known framework gave to a tracker."""
    series = entry.track.series[index]
    is_curve = not (series.variant or series.is_summary or series.name == "epoch")
    return is_curve and formats[entry.format].has_any_axis and not entry.track.framework


def logged_by_epoch(tracks: Sequence[TrackEntry], formats: Mapping[str, Format]) -> dict[SeriesKey, Pace]:
    """The series whose steps are epochs, which shows only when they fall far behind training's steps."""
    found = {(entry, index): own for entry in tracks for index, own in (entry.chunks or {}).items()}
    series = {key: key[0].track.series[key[1]] for key in found if may_count_epochs(*key, formats)}
    reach = {key: _reach(found[key][-1].load()) for key in series}
    lead = max((key for key in series if series[key].split == "train"), key=reach.__getitem__, default=None)
    behind = [key for key in series if lead and 0 < reach[key] * FEWEST_STEPS_IN_AN_EPOCH <= reach[lead]]
    if not (lead and behind):
        return {}
    pace = _pace_of([chunk for key in series if series[key] == series[lead] for chunk in found[key]])
    by_epoch = {series[key] for key in behind if _counts_epochs(found[key], pace)}
    return {key: pace for key in series if series[key] in by_epoch}


def steps_as_epochs(points: Points, pace: Pace) -> Points:
    """Step 0 before any training stays a step, as that marks a baseline."""
    steps = steps_of(points)
    is_moved = ~np.isnan(steps)
    if points.time is not None:
        is_moved &= (steps > 0) | (pace.step_at(points.time) >= 0)
    epochs = np.where(is_moved, steps, np.nan if points.epoch is None else points.epoch)
    steps = np.where(is_moved, np.nan, steps)
    return replace(points, step=None if np.isnan(steps).all() else steps, epoch=epochs)


def _reach(points: Points) -> float:
    """The last step, or 0 if there are no steps or no times."""
    return 0 if points.step is None or points.time is None else float(np.nan_to_num(points.step[-1]))


def _pace_of(chunks: Sequence[Chunk]) -> Pace:
    points = Points.concat([chunk.load() for chunk in chunks])
    times = or_nan(points.time, len(points))
    order = np.argsort(times, kind="stable")
    return Pace(times[order], steps_of(points)[order])


def _counts_epochs(chunks: Sequence[Chunk], pace: Pace) -> bool:
    """It goes up by the same small number each time, with many steps of training in between."""
    head = coalesced(chunks)[0].load()[:_POINTS_TO_JUDGE_BY]
    if head.time is None or len(strides := np.diff(steps_of(head))) == 0:
        return False
    is_even = (strides == strides[0]).all() and 0 < strides[0] <= MOST_EPOCHS_BETWEEN_POINTS
    return bool(is_even and (np.diff(pace.step_at(head.time)) >= FEWEST_STEPS_IN_AN_EPOCH * strides).all())
