"""Gives a point that was logged without an epoch the one that training was in."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.metrics.positions import is_complete, whole_epochs
from pipeline.records import Floats, Points
from pipeline.validation.attempts.leading_curve import leading_series
from pipeline.validation.run_series import Fate, RunSeries


class _Ruler:
    """The first and last point of each epoch, on one axis."""

    def __init__(self) -> None:
        self._parts: list[tuple[Floats, Floats]] = []

    def add(self, positions: Floats | None, epochs: Floats) -> None:
        if positions is not None and (is_known := ~np.isnan(positions + epochs)).any():
            if not is_known.all():
                positions, epochs = positions[is_known], epochs[is_known]
            is_edge = np.ones(len(epochs), bool)
            is_edge[1:-1] = (epochs[1:-1] != epochs[:-2]) | (epochs[1:-1] != epochs[2:])
            self._parts.append((positions[is_edge], epochs[is_edge]))

    @cached_property
    def _edges(self) -> tuple[Floats, Floats]:
        marks, epochs = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(marks, kind="stable")
        return marks[order], epochs[order]

    def read(self, positions: Floats | None, is_training: bool) -> Floats | None:
        if positions is None or not self._parts:
            return None
        marks, epochs = self._edges
        before = epochs[np.maximum(marks.searchsorted(positions, "right") - 1, 0)]
        # Before the first epoch logged a point could be in any; between two, a training point in either.
        is_implied = positions >= (marks[0] if epochs[0] > 1 else -np.inf)
        if is_training:
            is_implied &= before == epochs[np.minimum(marks.searchsorted(positions), len(marks) - 1)]
        return np.where(is_implied, before, np.nan)


class _EpochEnds(NamedTuple):
    """When each epoch ended, going by scores logged by epoch. A learning rate may precede its epoch."""

    scored_at: Floats
    resumed_at: Floats
    epochs: Floats
    """One more than the times, for what follows the last."""

    @staticmethod
    def of(all_series: Sequence[RunSeries]) -> "_EpochEnds | None":
        scores = [series for series in all_series if series.training_pace and series.direction]
        lead = max(scores, key=lambda series: series.chunks[0].size, default=None)
        if lead is None:
            return None
        points = Points.concat([chunk.live() for s in scores if s.curve == lead.curve for chunk in s.chunks])
        if points.time is None or points.epoch is None or lead.training_pace is None:
            return None
        rows = np.flatnonzero(~np.isnan(points.time + points.epoch))
        rows = rows[np.argsort(points.time[rows], kind="stable")]
        times, epochs = points.time[rows], points.epoch[rows]
        if not len(rows) or (np.diff(epochs) > 1).any():
            return None
        return _EpochEnds(times, lead.training_pace.resumed_after(times), np.append(epochs, epochs[-1] + 1))

    def read(self, times: Floats, is_training: bool) -> Floats:
        """Until training goes on, an evaluation still measures the epoch that ended."""
        epochs: Floats = self.epochs[(self.scored_at if is_training else self.resumed_at).searchsorted(times)]
        return epochs


class _Rulers:
    """The epochs of the leading training curve, on each axis."""

    def __init__(self, all_series: Sequence[RunSeries]) -> None:
        self.by_step, self.by_time = _Ruler(), _Ruler()
        self.by_record: dict[object, _Ruler] = {}
        training = (s for s in all_series if s.curve.is_training and not s.training_pace)
        dated = [s for s in training if s.chunks[0].load().epoch is not None]
        for series in leading_series(dated):
            for chunk in (chunk for chunk in series.chunks if chunk.has(Fate.LIVE)):
                points = chunk.live()
                if (epochs := whole_epochs(points, series.entry.track)) is not None:
                    self.by_step.add(points.step, epochs)
                    self.by_time.add(points.time, epochs)
                    ruler = self.by_record.setdefault(series.entry, _Ruler())
                    ruler.add(points.record.astype(np.float64), epochs)


class Calendar:
    """Tells which epoch training was in at a step, a time or a record."""

    def __init__(self, all_series: Sequence[RunSeries]) -> None:
        self._all_series, self._ends = all_series, _EpochEnds.of(all_series)
        self._latest: tuple[Floats | None, object, Floats | None] = None, None, None
        """The last complete epochs, which the next series may share: as logged, their track, and whole."""

    @cached_property
    def _rulers(self) -> _Rulers:
        return _Rulers(self._all_series)

    def epochs_of(self, series: RunSeries, points: Points) -> Floats | None:
        """Whole epochs, with what training implies in place of what is unknown."""
        if points.epoch is self._latest[0] and series.entry is self._latest[1]:
            return self._latest[2]
        curve, epochs = series.curve, whole_epochs(points, series.entry.track)
        if is_complete(epochs):
            self._latest = points.epoch, series.entry, epochs
            return epochs
        implied = self._rulers.by_step.read(points.step, curve.is_training)
        if points.step is None and curve.split == "valid" and not curve.variant:
            ruler = self._rulers.by_record.get(series.entry)
            moments = points.record.astype(np.float64) if ruler else points.time
            implied = (ruler or self._rulers.by_time).read(moments, is_training=False)
        is_by_step = not (series.training_pace or curve.is_aside)
        if implied is None and self._ends and is_by_step and points.time is not None:
            implied = self._ends.read(points.time, curve.is_training)
        if implied is None or epochs is None:
            return epochs if implied is None else implied
        return np.where(np.isnan(epochs), implied, epochs)
