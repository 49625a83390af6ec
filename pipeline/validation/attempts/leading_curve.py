"""Finds a run's attempts in the leading curve of one format: the one that best shows where training stood."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import numpy as np

from pipeline.metrics.directions import is_loss
from pipeline.metrics.positions import (
    EPOCH_END,
    distance,
    is_complete,
    is_first_interval,
    known,
    mark_at,
    repeated_starts,
)
from pipeline.records import Floats, Points, Restart
from pipeline.state.catalog import Mark
from pipeline.validation.run_series import Curve, Fate, RunChunk, RunSeries, grouped

# In units of the usual gap between two logged positions.
LEAP_STRIDES = 1.5
NEAR_STRIDES = 2
LOOKAHEAD_POINTS = 256


class Moment(msgspec.Struct, frozen=True):
    """One training point."""

    series: RunSeries
    record: int
    line: int
    time: float | None
    mark: Mark

    @staticmethod
    def at(chunk: RunChunk, row: int, points: Points | None = None) -> "Moment":
        """`row` counts in `points`, or else in the whole chunk."""
        series, points = chunk.series, points or chunk.load()
        mark = mark_at(points, series.entry.track, row)
        return Moment(series, int(points.record[row]), int(points.line[row]), known(points.time, row), mark)

    def start(self, restart: Restart | None) -> Mark:
        """The first place done again by an attempt that logs this first, given what its log announced."""
        step, epoch = self.mark.step, self.mark.epoch
        if restart and restart.step is not None:
            step = restart.step if step is None or step >= restart.step - 1 else step
        if restart and restart.epoch is not None:
            epoch = restart.epoch if epoch is None else min(epoch, restart.epoch)
        return Mark(step, epoch)


@dataclass(frozen=True, slots=True)
class Attempt:
    """How an attempt after the first began."""

    last: Moment
    """The last point of the attempt before."""
    first: Moment
    start: Mark
    restart: Restart | None
    is_afresh: bool = False
    reason: str = ""
    """Empty until a detector gives its own, unless there is more to say."""


class OneFormat:
    """A run's series in one format, and the attempts that their leading curve shows."""

    def __init__(self, all_series: Sequence[RunSeries]) -> None:
        self.all_series, self.leads = all_series, leading_series(all_series)
        self.attempts = list(_attempts_in(self.leads))

    def unclocked_files(self) -> list[list[RunSeries]]:
        """The series of each file that has no clock and no leading curve to place it among the attempts."""
        led = {lead.entry for lead in self.leads}
        unled = [s for s in self.all_series if s.entry not in led] if self.attempts else []
        return grouped([s for s in unled if s.entry.outline.first_time is None], lambda s: s.entry)


def leading_series(all_series: Sequence[RunSeries]) -> list[RunSeries]:
    """The leading curve's series, in file order. Training loss leads where there is one."""
    sizes: Counter[Curve] = Counter()
    for series in all_series:
        if not series.curve.is_aside and series.curve.split != "test":
            sizes[series.curve] += sum(chunk.size for chunk in series.chunks)
    ranked = sorted(
        sizes, key=lambda c: (not c.is_training, c.metric != "loss", not is_loss(c.metric), -sizes[c])
    )
    for curve in ranked:
        found = sorted(
            (series for series in all_series if series.curve == curve), key=lambda series: series.order
        )
        points = found[-1].chunks[0].load()
        if points.step is not None or points.epoch is not None:
            return found
    return []


def _attempts_in(leads: Sequence[RunSeries]) -> Iterator[Attempt]:
    origin = last = None
    for series in leads:
        restarts = deque(sorted(series.entry.track.restarts, key=lambda restart: restart.record))
        for chunk in (chunk for chunk in series.chunks if chunk.has(Fate.LIVE)):
            points = chunk.live()
            first = Moment.at(chunk, 0, points)
            origin = origin or first
            starts: dict[int, Restart | None] = dict.fromkeys(_backward_rows(chunk, points))
            starts |= (implied := _after_false_starts(series, points))
            if last and _goes_back(last, first):
                starts[0] = None
            _add_announced(starts, restarts, points)
            for row, restart in sorted(starts.items()):
                if before := (Moment.at(chunk, row - 1, points) if row else last):
                    moment = Moment.at(chunk, row, points)
                    is_announced = restart and restart is not implied.get(row)
                    start, reason = (
                        moment.start(restart),
                        "the log announces a restart" if is_announced else "",
                    )
                    following = Moment.at(chunk, min(row + 1, len(points) - 1), points)
                    is_afresh = _is_afresh(moment, origin) or (
                        start == moment.mark and _logs_less_often(moment, following, origin)
                    )
                    yield Attempt(before, moment, start, restart, is_afresh, reason)
            last = Moment.at(chunk, -1, points)


def _after_false_starts(series: RunSeries, points: Points) -> dict[int, Restart]:
    """By row: where a home-made log sums up its first epoch again."""
    if not (series.entry.track.is_guess and series.curve.grain == "epoch") or points.epoch is None:
        return {}
    first = int(points.epoch[0])
    return {row: Restart(int(points.record[row]), epoch=first) for row in repeated_starts(points.epoch)}


def _add_announced(starts: dict[int, Restart | None], restarts: deque[Restart], points: Points) -> None:
    """Puts each restart at the row that follows it. Of several, the last that names a place counts."""
    while restarts and restarts[0].record <= points.record[-1]:
        restart = restarts.popleft()
        row = int(np.searchsorted(points.record, restart.record))
        if starts.get(row) is None or restart.step is not None or restart.epoch is not None:
            starts[row] = restart


def _is_afresh(moment: Moment, origin: Moment) -> bool:
    """True if it is back at the log's first point, unless that point was itself a resume."""
    gap = distance(origin.mark, moment.mark)
    if gap is None or gap > 0:
        return False
    marks = origin.series.entry.outline.openings[0].marks
    stride = distance(marks[0], marks[1]) if len(marks) > 1 else None
    return stride is None or (distance(Mark(0, 1), origin.mark) or 0) <= NEAR_STRIDES * stride


def _logs_less_often(moment: Moment, following: Moment, origin: Moment) -> bool:
    """Such a launch starts afresh further on. A resume with the old interval is at the second point."""
    second = origin.series.entry.outline.openings[0].marks[1:2]
    return all(distance(mark, moment.mark) for mark in second) and is_first_interval(
        moment.mark, following.mark
    )


def _goes_back(last: Moment, first: Moment) -> bool:
    gap = distance(last.mark, first.mark)
    # A point with a step has no batch, so its place inside the epoch is not known.
    if last.mark.step is not None and first.mark.step is None and _is_same_epoch(last, first):
        return False
    is_rewritten = last.series.entry.file.source_path == first.series.entry.file.source_path
    is_second_writer = last.time is not None and first.time is not None and first.time < last.time
    # A framework logs each step once, so another file that opens with the last one has done it again.
    track = first.series.entry.track
    is_redone = gap == 0 and last.series.entry is not first.series.entry and bool(track.framework)
    is_redone &= None not in (last.mark.step, first.mark.step) and last.mark.epoch == first.mark.epoch
    return gap is not None and (gap < 0 or is_redone) and (is_rewritten or not is_second_writer)


def _is_same_epoch(one: Moment, other: Moment) -> bool:
    if one.mark.epoch is None or other.mark.epoch is None or one.series.entry.track.has_fractional_epochs:
        return False
    return int(one.mark.epoch) == int(other.mark.epoch)


def _backward_rows(chunk: RunChunk, points: Points) -> Iterator[int]:
    epochs = None if is_complete(points.step) else chunk.epochs(points)
    positions = epochs if is_complete(epochs) or points.step is None else points.step
    if positions is None or (positions[1:] >= positions[:-1]).all():
        return
    rows = np.flatnonzero(~np.isnan(positions))
    if positions is epochs and points.batch is not None:
        positions = _evenly_spaced(positions)
    yield from (int(rows[jump]) for jump in _resumes(positions[rows]))


def _evenly_spaced(epochs: Floats) -> Floats:
    """Makes the gap between two epochs as wide as that between two logged batches."""
    whole, part = np.divmod(epochs, 1)
    inside = np.unique(part[part < EPOCH_END])
    if len(inside) < 2:
        return epochs
    length = inside[-1] - inside[0] + np.median(np.diff(inside))
    spaced: Floats = whole * length + np.minimum(part, inside[-1])
    return spaced


def _resumes(positions: Floats) -> Iterator[int]:
    """The rows at which positions go back, except for lines of a second process that lags behind."""
    jumps = (np.flatnonzero(positions[1:] < positions[:-1]) + 1).tolist()
    if not jumps:
        return
    opening = np.unique(positions[: jumps[0]])
    stride = float(np.median(np.diff(opening if len(opening) > 1 else np.unique(positions))))
    peak, lagging = opening[-1], list[float]()
    for jump, end in pairwise([*jumps, len(positions)]):
        run = positions[jump:end]
        writer = next(
            (i for i, head in enumerate(lagging) if 0 < run[0] - head <= NEAR_STRIDES * stride), None
        )
        if writer is not None:
            lagging.pop(writer)
        if writer is not None or _leaps_back(positions[jump : end + LOOKAHEAD_POINTS], peak, stride):
            leaps = np.flatnonzero(np.diff(run) > LEAP_STRIDES * stride)
            lagging = [*lagging[-LOOKAHEAD_POINTS:], float(run[leaps[0] if len(leaps) else -1])]
            peak = max(peak, run[-1])
        else:
            peak, lagging = run[-1], []
            yield jump


def _leaps_back(following: Floats, peak: float, stride: float) -> bool:
    """True if positions leap to just past `peak`, as when two processes write. A resume climbs there."""
    row = int(np.argmax(following > peak))
    if not row or following[row] - peak > NEAR_STRIDES * stride:
        return False
    climbs = np.diff(following[:row])
    pace = max(stride, float(np.median(climbs[climbs > 0]))) if (climbs > 0).any() else stride
    return bool(following[row] - following[row - 1] > LEAP_STRIDES * pace)
