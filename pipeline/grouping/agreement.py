"""Compares the values of two tracks."""

import math
from collections.abc import Iterator
from itertools import product, starmap
from typing import Literal, get_args

import numpy as np

from pipeline.metrics.positions import agree, distance
from pipeline.records import Floats
from pipeline.state.catalog import Opening, Outline

# Consoles print fractional epochs with two decimals.
_EPOCH_ROUNDING = 0.0051
# The most that printing three digits, or three decimals, changes a value.
_COARSEST_SHARE, _COARSEST_DECIMAL = 0.006, 0.0006
# With no position or directory to vouch for them, fewer equal values may be chance.
LEAST_DISTINCT_VALUES = 3
Verdict = Literal["same", "same_start", "different", "unknown"]
_CLOSEST_FIRST = get_args(Verdict)


def _paired(one: Opening, other: Opening) -> tuple[list[tuple[float, float]], bool]:
    """Values that should be equal, and whether their positions vouch for the pairing."""
    # Where a step has several values, only their order pairs them.
    if all(a.step is not None and a.step == b.step for a, b in zip(one.marks, other.marks, strict=False)):
        return list(zip(one.values, other.values, strict=False)), True
    ours, theirs = map(_first_at_each_step, (one, other))
    if None not in ours and None not in theirs and not ours.keys().isdisjoint(theirs):
        return [(value, theirs[step]) for step, value in ours.items() if step in theirs], True
    gaps = map(distance, one.marks, other.marks)
    is_aligned = all(gap is not None and abs(gap) < _EPOCH_ROUNDING for gap in gaps)
    return list(zip(one.values, other.values, strict=False)), is_aligned


def _first_at_each_step(opening: Opening) -> dict[float | None, float]:
    values: dict[float | None, float] = {}
    for mark, value in zip(opening.marks, opening.values, strict=True):
        values.setdefault(mark.step, value)
    return values


def _counterparts(one: Outline, other: Outline) -> Iterator[tuple[Opening, Opening]]:
    return ((a, b) for a, b in product(one.openings, other.openings) if a.curve[:3] == b.curve[:3])


def may_agree(one: float, other: float) -> bool:
    """A quick test that no rounding fails."""
    return not abs(one - other) > rounding_margin(max(abs(one), abs(other)))


def rounding_margin(value: float) -> float:
    return _COARSEST_SHARE * abs(value) + _COARSEST_DECIMAL


def _all_agree(pairs: list[tuple[float, float]]) -> bool:
    unequal = [(ours, theirs) for ours, theirs in pairs if ours != theirs]
    return not unequal or (all(starmap(may_agree, unequal)) and bool(agree(*np.array(unequal).T).all()))


def compare(one: Outline, other: Outline, least_distinct: int = 1) -> Verdict:
    """For two formats. They may use one name for different things, so one agreeing curve is enough.

    Training curves decide where they can: two runs of one model share their baseline evaluation.
    """
    for is_training in (True, False):
        verdicts: set[Verdict] = set()
        for this, that in _counterparts(one, other):
            if (this.curve[0] == "train") != is_training:
                continue
            pairs, is_vouched = _paired(this, that)
            if not _all_agree(pairs):
                verdicts |= {"different"} if is_vouched and this.curve == that.curve else set()
            elif _is_proof(pairs, is_vouched, least_distinct):
                # A score that has not moved, such as an early accuracy of 0, is weak evidence.
                if is_training or this.curve[2] == "loss" or len(set(pairs)) > 1:
                    return "same"
                verdicts.add("same")
        if verdicts:
            return "different" if "different" in verdicts else "same"
    return "unknown"


def agree_beyond_chance(one: Outline, other: Outline) -> bool:
    """Runs with one seed can share a coarse curve, such as a batch's accuracy, so the main one has a veto."""
    main = one.openings[0].curve
    narrowed = Outline(tuple(opening for opening in one.openings if opening.curve == main))
    return compare(one, other, LEAST_DISTINCT_VALUES) == "same" and compare(narrowed, other) != "different"


def _is_proof(pairs: list[tuple[float, float]], is_vouched: bool, least_distinct: int = 1) -> bool:
    needed = max(least_distinct, 1 if is_vouched else LEAST_DISTINCT_VALUES)
    return len({value for value, _ in pairs}) >= needed


def compare_exactly(one: Outline, other: Outline) -> Verdict:
    """For two files of one format, whose copies agree to the digit and on every curve."""
    closest: dict[tuple[bool, object], Verdict] = {}
    for this, that in _counterparts(one, other):
        if (verdict := _compare_digits(this, that)) != "unknown":
            key = (this.curve[0] == "train", this.curve)
            closest[key] = min(verdict, closest.get(key, verdict), key=_CLOSEST_FIRST.index)
    of_training = [verdict for (is_training, _), verdict in closest.items() if is_training]
    verdict = max(of_training or closest.values(), key=_CLOSEST_FIRST.index, default="unknown")
    return "same_start" if verdict == "same" and set(closest.values()) != {"same"} else verdict


def _compare_digits(one: Opening, other: Opening) -> Verdict:
    pairs, is_vouched = _paired(one, other)
    are_equal = [a == b or (math.isnan(a) and math.isnan(b)) for a, b in pairs]
    if all(are_equal):
        return "same" if _is_proof(pairs, is_vouched) else "unknown"
    if not is_vouched or one.curve != other.curve:
        return "unknown"
    return "same_start" if are_equal[0] else "different"


def has_collapsed(done: Floats, redone: Floats) -> bool:
    """Whether a launch that takes over after the values `done` has lost what they clearly gained."""
    if len(done) < LEAST_DISTINCT_VALUES or not np.isfinite(done).all():
        return False
    gain, noise = done[-1] - done[0], np.median(np.abs(np.diff(done[-20:], 2)))
    if abs(gain) <= max(5 * noise, abs(done[0]) / 5, abs(done[-1]) / 5):
        return False
    # One bad value is no collapse: a running average may start with it.
    lost = (done[-1] - redone[:2]) / gain
    return bool(lost[0] > 2 / 3 and lost[-1] > 1 / 4)
