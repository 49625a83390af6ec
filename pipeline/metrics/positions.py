"""Where in training a point lies, and whether two logs show the same number."""

import math
from collections.abc import Callable

import numpy as np

from pipeline.records import Floats, Integers, Mask, Points, Track
from pipeline.state.catalog import Mark, Outline

_BATCH_SHARE = 2.0**-30
EPOCH_END = 1 - _BATCH_SHARE
# Keeps 2.0000001, a float32 artefact, in the second epoch.
_EPOCH_NOISE = 1e-6
_PRINTED_EPOCH_ERROR = 0.011
_FLOAT32_ERROR = 2e-7
_HALF_A_DIGIT = 0.51
_PRINTED_DECIMALS = (6, 4, 3)
_PRINTED_DIGITS = (6, 5, 4, 3)


def epoch_positions(points: Points, track: Track) -> Floats | None:
    """Epochs with the batch as their fraction, which orders points that have no step."""
    if points.epoch is None or track.has_fractional_epochs:
        return points.epoch
    if points.batch is None:
        return points.epoch + EPOCH_END
    return points.epoch + np.fmin(points.batch * _BATCH_SHARE, EPOCH_END)


def positions_of(points: Points, track: Track) -> Floats | None:
    """Their steps, or else their epochs."""
    return points.step if points.step is not None else epoch_positions(points, track)


def is_complete(column: Floats | None) -> bool:
    return column is not None and not math.isnan(column.min())


def known(column: Floats | None, row: int) -> float | None:
    return None if column is None or math.isnan(column[row]) else float(column[row])


def mark_at(points: Points, track: Track, row: int) -> Mark:
    epoch = known(points.epoch, row)
    if epoch is not None and not track.has_fractional_epochs:
        batch = known(points.batch, row)
        epoch += EPOCH_END if batch is None else min(batch * _BATCH_SHARE, EPOCH_END)
    return Mark(known(points.step, row), epoch)


def at_or_past(
    steps: Floats | None, epochs: Floats | None, step: Floats | float, epoch: Floats | float
) -> Mask:
    """By step where both sides have one, else by epoch. NaN is unknown."""
    gaps = (np.nan if steps is None else steps) - np.asarray(step)
    rows: Mask = np.where(np.isnan(gaps), (np.nan if epochs is None else epochs) - epoch, gaps) >= 0
    return rows


def distance(earlier: Mark, later: Mark) -> float | None:
    """Positive if `later` is further on. None if they share no axis."""
    if earlier.step is not None and later.step is not None:
        return later.step - earlier.step
    if earlier.epoch is not None and later.epoch is not None:
        return later.epoch - earlier.epoch
    return None


def starts_afresh(outline: Outline, earlier: Outline) -> bool:
    """True if it starts no later than `earlier` did, or within one logging interval of the beginning."""
    start = earlier.start
    has_batch = outline.start.epoch is not None and 0 < outline.start.epoch % 1 < _BATCH_SHARE * 1e7
    if has_batch and start.step is not None and start.epoch is not None:
        # A point with a step has no batch, so it may lie anywhere in its epoch.
        start = Mark(start.step, math.floor(start.epoch))
    gap = distance(start, outline.start)
    if gap is not None and gap <= 0:
        return True
    opening = outline.openings[0].marks if outline.openings else ()
    return len(opening) > 1 and is_first_interval(opening[0], opening[1])


def repeated_starts(positions: Floats) -> list[int]:
    """The rows that follow a launch of one point, in a curve that otherwise has one at each position."""
    repeats = np.flatnonzero(positions[1:] == positions[:-1]) + 1
    is_otherwise_single = (positions[repeats] <= positions[0]).all() and (positions > positions[0]).sum() > 1
    return repeats.tolist() if is_otherwise_single else []


def is_first_interval(first: Mark, second: Mark) -> bool:
    """True if a launch that logs these two began within one logging interval of the beginning."""
    stride, offset = distance(first, second), distance(Mark(0, 0), first)
    if stride is None or offset is None:
        return False
    # Fractions of an epoch are printed rounded.
    return offset <= stride if first.step is not None else offset < min(1.5 * stride, 1)


def has_reached_plan(end: Mark, track: Track) -> bool:
    """True if training that stopped here has run its planned length, whether it counts from 0 or from 1."""
    if end.step is not None and track.planned_steps:
        return end.step >= track.planned_steps - 1
    if end.epoch is None or not track.planned_epochs:
        return False
    if track.has_fractional_epochs:
        return end.epoch >= track.planned_epochs - _PRINTED_EPOCH_ERROR
    return int(end.epoch) + (track.first_epoch == 0) >= track.planned_epochs


def whole_epochs(points: Points, track: Track) -> Floats | None:
    if points.epoch is None:
        return None
    if not track.has_fractional_epochs:
        whole = np.floor(points.epoch)
        # The same array is known for the same without a comparison.
        return points.epoch if (whole == points.epoch).all() else whole
    return np.maximum(np.ceil(points.epoch - _EPOCH_NOISE), 1)


def _rounding(values: Floats) -> Floats:
    """How far each value may be from the truth, judging by the digits that it has."""
    size = np.abs(values)
    magnitude = 10.0 ** np.floor(np.log10(size))
    allowance = size * _FLOAT32_ERROR
    units: list[Floats | float] = [10.0**-decimals for decimals in _PRINTED_DECIMALS]
    units += [magnitude * 10.0 ** (1 - digits) for digits in _PRINTED_DIGITS]
    for unit in units:
        is_multiple = np.abs(size / unit - np.rint(size / unit)) < 1e-7
        allowance = np.where(
            is_multiple & (size >= unit), np.maximum(allowance, unit * _HALF_A_DIGIT), allowance
        )
    return allowance


def agree(these: Floats, those: Floats) -> Mask:
    """Equal, but for float32 storage or a console's rounding. NaN agrees with NaN."""
    these, those = np.broadcast_arrays(these, those)
    agrees: Mask = (these == those) | (np.isnan(these) & np.isnan(those))
    with np.errstate(all="ignore"):
        # Most values are further apart than the coarsest rounding, which is quick to see.
        is_near = np.abs(these - those) < np.maximum(np.abs(these), np.abs(those)) / 100 + 0.001
        if (is_open := ~agrees & is_near).any():
            these, those = these[is_open], those[is_open]
            agrees[is_open] = np.abs(these - those) <= np.maximum(_rounding(these), _rounding(those))
    return agrees


def starts_of(row: Floats, values: Floats, is_equal: Callable[[Floats, Floats], Mask] = agree) -> Integers:
    """Each index at which a few values stand in a row."""
    starts = np.arange(len(values) - len(row) + 1)
    for offset, value in enumerate(row):
        starts = starts[is_equal(values[starts + offset], np.full(len(starts), value))]
    return starts
