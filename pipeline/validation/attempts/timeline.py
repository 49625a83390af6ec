"""Places points among a run's attempts, at a cost that does not multiply points by restarts."""

from collections.abc import Iterable, Sequence

import numpy as np

from pipeline.metrics.positions import at_or_past
from pipeline.records import Floats, Integers, Mask, Points
from pipeline.validation.attempts.detect import Rewind
from pipeline.validation.run_series import Fate, Piece, Strand


def _column(values: Iterable[float | None]) -> Floats:
    return np.array(list(values), np.float64)


def _least_from_here(values: Floats) -> Floats:
    """For each attempt, the least among the rewinds after it. NaN if none says, as for the last."""
    return np.fmin.accumulate(np.append(values, np.nan)[::-1])[::-1]


def _records(rewind: Rewind) -> tuple[float, float]:
    """The old attempt's last record and the new one's first, in the file where the new one starts."""
    if rewind.marker:
        return rewind.marker.record - 1, rewind.marker.record
    if rewind.last.strand.entry is not rewind.first.strand.entry:
        return -np.inf, -np.inf
    return rewind.last.record, rewind.first.record


class Seams:
    """Rewinds as columns, in the order in which they happened."""

    def __init__(self, rewinds: Sequence[Rewind]) -> None:
        lasts, firsts = [r.last for r in rewinds], [r.first for r in rewinds]
        self._orders = _column(first.strand.order for first in firsts)
        self._records = np.array([_records(rewind) for rewind in rewinds], np.float64).T
        self._times = np.array([_column(moment.time for moment in side) for side in (lasts, firsts)])
        self._has_times = not np.isnan(self._times).any()
        self._times[0] = np.maximum.accumulate(self._times[0])
        self._versions: dict[str, list[tuple[int, int]]] = {}
        for index, first in enumerate(firsts):
            file = first.strand.entry.file
            self._versions.setdefault(file.source_path, []).append((file.file_id, index))

        # An evaluation between two attempts is the old one's if it lies this far on.
        is_afresh = np.array([rewind.is_afresh for rewind in rewinds])
        self._old_step, self._old_epoch = (
            np.fmin(
                _column(getattr(last.mark, axis) for last in lasts),
                np.where(
                    is_afresh, np.nextafter(_column(getattr(f.mark, axis) for f in firsts), np.inf), np.nan
                ),
            )
            for axis in ("step", "epoch")
        )

        epochs = _column(rewind.start.epoch for rewind in rewinds)
        is_named = [rewind.marker is not None and rewind.marker.epoch is not None for rewind in rewinds]
        self._redone_step = _least_from_here(_column(rewind.start.step for rewind in rewinds))
        self._redone_epoch = _least_from_here(epochs)
        self._named_epoch = _least_from_here(np.where(is_named, epochs, np.nan))
        self._is_all_redone = _least_from_here(np.where(is_afresh, 0, np.nan)) == 0

    def supersede(self, strand: Strand, is_led: bool) -> None:
        """`is_led` says that the strand's file holds the curve in which the rewinds were found."""
        for piece in strand.pieces:
            points = piece.chunk.load()
            attempt = self._n_passed(piece, points, is_led)
            if attempt is not None:
                piece.condemn(self._is_redone(piece, points, attempt), Fate.SUPERSEDED)
                attempts = (attempt + 1).astype(np.int32)
                piece.attempts = attempts if piece.attempts is None else np.maximum(piece.attempts, attempts)

    def _is_redone(self, piece: Piece, points: Points, attempt: Integers) -> Mask:
        step, epoch, epochs = self._redone_step[attempt], self._redone_epoch[attempt], piece.epochs(points)
        rows = at_or_past(points.step, epochs, step, epoch)
        if epochs is not None:
            rows |= epochs >= self._named_epoch[attempt]
            if points.step is not None and not piece.strand.entry.track.has_fractional_epochs:
                # Where the next epoch opens at the step that closed the last, that one was not done again.
                rows &= ~((points.step == step) & (np.floor(epochs) < np.floor(epoch)))
        is_redone: Mask = rows | self._is_all_redone[attempt]
        return is_redone

    def _n_passed(self, piece: Piece, points: Points, is_led: bool) -> Integers | None:
        """How many rewinds came before each point. None if nothing tells."""
        strand = piece.strand
        if not is_led and points.time is not None and self._has_times:
            return self._count(piece, points, points.time, self._times, slice(0, len(self._orders)))
        if is_led or strand.log_format.is_copy:
            own = slice(*np.searchsorted(self._orders, (strand.order, strand.order + 1)))
            return self._count(piece, points, points.record, self._records, own)
        file = strand.entry.file
        newer = (
            index for file_id, index in self._versions.get(file.source_path, ()) if file_id > file.file_id
        )
        return next((np.full(len(points), index) for index in newer), None)

    def _count(
        self, piece: Piece, points: Points, moments: Floats | Integers, bounds: Floats, among: slice
    ) -> Integers:
        old_ends, new_starts = bounds
        n_passed: Integers = among.start + np.searchsorted(old_ends[among], moments)
        latest = n_passed - 1
        is_between = (latest >= among.start) & (moments < new_starts[latest])
        if is_between.any():
            # There lie the old attempt's last evaluation and the new one's first, which is further back.
            epochs = piece.epochs(points)
            is_old = at_or_past(points.step, epochs, self._old_step[latest], self._old_epoch[latest])
            n_passed -= is_between & (is_old | ~at_or_past(points.step, epochs, 0, 0))
        return n_passed
