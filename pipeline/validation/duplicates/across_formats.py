"""Merges the series of one curve, so that each value counts once and in training order."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pipeline.metrics.positions import agree, is_complete, starts_of, whole_epochs
from pipeline.records import Floats, Integers, Points, or_nan
from pipeline.validation.run_series import Fate, RunChunk, RunSeries

Axis = Callable[[RunChunk, Points], Floats | None]
MATCHED_VALUES = 3
_LOGGED_AGAIN = "a later record has another value at the same position"
_IN_ANOTHER_FILE = "a later or more precise record has another value at the same position"
LINED_UP = "a more precise file covers this part of the training, and does not have this value"
_NO_COMMON_AXIS = "its file shares neither positions nor values with the more precise one that counts"


def _by_step(chunk: RunChunk, points: Points) -> Floats | None:
    return points.step


def _by_epoch(chunk: RunChunk, points: Points) -> Floats | None:
    # Rounded fractions repeat without being repeats.
    return None if chunk.series.entry.track.has_fractional_epochs else chunk.epochs(points)


def merge(all_series: Sequence[RunSeries]) -> None:
    """Numbers the points. At one position precision wins, then a format with a clock, then the later one."""
    timed = {s.log_format.name for s in all_series if s.entry.outline.first_time is not None}
    ranked = sorted(
        all_series,
        key=lambda s: (s.log_format.precision, s.log_format.name in timed, s.log_format.name, s.order),
    )
    chunks = [chunk for series in ranked for chunk in series.chunks if chunk.has(Fate.LIVE)]
    by_format = [list(same) for _, same in groupby(chunks, lambda chunk: chunk.series.log_format.name)]
    if len(by_format) > 1 and (_common_axis(chunks) is None or _is_shifted(by_format)):
        _merge_by_values(by_format)
    else:
        _merge_by_position(chunks)


def _common_axis(chunks: Sequence[RunChunk]) -> Axis | None:
    if all(is_complete(chunk.live().step) for chunk in chunks):
        return _by_step
    count_alike = len({chunk.series.entry.track.first_epoch for chunk in chunks} - {None}) < 2
    if count_alike and all(is_complete(_by_epoch(chunk, chunk.live())) for chunk in chunks):
        # Points that only their steps tell apart must not collapse into their epoch.
        stepped = (_by_epoch(chunk, points) for chunk in chunks if (points := chunk.live()).step is not None)
        if all(epochs is not None and len(np.unique(epochs)) == len(epochs) for epochs in stepped):
            return _by_epoch
    return None


def _merge_by_position(chunks: Sequence[RunChunk]) -> None:
    """Numbers the points in order of position. At one position, the last of these chunks wins."""
    if len(chunks) == 1 and _is_ascending(chunks[0].live().step):
        chunks[0].seq = 1
        return
    axis = _common_axis(chunks)
    if axis is None:
        _in_file_order(chunks)
        return
    seq = 1
    for cluster in _overlapping(chunks, axis):
        columns = [axis(chunk, chunk.live()) for chunk in cluster]
        positions = np.concatenate([column for column in columns if column is not None])
        if len(cluster) == 1 and _is_ascending(positions):
            cluster[0].seq = seq
            seq += len(positions)
            continue
        winners = _winners(cluster, positions)
        places = np.zeros(len(positions), np.int64)
        places[winners] = np.arange(seq, seq + len(winners))
        seq += len(winners)
        _place(cluster, places, _why_outranked(cluster))


def _winners(chunks: Sequence[RunChunk], positions: Floats) -> Integers:
    """The last live point of each position and turn, in their order. Unknown positions are all distinct."""
    if all(chunk.turns is None for chunk in chunks):
        order = np.argsort(positions, kind="stable")
        is_last = np.diff(positions[order]) != 0
    else:
        turns = np.concatenate([_live_turns(chunk) for chunk in chunks])
        order = np.lexsort((turns, positions))
        is_last = (np.diff(positions[order]) != 0) | (np.diff(turns[order]) != 0)
    winners: Integers = order[np.append(is_last, True)]
    return winners


def _live_turns(chunk: RunChunk) -> Integers:
    is_live = chunk.having(Fate.LIVE)
    return np.zeros(is_live.sum(), np.int64) if chunk.turns is None else chunk.turns[is_live].astype(np.int64)


def _why_outranked(chunks: Sequence[RunChunk]) -> str:
    return _LOGGED_AGAIN if len({chunk.series.entry for chunk in chunks}) == 1 else _IN_ANOTHER_FILE


def _is_ascending(positions: Floats | None) -> bool:
    return positions is not None and bool((positions[1:] > positions[:-1]).all())


def _overlapping(chunks: Sequence[RunChunk], axis: Axis) -> list[list[RunChunk]]:
    """Groups chunks whose positions overlap, so that only those are in memory together."""
    spans = []
    for rank, chunk in enumerate(chunks):
        positions = axis(chunk, chunk.live())
        assert positions is not None
        spans.append((positions.min(), positions.max(), rank))
    clusters, reach = list[list[int]](), -np.inf
    for low, high, rank in sorted(spans):
        if not clusters or low > reach:
            clusters.append([])
        clusters[-1].append(rank)
        reach = max(reach, high)
    return [[chunks[rank] for rank in sorted(ranks)] for ranks in clusters]


def _place(chunks: Sequence[RunChunk], places: Integers, reason: str) -> None:
    """`places` runs over the chunks' live points. 0 marks one that is a duplicate, if a twin is found."""
    for chunk in chunks:
        own, places = np.split(places, [chunk.count(Fate.LIVE)])
        rows = chunk.having(Fate.LIVE)
        rows[rows.copy()] = own == 0
        chunk.condemn(rows, Fate.DUPLICATE, reason)
        chunk.seq = own[own > 0]


def _in_file_order(chunks: Sequence[RunChunk]) -> None:
    """Where some points have no exact position, only those with a step can be repeats."""
    is_kept = np.ones(sum(chunk.count(Fate.LIVE) for chunk in chunks), bool)
    if any(chunk.live().step is not None for chunk in chunks):
        steps = Points.concat([chunk.live() for chunk in chunks]).step
        assert steps is not None
        is_kept[:] = False
        is_kept[_winners(chunks, steps)] = True
    _place(chunks, np.where(is_kept, np.cumsum(is_kept), 0), _why_outranked(chunks))


class _Sequence(NamedTuple):
    """One format's merged points, in order."""

    chunks: Sequence[RunChunk]
    places: Integers
    values: Floats
    epochs: Floats

    @staticmethod
    def of(chunks: Sequence[RunChunk]) -> "_Sequence":
        _merge_by_position(chunks)
        parts = []
        for chunk in chunks:
            points = chunk.live()
            epochs = or_nan(whole_epochs(points, chunk.series.entry.track), len(points))
            parts.append((chunk.live_seq(), chunk.values(points), epochs))
        places, values, all_epochs = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(places)
        return _Sequence(chunks, places - 1, values[order], all_epochs[order])


def _find(needle: Floats, values: Floats) -> int | None:
    """Where a few values stand in a row, if that is in one place only."""
    starts = starts_of(needle, values)
    return int(starts[0]) if len(starts) == 1 else None


def _offset(ours: Floats, theirs: Floats) -> int | None:
    """The index in `ours` of the first of `theirs`, which may lie outside, if the two overlap."""
    if agree(ours[: len(theirs)], theirs[: len(ours)]).all():
        return 0
    size = min(MATCHED_VALUES, len(ours), len(theirs))
    if (found := _find(theirs[:size], ours)) is not None:
        return found
    return None if (found := _find(ours[:size], theirs)) is None else -found


def _end(ours: Floats, theirs: Floats, offset: int) -> int:
    """The first index of `theirs` past the end of `ours`. `theirs` may repeat a value after a resume."""
    counted = len(ours) - offset
    for size in range(min(MATCHED_VALUES, len(ours)), 1, -1) if 0 < counted < len(theirs) else ():
        if (found := _find(ours[-size:], theirs)) is not None:
            return max(found + size, counted)
    return counted


def _is_shifted(by_format: Sequence[Sequence[RunChunk]]) -> bool:
    """Whether two formats log the same values but count their steps or epochs differently."""
    one, other = by_format[-1][0], by_format[0][0]
    these, those = one.live()[:MATCHED_VALUES], other.live()[:MATCHED_VALUES]
    if len(these) != len(those) or len(set(these.value)) < len(these):
        return False
    axis = _common_axis([one, other]) or _by_step
    here, there = axis(one, these), axis(other, those)
    is_moved = here is not None and there is not None and not np.array_equal(here, there)
    return is_moved and bool(agree(one.values(these), other.values(those)).all())


def _merge_by_values(by_format: Sequence[Sequence[RunChunk]]) -> None:
    """Lines formats up by their values. The most precise counts; others add what lies beyond its ends."""
    sequences = [_Sequence.of(chunks) for chunks in reversed(by_format)]
    values, epochs = sequences[0].values, sequences[0].epochs
    slots, low = [np.arange(len(values), dtype=np.float64)], 0
    reasons = [LINED_UP]
    for other in sequences[1:]:
        offset = _offset(values, other.values)
        if offset is None and other.epochs[0] > epochs[-1]:
            offset = len(values)
        elif offset is None and other.epochs[-1] < epochs[0]:
            offset = -len(other.values)
        reasons.append(_NO_COMMON_AXIS if offset is None else LINED_UP)
        if offset is None:
            slots.append(np.full(len(other.values), np.nan))
            continue
        rows = np.arange(len(other.values))
        end = _end(values, other.values, offset)
        before, after = rows < -offset, rows >= end
        indexes = rows + np.where(before, offset, len(values) - end)
        slots.append(np.where(before | after, indexes + low, np.nan))
        low -= int(before.sum())
        values = np.concatenate((other.values[before], values, other.values[after]))
        epochs = np.concatenate((other.epochs[before], epochs, other.epochs[after]))
    for sequence, slot, reason in zip(sequences, slots, reasons, strict=True):
        _place(sequence.chunks, np.nan_to_num(slot - low + 1).astype(np.int64)[sequence.places], reason)
