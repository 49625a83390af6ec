"""Puts error rates in percent and accuracies in fractions, and knows which values cannot be."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pipeline import limits
from pipeline.metrics.directions import any_word, built_in_direction, is_loss
from pipeline.records import Floats, Mask, Unit

ERROR_RATES = ("wer", "cer", "uer", "per", "ter", "mer", "ser", "ler", "der", "jer", "eer", "error_rate")
"""In the order in which one is preferred as a run's primary metric."""

_ERROR_RATE = any_word(" ".join(rate for rate in ERROR_RATES if rate != "per") + r" per$ top\d+_err(?:or)?")
_PROPORTION = any_word(
    r"accuracy\d* [ma]acc top\d+ f1 m?fscore precision recall sensitivity specificity auc auroc auprc "
    r"m?ap\d* m?ap[sml] m?ar\d* m?iou jaccard m?dice exact_match em rouge[\dl]?(?:sum)?"
)
_DERIVED = any_word("delta diff gain gap change improvement drop sum total errors edits words correct log")
_ROUNDING = 1e-4
# Below this, a zero may be a real loss that was rounded.
_SMALLEST_LOSS_BESIDE_ZERO = 0.01
# An untrained recogniser inserts words, so a rate logged as a fraction can start well above 1.
_HIGHEST_FRACTION_AT_BEST = 1.5
_HIGHEST_FRACTION_USUALLY = 3.0


class Scale(NamedTuple):
    """`raw * multiplier / divisor`. Dividing by 100 is exact where multiplying by 0.01 is not."""

    multiplier: float = 1.0
    divisor: float = 1.0
    is_in_doubt: bool = False


@lru_cache(2 * limits.MAX_SERIES)
def _stored_unit(metric: str) -> Unit | None:
    quantity = metric.removeprefix("best_")
    if is_loss(quantity) or _DERIVED.search(quantity):
        return None
    direction = built_in_direction(quantity)
    if direction == "min" and _ERROR_RATE.search(quantity):
        return "percent"
    return "fraction" if direction == "max" and _PROPORTION.search(quantity) else None


def has_unit(metric: str) -> bool:
    """Whether logs give it as a fraction or in percent, as they please."""
    return _stored_unit(metric) is not None


def scale_of(metric: str, declared: Unit | None, raw_values: Floats) -> Scale:
    """Pass the whole series: one value does not settle its unit."""
    stored = _stored_unit(metric)
    if stored is None:
        return Scale()
    logged, is_in_doubt = declared, False
    if logged is None:
        values = raw_values[np.isfinite(raw_values) & (raw_values > 0)]
        if not len(values):
            return Scale()
        logged, is_in_doubt = _error_rate_unit(values) if stored == "percent" else _proportion_unit(values)
    if logged == stored:
        return Scale(is_in_doubt=is_in_doubt)
    return Scale(100.0, 1.0, is_in_doubt) if stored == "percent" else Scale(1.0, 100.0, is_in_doubt)


def _error_rate_unit(values: Floats) -> tuple[Unit, bool]:
    lowest, highest = values.min(), values.max()
    if highest <= 1:
        return "fraction", False
    if lowest > _HIGHEST_FRACTION_AT_BEST:
        return "percent", bool(highest <= _HIGHEST_FRACTION_USUALLY)
    if highest <= _HIGHEST_FRACTION_AT_BEST:
        return "fraction", bool(lowest > 1)
    # Either a fraction that began with many insertions, or a percentage that became very good.
    middle = np.median(values)
    if middle <= _HIGHEST_FRACTION_AT_BEST and highest <= 2 * _HIGHEST_FRACTION_USUALLY:
        return "fraction", bool(middle > 1 or highest > _HIGHEST_FRACTION_USUALLY)
    return "percent", bool(middle <= _HIGHEST_FRACTION_USUALLY)


def _proportion_unit(values: Floats) -> tuple[Unit, bool]:
    possible = values[values <= 100 + _ROUNDING]
    is_above_one = possible > 1 + _ROUNDING
    if not is_above_one.any():
        return "fraction", False
    # One stray value must not shrink a whole curve of fractions a hundredfold.
    if is_above_one.sum() == 1 and np.median(possible) > 0.5 and len(possible) > 4 and not is_above_one[-1]:
        return "fraction", True
    return "percent", bool(possible.max() < 1.5)


def unmeasured_losses(values: Floats) -> tuple[Mask, str] | None:
    """The zeros that a script logs for the epochs that it does not validate, which would win."""
    is_zero = values == 0
    measured = values[~is_zero]
    if not 0 < len(measured) <= is_zero.sum() or not (measured > _SMALLEST_LOSS_BESIDE_ZERO).all():
        return None
    if not (is_zero[:-1] & ~is_zero[1:]).any():
        return None
    return is_zero, "a validation loss of exactly 0 between real ones means no validation; do not log it"


def impossible_values(metric: str, raw_values: Floats) -> tuple[Mask, str] | None:
    """The finite values that are wrong in either unit, with the reason; None if there are none."""
    stored = _stored_unit(metric)
    if stored is None:
        return None
    is_wrong = raw_values < 0
    if stored == "fraction":
        is_wrong |= raw_values > 100 + _ROUNDING
    is_wrong &= np.isfinite(raw_values)
    if not is_wrong.any():
        return None
    bounds = "negative" if stored == "percent" else "negative or above 100%"
    return is_wrong, f"{metric} cannot be {bounds}; correct the code that logs it, or delete the record"
