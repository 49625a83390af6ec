"""Merges the strands of one curve, so that each value counts once and in training order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from pipeline.metrics.positions import agree, is_complete, whole_epochs
from pipeline.records import Floats, Integers, Points
from pipeline.validation.run_series import Fate, Piece, Strand

Axis = Callable[[Piece, Points], Floats | None]
MATCHED_VALUES = 3


@dataclass(slots=True)
class Placed:
    """A piece with the place of its live points in the curve: the first one's, or each one's."""

    piece: Piece
    seq: int | Integers


def _by_step(piece: Piece, points: Points) -> Floats | None:
    return points.step


def _by_epoch(piece: Piece, points: Points) -> Floats | None:
    # Rounded fractions repeat without being repeats.
    return None if piece.strand.entry.track.has_fractional_epochs else piece.epochs(points)


def merge(strands: Sequence[Strand]) -> list[Placed]:
    """Marks duplicates. At one position precision wins, then a format with a clock, then the later record."""
    timed = {s.log_format.name for s in strands if s.entry.outline.first_time is not None}
    ranked = sorted(
        strands,
        key=lambda s: (s.log_format.precision, s.log_format.name in timed, s.log_format.name, s.order),
    )
    pieces = [piece for strand in ranked for piece in strand.pieces if piece.has(Fate.LIVE)]
    by_format = [list(same) for _, same in groupby(pieces, lambda piece: piece.strand.log_format.name)]
    if len(by_format) > 1 and (_common_axis(pieces) is None or _is_shifted(by_format)):
        return _merge_by_values(by_format)
    return _merge_by_position(pieces)


def _common_axis(pieces: Sequence[Piece]) -> Axis | None:
    if all(is_complete(piece.live().step) for piece in pieces):
        return _by_step
    count_alike = len({piece.strand.entry.track.first_epoch for piece in pieces} - {None}) < 2
    if count_alike and all(is_complete(_by_epoch(piece, piece.live())) for piece in pieces):
        # Points that only their steps tell apart must not collapse into their epoch.
        stepped = (_by_epoch(piece, points) for piece in pieces if (points := piece.live()).step is not None)
        if all(epochs is not None and len(np.unique(epochs)) == len(epochs) for epochs in stepped):
            return _by_epoch
    return None


def _merge_by_position(pieces: Sequence[Piece]) -> list[Placed]:
    """Pieces come weakest first."""
    if len(pieces) == 1 and _is_ascending(pieces[0].live().step):
        return [Placed(pieces[0], 1)]
    axis = _common_axis(pieces)
    if axis is None:
        return _in_file_order(pieces)
    placed, seq = [], 1
    for cluster in _overlapping(pieces, axis):
        columns = [axis(piece, piece.live()) for piece in cluster]
        positions = np.concatenate([column for column in columns if column is not None])
        if len(cluster) == 1 and _is_ascending(positions):
            placed.append(Placed(cluster[0], seq))
            seq += len(positions)
            continue
        order = np.argsort(positions, kind="stable")
        winners = order[np.append(np.diff(positions[order]) > 0, True)]
        places = np.zeros(len(positions), np.int64)
        places[winners] = np.arange(seq, seq + len(winners))
        seq += len(winners)
        placed += _place(cluster, places)
    return placed


def _is_ascending(positions: Floats | None) -> bool:
    return positions is not None and bool((positions[1:] > positions[:-1]).all())


def _overlapping(pieces: Sequence[Piece], axis: Axis) -> Iterator[list[Piece]]:
    """Groups pieces whose positions overlap, so that only those are in memory together."""
    spans = []
    for rank, piece in enumerate(pieces):
        positions = axis(piece, piece.live())
        assert positions is not None
        spans.append((positions.min(), positions.max(), rank))
    ranks: list[int] = []
    reach = -np.inf
    for low, high, rank in sorted(spans):
        if ranks and low > reach:
            yield [pieces[i] for i in sorted(ranks)]
            ranks = []
        ranks.append(rank)
        reach = max(reach, high)
    if ranks:
        yield [pieces[i] for i in sorted(ranks)]


def _place(pieces: Sequence[Piece], places: Integers) -> Iterator[Placed]:
    """`places` runs over the pieces' live points; 0 marks a duplicate."""
    for piece in pieces:
        own, places = np.split(places, [piece.count(Fate.LIVE)])
        piece.change_fate(own == 0, Fate.LIVE, Fate.DUPLICATE)
        yield Placed(piece, own[own > 0])


def _in_file_order(pieces: Sequence[Piece]) -> list[Placed]:
    """Where some points have no exact position, only those with a step can be repeats."""
    is_kept = np.ones(sum(piece.count(Fate.LIVE) for piece in pieces), bool)
    if any(piece.live().step is not None for piece in pieces):
        steps = Points.concat([piece.live() for piece in pieces]).step
        assert steps is not None
        order = np.argsort(steps, kind="stable")
        is_kept[order[:-1][np.diff(steps[order]) == 0]] = False
    return list(_place(pieces, np.where(is_kept, np.cumsum(is_kept), 0)))


@dataclass
class _Sequence:
    """One format's merged points, in order."""

    placed: list[Placed]
    places: Integers
    values: Floats
    epochs: Floats

    @staticmethod
    def of(pieces: Sequence[Piece]) -> "_Sequence":
        placed = _merge_by_position(pieces)
        parts = []
        for item in placed:
            points = item.piece.live()
            epochs = whole_epochs(points, item.piece.strand.entry.track)
            seq = item.seq + np.arange(len(points)) if isinstance(item.seq, int) else item.seq
            parts.append(
                (seq, item.piece.values(points), np.full(len(points), np.nan) if epochs is None else epochs)
            )
        places, values, all_epochs = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(places)
        return _Sequence(placed, places - 1, values[order], all_epochs[order])


def _find(needle: Floats, values: Floats) -> int | None:
    """Where a few values stand in a row, if that is in one place only."""
    starts = np.arange(max(len(values) - len(needle) + 1, 0))
    for offset, value in enumerate(needle):
        starts = starts[agree(values[starts + offset], np.full(len(starts), value))]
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
    """Where `theirs` goes beyond `ours`. It may repeat a value on the way, as a console does on a resume."""
    counted = len(ours) - offset
    for size in range(min(MATCHED_VALUES, len(ours)), 1, -1) if 0 < counted < len(theirs) else ():
        if (found := _find(ours[-size:], theirs)) is not None:
            return max(found + size, counted)
    return counted


def _is_shifted(by_format: Sequence[Sequence[Piece]]) -> bool:
    """Whether two formats log the same values but count their steps or epochs differently."""
    one, other = by_format[-1][0], by_format[0][0]
    these, those = one.live()[:MATCHED_VALUES], other.live()[:MATCHED_VALUES]
    if len(these) != len(those) or len(set(these.value)) < len(these):
        return False
    axis = _common_axis([one, other]) or _by_step
    here, there = axis(one, these), axis(other, those)
    is_moved = here is not None and there is not None and not np.array_equal(here, there)
    return is_moved and bool(agree(one.values(these), other.values(those)).all())


def _merge_by_values(by_format: Sequence[Sequence[Piece]]) -> list[Placed]:
    """Formats with no axis in common: the most precise counts, and others add what lies beyond its ends."""
    sequences = [_Sequence.of(pieces) for pieces in reversed(by_format)]
    values, epochs = sequences[0].values, sequences[0].epochs
    slots, low = [np.arange(len(values), dtype=np.float64)], 0
    for other in sequences[1:]:
        offset = _offset(values, other.values)
        if offset is None and other.epochs[0] > epochs[-1]:
            offset = len(values)
        elif offset is None and other.epochs[-1] < epochs[0]:
            offset = -len(other.values)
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
    placed: list[Placed] = []
    for sequence, slot in zip(sequences, slots, strict=True):
        places = np.nan_to_num(slot - low + 1).astype(np.int64)[sequence.places]
        placed += _place([item.piece for item in sequence.placed], places)
    return placed
