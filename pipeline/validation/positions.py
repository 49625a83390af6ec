"""Where in training a point lies, and whether two logs show the same number."""

import math

import numpy as np

from pipeline.catalog import Mark
from pipeline.records import Floats, Mask, Points, Track

_BATCH_SHARE = 2.0**-30
EPOCH_END = 1 - _BATCH_SHARE


def epoch_positions(points: Points, track: Track) -> Floats | None:
    """Epochs with the batch as their fraction, which orders points that have no step."""
    if points.epoch is None or track.has_fractional_epochs:
        return points.epoch
    if points.batch is None:
        return points.epoch + EPOCH_END
    return points.epoch + np.fmin(points.batch * _BATCH_SHARE, EPOCH_END)


def is_complete(column: Floats | None) -> bool:
    return column is not None and not math.isnan(column.min())


def known(column: Floats | None, row: int) -> float | None:
    return None if column is None or math.isnan(column[row]) else float(column[row])


def marks(points: Points, track: Track) -> list[Mark]:
    epochs = epoch_positions(points, track)
    return [Mark(known(points.step, row), known(epochs, row)) for row in range(len(points))]


def mark_at(points: Points, track: Track, row: int) -> Mark:
    return marks(points[row : row + 1 or None], track)[0]


def distance(earlier: Mark, later: Mark) -> float | None:
    """Positive if `later` is further on. None if they share no axis."""
    if earlier.step is not None and later.step is not None:
        return later.step - earlier.step
    if earlier.epoch is not None and later.epoch is not None:
        return later.epoch - earlier.epoch
    return None


def whole_epochs(points: Points, track: Track) -> Floats | None:
    if points.epoch is None:
        return None
    if not track.has_fractional_epochs:
        return np.floor(points.epoch)
    # The allowance keeps 2.0000001, a float32 artefact, in the second epoch.
    return np.maximum(np.ceil(points.epoch - 1e-6), 1)


def _rounding(values: Floats) -> Floats:
    """How far each value may be from the truth, judging by the digits that it has."""
    size = np.abs(values)
    magnitude = 10.0 ** np.floor(np.log10(size))
    allowance = size * 2e-7
    for unit in (1e-6, 1e-4, 1e-3, magnitude * 1e-5, magnitude * 1e-4, magnitude * 1e-3, magnitude * 1e-2):
        is_multiple = np.abs(size / unit - np.rint(size / unit)) < 1e-7
        allowance = np.where(is_multiple & (size >= unit), np.maximum(allowance, unit * 0.51), allowance)
    return allowance


def agree(these: Floats, those: Floats) -> Mask:
    """Equal, but for float32 storage or a console's rounding. NaN agrees with NaN."""
    with np.errstate(all="ignore"):
        is_near = np.abs(these - those) <= np.maximum(_rounding(these), _rounding(those))
        is_same: Mask = (these == those) | (np.isnan(these) & np.isnan(those))
        return is_same | (is_near & np.isfinite(these) & np.isfinite(those))
