"""Decides the fate of each of a run's points, and hands the points over series by series."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from pipeline.metrics.units import has_unit, impossible_values, unmeasured_losses
from pipeline.records import Integers, Mask, Rejection
from pipeline.state.catalog import TrackEntry
from pipeline.state.rows import PointRows, RejectionRow, SeriesRow
from pipeline.validation.attempts.across_formats import count_superseded_once
from pipeline.validation.attempts.supersede import supersede
from pipeline.validation.duplicates.across_formats import merge
from pipeline.validation.duplicates.crowded import number_turns
from pipeline.validation.duplicates.same_format import drop_copies
from pipeline.validation.duplicates.twins import find_twins
from pipeline.validation.implied_epochs import Calendar
from pipeline.validation.run_series import Fate, RunChunk, RunSeries, by_curve, by_format


class Curves:
    def __init__(self, run_id: str, all_series: Sequence[RunSeries]) -> None:
        self._run_id, self._all_series = run_id, all_series
        for same in by_format(all_series):
            drop_copies(same)
        self.attempts = supersede(all_series)
        self.rejections = list(self._reject_impossible())
        self._curves = [sorted(same, key=lambda series: series.order) for same in by_curve(all_series)]
        for same in self._curves:
            count_superseded_once(same)
            number_turns(same)
            merge(same)
            find_twins(same)
        self._calendar = Calendar(all_series)

    def _reject_impossible(self) -> Iterator[RejectionRow]:
        for series in self._all_series:
            metric = series.curve.metric
            is_valid_loss = (series.curve.split, metric) == ("valid", "loss")
            check = unmeasured_losses if is_valid_loss else partial(impossible_values, metric)
            for chunk in series.chunks if is_valid_loss or has_unit(metric) else ():
                points = chunk.load()
                if impossible := check(points.value):
                    rows, reason = impossible
                    chunk.condemn(rows, Fate.REJECTED, reason)
                    for row in np.flatnonzero(chunk.having(Fate.REJECTED)):
                        excerpt = f"{series.as_read.raw_name} = {points.value[row]}"
                        rejection = Rejection(int(points.line[row]), reason, excerpt)
                        yield RejectionRow.of(series.entry.file.file_id, self._run_id, rejection)
                    # Its copies are no duplicates, since it does not count, and need no record of their own.
                    if series.entry.is_present:
                        chunk.change_fate(rows[chunk.having(Fate.REPEATED)], Fate.REPEATED, Fate.REJECTED)

    def needed_tracks(self, tracks: Sequence[TrackEntry]) -> list[TrackEntry]:
        """All but those that have left the disk and hold nothing that a later file does not."""
        if all(entry.is_present for entry in tracks):
            return list(tracks)
        holding = {series.entry for series in self._all_series if _n_stored(series)}
        on_disk = {entry.file.source_path for entry in tracks if entry.is_present}
        return [
            entry
            for entry in tracks
            if entry.is_present
            or entry in holding
            or not (entry.outline.n_points or entry.file.source_path in on_disk)
        ]

    def series(self) -> Iterator[tuple[SeriesRow, Iterator[PointRows]]]:
        for number, all_series in enumerate(self._curves):
            n_displaced: Counter[str] = Counter()
            size = sum(chunk.count(Fate.LIVE) for series in all_series for chunk in series.chunks)
            for series in all_series:
                if _n_stored(series):
                    yield series_row(self._run_id, number, series), self._points(series, size, n_displaced)

    def _points(self, series: RunSeries, curve_size: int, n_displaced: Counter[str]) -> Iterator[PointRows]:
        for chunk in series.chunks:
            for rows in _by_fate(chunk, n_displaced):
                rows.epoch, rows.curve_size = self._calendar.epochs_of(series, rows.points), curve_size
                yield rows


def _by_fate(chunk: RunChunk, n_displaced: Counter[str]) -> Iterator[PointRows]:
    if chunk.has(Fate.LIVE):
        yield PointRows(chunk.live(), chunk.seq)
    if chunk.fates is None:
        return
    points, attempts = chunk.load(), np.broadcast_to(chunk.attempts, chunk.size)

    def numbered(rows: Mask, fate: str) -> Integers:
        seq = n_displaced[fate] + np.cumsum(rows)
        n_displaced[fate] = int(seq[-1])
        return seq

    if (rows := chunk.duplicates()).any():
        seq = numbered(rows, "duplicate")
        yield PointRows(points[rows], seq[rows], "duplicate", attempts[rows], twins=chunk.twins)
    if (rows := chunk.having(Fate.REJECTED)).any():
        yield PointRows(points[rows], numbered(rows, "rejected")[rows], "rejected", attempts[rows])
    if (is_superseded := chunk.superseded()).any():
        seq = numbered(is_superseded, "superseded")
        for (reason, has_reason), fate in product(chunk.reasons.items(), (Fate.SUPERSEDED, Fate.OUTRANKED)):
            if (rows := has_reason & chunk.having(fate)).any():
                found = PointRows(points[rows], seq[rows], "superseded", attempts[rows], reason=reason)
                found.is_abandoned = fate == Fate.SUPERSEDED
                yield found


def _n_stored(series: RunSeries) -> int:
    size = sum(chunk.size for chunk in series.chunks)
    return size if series.entry.is_present else size - sum(c.count(Fate.REPEATED) for c in series.chunks)


def series_row(run_id: str, curve_id: int, series: RunSeries) -> SeriesRow:
    return SeriesRow(
        curve_id=curve_id,
        run_id=run_id,
        **series.curve._asdict(),
        direction=series.direction,
        raw_name=series.as_read.raw_name,
        multiplier=series.scale.multiplier,
        divisor=series.scale.divisor,
        is_unit_in_doubt=series.scale.is_in_doubt,
        may_be_cer=series.as_read.may_be_cer,
        doubt=None if series.direction else series.as_read.doubt or None,
        is_teacher_forced=series.as_read.is_teacher_forced,
        source_path=series.entry.file.source_path,
        file_id=series.entry.file.file_id,
        track_key=series.entry.key,
        series_index=series.index,
        n_read=_n_stored(series),
        has_steps_as_epochs=series.training_pace is not None,
    )
