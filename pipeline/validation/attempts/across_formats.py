"""Carries what one format knows about abandoned attempts over to a run's other formats."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, starmap
from typing import NamedTuple

import numpy as np

from pipeline.metrics.positions import agree, is_complete
from pipeline.records import Floats, Mask, or_nan
from pipeline.validation.attempts.timeline import Abandoned
from pipeline.validation.run_series import Fate, RunChunk, RunSeries, by_format


class _Values(NamedTuple):
    steps: Floats
    epochs: Floats
    values: Floats

    @staticmethod
    def of(chunks: Sequence[RunChunk], fate: Fate) -> "_Values":
        parts = []
        for chunk in chunks:
            points = chunk.load()[chunk.having(fate)]
            columns = (points.step, chunk.epochs(points), chunk.values(points))
            parts.append([or_nan(column, len(points)) for column in columns])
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


def echoes(same_curve: Sequence[RunSeries]) -> Iterator[Abandoned]:
    """The live points that another format holds as superseded, and not as live."""
    for own, other in permutations(_formats(same_curve), 2):
        if any(chunk.has(Fate.SUPERSEDED) for chunk in own):
            live = _Values.of(other, Fate.LIVE)
            is_echo = live.are_in(_Values.of(own, Fate.SUPERSEDED)) & ~live.are_in(_Values.of(own, Fate.LIVE))
            yield from starmap(Abandoned, _by_chunk(other, is_echo, Fate.LIVE))


def count_superseded_once(same_curve: Sequence[RunSeries]) -> None:
    """Of several formats' records of one superseded value, all but the most precise become duplicates."""
    for weaker, stronger in combinations(_formats(same_curve), 2):
        is_echo = _Values.of(weaker, Fate.SUPERSEDED).are_in(_Values.of(stronger, Fate.SUPERSEDED))
        for chunk, rows in _by_chunk(weaker, is_echo, Fate.SUPERSEDED):
            chunk.change_fate(rows[chunk.having(Fate.SUPERSEDED)], Fate.SUPERSEDED, Fate.DUPLICATE)


def _formats(same_curve: Sequence[RunSeries]) -> list[list[RunChunk]]:
    """Each format's chunks, least precise first. Empty if nothing is superseded."""
    if not any(chunk.has(Fate.SUPERSEDED) for series in same_curve for chunk in series.chunks):
        return []
    ranked = sorted(same_curve, key=lambda series: (series.log_format.precision, series.log_format.name))
    return [[chunk for series in same for chunk in series.chunks] for same in by_format(ranked)]


def _by_chunk(chunks: Sequence[RunChunk], picked: Mask, fate: Fate) -> Iterator[tuple[RunChunk, Mask]]:
    """Turns a mask over all the chunks' points of one fate into a mask for each chunk."""
    for chunk in chunks:
        rows = chunk.having(fate)
        own, picked = np.split(picked, [chunk.count(fate)])
        rows[rows.copy()] = own
        yield chunk, rows
