"""Gives a point that was logged without an epoch the one that training was in."""

from collections.abc import Sequence

import numpy as np

from pipeline.records import Floats, Points
from pipeline.validation.pieces import Piece, Strand
from pipeline.validation.positions import whole_epochs
from pipeline.validation.rewinds import leading_strands


class _Ruler:
    """The first and last point of each epoch, on one axis."""

    def __init__(self) -> None:
        self._parts: list[tuple[Floats, Floats]] = []

    def add(self, positions: Floats | None, epochs: Floats) -> None:
        if positions is not None:
            is_known = ~np.isnan(positions + epochs)
            positions, epochs = positions[is_known], epochs[is_known]
            is_edge = np.diff(epochs, prepend=np.nan) != 0
            is_edge |= np.diff(epochs, append=np.nan) != 0
            self._parts.append((positions[is_edge], epochs[is_edge]))

    def read(self, positions: Floats | None, is_training: bool) -> Floats | None:
        if positions is None or not any(len(marks) for marks, _ in self._parts):
            return None
        marks, epochs = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(marks, kind="stable")
        marks, epochs = marks[order], epochs[order]
        before = epochs[np.maximum(np.searchsorted(marks, positions, "right") - 1, 0)]
        after = epochs[np.minimum(np.searchsorted(marks, positions), len(marks) - 1)]
        # Between two epochs a training point could be in either; before the first one logged, in any.
        is_implied = ~np.isnan(positions) & ((before == after) | (not is_training))
        is_implied &= (positions >= marks[0]) | (epochs[0] <= 1)
        return np.where(is_implied, before, np.nan)


def _epoch_ends(strands: Sequence[Strand]) -> tuple[Floats, Floats] | None:
    """When each epoch ended, and the epoch that led up to each of those times or followed the last."""
    # An epoch's scores come after its training, which is not certain of a learning rate.
    scores = [strand for strand in strands if strand.direction]
    lead = max(scores, key=lambda strand: strand.pieces[0].chunk.size, default=None)
    if lead is None:
        return None
    points = Points.concat([piece.live() for s in scores if s.curve == lead.curve for piece in s.pieces])
    if points.time is None or points.epoch is None:
        return None
    rows = np.flatnonzero(~np.isnan(points.time + points.epoch))
    rows = rows[np.argsort(points.time[rows], kind="stable")]
    epochs = points.epoch[rows]
    if not len(rows) or (np.diff(epochs) > 1).any():
        return None
    return points.time[rows], np.append(epochs, epochs[-1] + 1)


class Calendar:
    def __init__(self, strands: Sequence[Strand]) -> None:
        self._by_step, self._by_time = _Ruler(), _Ruler()
        self._by_record: dict[object, _Ruler] = {}
        self._ends = _epoch_ends([s for s in strands if s.marks_epoch_ends])
        training = (s for s in strands if s.curve.is_training and not s.marks_epoch_ends)
        dated = [s for s in training if s.pieces[0].chunk.load().epoch is not None]
        for strand in leading_strands(dated):
            for piece in (piece for piece in strand.pieces if piece.has_live_points()):
                points = piece.live()
                if (epochs := whole_epochs(points, strand.entry.track)) is not None:
                    self._by_step.add(points.step, epochs)
                    self._by_time.add(points.time, epochs)
                    ruler = self._by_record.setdefault(strand.entry, _Ruler())
                    ruler.add(points.record.astype(np.float64), epochs)

    def filled(self, piece: Piece, points: Points, epochs: Floats | None) -> Floats | None:
        """`epochs`, with what training implies in place of what is unknown."""
        curve = piece.strand.curve
        implied = self._by_step.read(points.step, curve.is_training)
        if points.step is None and curve.split == "valid" and not curve.variant:
            ruler = self._by_record.get(piece.strand.entry)
            moments = points.record.astype(np.float64) if ruler else points.time
            implied = (ruler or self._by_time).read(moments, is_training=False)
        if implied is None and self._ends and points.time is not None and not curve.is_aside:
            times, closed = self._ends
            implied = np.where(piece.strand.marks_epoch_ends, np.nan, closed[times.searchsorted(points.time)])
        if implied is None or epochs is None:
            return epochs if implied is None else implied
        return np.where(np.isnan(epochs), implied, epochs)
