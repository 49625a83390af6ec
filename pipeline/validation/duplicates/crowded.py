"""Finds the scripts that log several training values at one position by habit, such as episodes' rewards."""

from collections.abc import Sequence

import numpy as np

from pipeline.metrics.positions import agree, positions_of
from pipeline.records import Floats, Points, or_nan
from pipeline.validation.run_series import Fate, RunChunk, RunSeries, by_format

# A resume repeats a position too, so a habit takes several repeats, at many or a good part of the positions.
FEWEST_REPEATS = 3
MANY_POSITIONS = 20
SHARE_OF_POSITIONS = 0.25


def number_turns(same_curve: Sequence[RunSeries]) -> None:
    """Gives each value of such a script its turn at its position, so that they all count."""
    if not same_curve[0].curve.is_training or any(series.entry.track.framework for series in same_curve):
        return
    for same in filter(_is_habit, by_format(same_curve)):
        for series in same:
            chunks = [chunk for chunk in series.chunks if chunk.has(Fate.LIVE)]
            if chunks:
                _number(chunks)


def _positions(chunk: RunChunk, points: Points) -> Floats:
    return or_nan(positions_of(points, chunk.series.entry.track), len(points))


def _is_habit(all_series: Sequence[RunSeries]) -> bool:
    """Only records in a row with other values show it. Equal ones are ranks that each print the mean."""
    n_positions = n_crowded = n_repeats = 0
    for chunk in (chunk for series in all_series for chunk in series.chunks):
        points = chunk.live()
        positions = _positions(chunk, points)
        rows = np.flatnonzero(positions[1:] == positions[:-1])
        n_positions += len(positions) - len(rows)
        if len(rows):
            rows = rows[~agree(points.value[rows], points.value[rows + 1])]
            n_repeats += len(rows)
            n_crowded += len(np.unique(positions[rows]))
    return n_repeats >= FEWEST_REPEATS and n_crowded >= min(MANY_POSITIONS, SHARE_OF_POSITIONS * n_positions)


def _number(chunks: Sequence[RunChunk]) -> None:
    position, n_taken = np.nan, 0
    for chunk in chunks:
        positions = _positions(chunk, chunk.live())
        rows = np.arange(len(positions))
        firsts = np.where(positions == np.append(position, positions[:-1]), -n_taken, rows)
        turns = rows - np.maximum.accumulate(firsts)
        chunk.turns = np.zeros(chunk.size, np.int32)
        chunk.turns[chunk.having(Fate.LIVE)] = turns
        position, n_taken = positions[-1], int(turns[-1]) + 1
