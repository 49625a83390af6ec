"""Places points among a run's attempts, at a cost that does not multiply points by restarts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from pipeline.metrics.positions import at_or_past
from pipeline.records import Floats, Integers, Mask, Points
from pipeline.validation.attempts.leading_curve import Attempt
from pipeline.validation.run_series import RunChunk, RunSeries


class Abandoned(NamedTuple):
    """The points of a chunk that a later attempt replaced."""

    chunk: RunChunk
    rows: Mask
    attempts: int | NDArray[np.int32] = 1
    """The attempt that logged each point of the chunk, where that is known."""


def _column(values: Iterable[float | None]) -> Floats:
    return np.array(list(values), np.float64)


def _least_from_here(values: Floats) -> Floats:
    """For each attempt, the least value of those after it. NaN if none says, as for the last."""
    return np.fmin.accumulate(np.append(values, np.nan)[::-1])[::-1]


def _records(attempt: Attempt) -> tuple[float, float]:
    """The old attempt's last record and the new one's first, in the file where the new one starts."""
    if attempt.restart:
        return attempt.restart.record - 1, attempt.restart.record
    if attempt.last.series.entry is not attempt.first.series.entry:
        return -np.inf, -np.inf
    return attempt.last.record, attempt.first.record


class Timeline:
    """The starts of attempts as columns, in the order in which they happened."""

    def __init__(self, attempts: Sequence[Attempt]) -> None:
        lasts, firsts = [a.last for a in attempts], [a.first for a in attempts]
        self._orders = _column(first.series.order for first in firsts)
        self._records = np.array([_records(attempt) for attempt in attempts], np.float64).T
        self._times = np.array([_column(moment.time for moment in side) for side in (lasts, firsts)])
        self._has_times = not np.isnan(self._times).any()
        self._times[0] = np.maximum.accumulate(self._times[0])
        self._versions: dict[str, list[tuple[int, int]]] = {}
        for index, first in enumerate(firsts):
            file = first.series.entry.file
            self._versions.setdefault(file.source_path, []).append((file.file_id, index))

        # An evaluation between two attempts is the old one's if it lies this far on.
        is_afresh = np.array([attempt.is_afresh for attempt in attempts])
        last_places = np.array([astuple(last.mark) for last in lasts], np.float64).T
        past_firsts = np.nextafter(np.array([astuple(first.mark) for first in firsts], np.float64).T, np.inf)
        self._old_step, self._old_epoch = np.fmin(last_places, np.where(is_afresh, past_firsts, np.nan))

        epochs = _column(attempt.start.epoch for attempt in attempts)
        is_named = [attempt.restart is not None and attempt.restart.epoch is not None for attempt in attempts]
        self._redone_step = _least_from_here(_column(attempt.start.step for attempt in attempts))
        self._redone_epoch = _least_from_here(epochs)
        self._named_epoch = _least_from_here(np.where(is_named, epochs, np.nan))
        self._is_all_redone = _least_from_here(np.where(is_afresh, 0, np.nan)) == 0

    def abandoned(self, all_series: Sequence[RunSeries], leads: Sequence[RunSeries]) -> Iterator[Abandoned]:
        """`leads` are the series in which the attempts were found."""
        led = {lead.entry for lead in leads}
        for chunk in (chunk for series in all_series for chunk in series.chunks):
            points = chunk.load()
            if (attempt := self._n_passed(chunk, points, chunk.series.entry in led)) is not None:
                yield Abandoned(chunk, self._is_redone(chunk, points, attempt), attempt.astype(np.int32) + 1)

    def _is_redone(self, chunk: RunChunk, points: Points, attempt: Integers) -> Mask:
        step, epoch, epochs = self._redone_step[attempt], self._redone_epoch[attempt], chunk.epochs(points)
        rows = at_or_past(points.step, epochs, step, epoch)
        if epochs is not None:
            rows |= epochs >= self._named_epoch[attempt]
            if points.step is not None and not chunk.series.entry.track.has_fractional_epochs:
                # Where the next epoch opens at the step that closed the last, that one was not done again.
                rows &= ~((points.step == step) & (np.floor(epochs) < np.floor(epoch)))
        is_redone: Mask = rows | self._is_all_redone[attempt]
        return is_redone

    def _n_passed(self, chunk: RunChunk, points: Points, is_led: bool) -> Integers | None:
        """How many restarts came before each point. None if nothing tells."""
        series = chunk.series
        if not is_led and points.time is not None and self._has_times:
            return self._count(chunk, points, points.time, self._times, slice(0, len(self._orders)))
        if is_led or series.log_format.is_copy:
            own = slice(*np.searchsorted(self._orders, (series.order, series.order + 1)))
            return self._count(chunk, points, points.record, self._records, own)
        file = series.entry.file
        newer = (
            index for file_id, index in self._versions.get(file.source_path, ()) if file_id > file.file_id
        )
        return next((np.full(len(points), index) for index in newer), None)

    def _count(
        self, chunk: RunChunk, points: Points, moments: Floats | Integers, bounds: Floats, among: slice
    ) -> Integers:
        old_ends, new_starts = bounds
        n_passed: Integers = among.start + np.searchsorted(old_ends[among], moments)
        latest = n_passed - 1
        is_between = (latest >= among.start) & (moments < new_starts[latest])
        if is_between.any():
            # There lie the old attempt's last evaluation and the new one's first, which is further back.
            epochs = chunk.epochs(points)
            is_old = at_or_past(points.step, epochs, self._old_step[latest], self._old_epoch[latest])
            n_passed -= is_between & (is_old | ~at_or_past(points.step, epochs, 0, 0))
        return n_passed
