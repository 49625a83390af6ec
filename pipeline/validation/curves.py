"""Decides the fate of each of a run's points, and hands the points over series by series."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pipeline.metrics.units import has_unit, impossible_values, unmeasured_losses
from pipeline.records import Rejection
from pipeline.state.catalog import TrackEntry
from pipeline.state.rows import PointRows, RejectionRow, SeriesRow
from pipeline.validation.attempts.across_formats import count_superseded_once
from pipeline.validation.attempts.supersede import supersede
from pipeline.validation.duplicates.across_formats import merge
from pipeline.validation.duplicates.same_format import drop_copies
from pipeline.validation.implied_epochs import Calendar
from pipeline.validation.run_series import Fate, RunChunk, RunSeries, by_curve, by_format

_STORED_FATES = {
    Fate.SUPERSEDED: "superseded",
    Fate.DUPLICATE: "duplicate",
    Fate.REJECTED: "rejected",
    Fate.REPEATED: "duplicate",
}


class Curves:
    def __init__(self, run_id: str, all_series: Sequence[RunSeries]) -> None:
        self._run_id, self._all_series = run_id, all_series
        for same in by_format(all_series):
            drop_copies(same)
        self.attempts = supersede(all_series)
        self.rejections = list(self._reject_impossible())
        self._curves = by_curve(all_series)
        for same in self._curves:
            count_superseded_once(same)
            merge(same)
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
                    chunk.condemn(rows, Fate.REJECTED)
                    for row in np.flatnonzero(chunk.having(Fate.REJECTED)):
                        excerpt = f"{series.as_read.raw_name} = {points.value[row]}"
                        rejection = Rejection(int(points.line[row]), reason, excerpt)
                        yield RejectionRow.of(series.entry.file.file_id, self._run_id, rejection)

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
            for series in sorted(all_series, key=lambda series: series.order):
                if _n_stored(series):
                    yield series_row(self._run_id, number, series), self._points(series, n_displaced)

    def _points(self, series: RunSeries, n_displaced: Counter[str]) -> Iterator[PointRows]:
        for chunk in series.chunks:
            for rows in _by_fate(chunk, n_displaced):
                rows.epoch = self._calendar.epochs_of(series, rows.points)
                yield rows


def _by_fate(chunk: RunChunk, n_displaced: Counter[str]) -> Iterator[PointRows]:
    if chunk.has(Fate.LIVE):
        yield PointRows(chunk.live(), chunk.seq)
    for fate, name in _STORED_FATES.items():
        if chunk.has(fate) and (fate != Fate.REPEATED or chunk.series.entry.is_present):
            rows = chunk.having(fate)
            attempt = np.broadcast_to(chunk.attempts, chunk.size)[rows]
            yield PointRows(chunk.load()[rows], n_displaced[name] + 1, name, attempt)
            n_displaced[name] += int(rows.sum())


def _n_stored(series: RunSeries) -> int:
    """Repeats in a file that is gone are not kept, or each rewrite of a file would be stored for ever."""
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
        source_path=series.entry.file.source_path,
        file_id=series.entry.file.file_id,
        track_key=series.entry.key,
        series_index=series.index,
        n_read=_n_stored(series),
        has_steps_as_epochs=series.training_pace is not None,
    )
