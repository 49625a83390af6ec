"""Decides the fate of each of a run's points, and hands the points over series by series."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from pipeline.metrics.units import has_unit, impossible_values, unmeasured_losses
from pipeline.records import Rejection
from pipeline.state.catalog import TrackEntry
from pipeline.state.rows import PointRows, RejectionRow, SeriesRow
from pipeline.validation.attempts.across_formats import supersede_echoes
from pipeline.validation.attempts.supersede import find_attempts
from pipeline.validation.duplicates.across_formats import Placed, merge
from pipeline.validation.implied_epochs import Calendar
from pipeline.validation.run_series import Fate, Piece, Strand, by_curve

_STORED_FATES = {
    Fate.SUPERSEDED: "superseded",
    Fate.DUPLICATE: "duplicate",
    Fate.REJECTED: "rejected",
    Fate.REPEATED: "duplicate",
}


class Curves:
    def __init__(self, run_id: str, strands: Sequence[Strand]) -> None:
        self._run_id, self._strands = run_id, strands
        self.relaunches = find_attempts(strands)
        self.rejections = list(self._reject_impossible())
        self._curves = by_curve(strands)
        self._placed: dict[Piece, Placed] = {}
        for same in self._curves:
            if len(same) > 1:
                supersede_echoes(same)
            self._placed |= {item.piece: item for item in merge(same)}
        self._calendar = Calendar(strands)

    def _reject_impossible(self) -> Iterator[RejectionRow]:
        for strand in self._strands:
            metric = strand.curve.metric
            is_valid_loss = (strand.curve.split, metric) == ("valid", "loss")
            check = unmeasured_losses if is_valid_loss else partial(impossible_values, metric)
            for piece in strand.pieces if is_valid_loss or has_unit(metric) else ():
                points = piece.chunk.load()
                if impossible := check(points.value):
                    rows, reason = impossible
                    piece.condemn(rows, Fate.REJECTED)
                    for row in np.flatnonzero(piece.having(Fate.REJECTED)):
                        excerpt = f"{strand.series.raw_name} = {points.value[row]}"
                        rejection = Rejection(int(points.line[row]), reason, excerpt)
                        yield RejectionRow.of(strand.entry.file.file_id, self._run_id, rejection)

    def needed_tracks(self, group: Sequence[TrackEntry]) -> list[TrackEntry]:
        """All but those that have left the disk and hold nothing that a later file does not."""
        if all(entry.is_present for entry in group):
            return list(group)
        holding = {strand.entry for strand in self._strands if _n_stored(strand)}
        on_disk = {entry.file.source_path for entry in group if entry.is_present}
        return [
            entry
            for entry in group
            if entry.is_present
            or entry in holding
            or not (entry.outline.n_points or entry.file.source_path in on_disk)
        ]

    def series(self) -> Iterator[tuple[SeriesRow, Iterator[PointRows]]]:
        for number, strands in enumerate(self._curves):
            n_displaced: Counter[str] = Counter()
            for strand in sorted(strands, key=lambda strand: strand.order):
                if _n_stored(strand):
                    yield series_row(self._run_id, number, strand), self._points(strand, n_displaced)

    def _points(self, strand: Strand, n_displaced: Counter[str]) -> Iterator[PointRows]:
        for piece in strand.pieces:
            for rows in _by_fate(piece, self._placed, n_displaced):
                rows.epoch = self._calendar.epochs_of(strand, rows.points)
                yield rows


def _by_fate(piece: Piece, placed: Mapping[Piece, Placed], n_displaced: Counter[str]) -> Iterator[PointRows]:
    if piece.has(Fate.LIVE):
        yield PointRows(piece.live(), placed[piece].seq)
    for fate, name in _STORED_FATES.items():
        if piece.has(fate) and (fate != Fate.REPEATED or piece.strand.entry.is_present):
            rows = piece.having(fate)
            attempt = 1 if piece.attempts is None else piece.attempts[rows]
            yield PointRows(piece.chunk.load()[rows], n_displaced[name] + 1, name, attempt)
            n_displaced[name] += int(rows.sum())


def _n_stored(strand: Strand) -> int:
    """Repeats in a file that is gone are not kept, or each rewrite of a file would be stored for ever."""
    size = sum(piece.chunk.size for piece in strand.pieces)
    if strand.entry.is_present:
        return size
    return size - sum(piece.count(Fate.REPEATED) for piece in strand.pieces)


def series_row(run_id: str, curve_id: int, strand: Strand) -> SeriesRow:
    return SeriesRow(
        curve_id=curve_id,
        run_id=run_id,
        **strand.curve._asdict(),
        direction=strand.direction,
        raw_name=strand.series.raw_name,
        multiplier=strand.scale.multiplier,
        divisor=strand.scale.divisor,
        is_unit_in_doubt=strand.scale.is_in_doubt,
        may_be_cer=strand.series.may_be_cer,
        source_path=strand.entry.file.source_path,
        file_id=strand.entry.file.file_id,
        track_key=strand.entry.key,
        series_index=strand.index,
        n_read=_n_stored(strand),
    )
