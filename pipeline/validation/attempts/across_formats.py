"""Carries what one format knows about abandoned attempts over to a run's other formats."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from pipeline.metrics.positions import agree, is_complete
from pipeline.records import Floats, Mask
from pipeline.validation.run_series import Fate, Piece, Strand, by_format


@dataclass(frozen=True)
class _Values:
    steps: Floats
    epochs: Floats
    values: Floats

    @staticmethod
    def of(pieces: Sequence[Piece], fate: Fate) -> "_Values":
        parts = []
        for piece in pieces:
            points = piece.chunk.load()[piece.having(fate)]
            columns = (points.step, piece.epochs(points), piece.values(points))
            parts.append([np.full(len(points), np.nan) if column is None else column for column in columns])
        return _Values(*map(np.concatenate, zip(*parts, strict=True)))

    def are_in(self, other: "_Values") -> Mask:
        """The rows that have the position and the value of one of `other`'s."""
        found = np.zeros(len(self.values), bool)
        if not (len(self.values) and len(other.values)):
            return found
        have_steps = is_complete(self.steps) and is_complete(other.steps)
        here, there = (self.steps, other.steps) if have_steps else (self.epochs, other.epochs)
        order = np.argsort(there, kind="stable")
        first, end = (np.searchsorted(there[order], here, side) for side in ("left", "right"))
        n_rivals = np.where(np.isnan(here), 0, end - first)
        for offset in range(int(n_rivals.max())):
            rows = np.flatnonzero(offset < n_rivals)
            found[rows] |= agree(self.values[rows], other.values[order[first[rows] + offset]])
        return found


def supersede_echoes(strands: Sequence[Strand]) -> None:
    """Takes one curve's strands. Another format's record of an abandoned point is abandoned too."""
    ranked = sorted(strands, key=lambda strand: (strand.log_format.precision, strand.log_format.name))
    formats = [[piece for strand in same for piece in strand.pieces] for same in by_format(ranked)]
    if len(formats) < 2 or not any(piece.has(Fate.SUPERSEDED) for own in formats for piece in own):
        return
    for own, other in permutations(formats, 2):
        if any(piece.has(Fate.SUPERSEDED) for piece in own):
            live = _Values.of(other, Fate.LIVE)
            is_echo = live.are_in(_Values.of(own, Fate.SUPERSEDED)) & ~live.are_in(_Values.of(own, Fate.LIVE))
            _change_fates(other, is_echo, Fate.LIVE, Fate.SUPERSEDED)
    # An abandoned value counts once too, from the most precise format.
    for weaker, stronger in combinations(formats, 2):
        is_echo = _Values.of(weaker, Fate.SUPERSEDED).are_in(_Values.of(stronger, Fate.SUPERSEDED))
        _change_fates(weaker, is_echo, Fate.SUPERSEDED, Fate.DUPLICATE)


def _change_fates(pieces: Sequence[Piece], rows: Mask, old: Fate, new: Fate) -> None:
    ends = np.cumsum([piece.count(old) for piece in pieces])
    for piece, own in zip(pieces, np.split(rows, ends[:-1]), strict=True):
        piece.change_fate(own, old, new)
