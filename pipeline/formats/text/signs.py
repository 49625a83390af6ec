"""Tells whether curves show a training, or only numbers that repeat."""

import re
from bisect import bisect_right
from itertools import pairwise
from statistics import median

from pipeline.formats.text.counters import Counter
from pipeline.formats.text.course import Course
from pipeline.formats.text.curve import Curve
from pipeline.formats.text.words import direction_of, is_loss, split_in, words_in

_FEWEST_UNPLACED_POINTS = 8
_FEWEST_COUNTS_OF_A_LONG_BAR = 100
_OF_TRAININGS = frozenset(("epoch", "ep", "episode", "episodes", "generation", "cycle", "game"))


def shows_training(curves: list[Curve], course: Course) -> bool:
    """An evaluation's dump also repeats scores, but counts no epochs, and has no loss that falls."""
    # A name that is unknown is a score too, if it is given with a split at every epoch.
    measures = [
        c
        for c in curves
        if direction_of(c.name) or (c.kind.at and (c.name in ("value", "score") or _has_split(c)))
    ]
    if set(course.epochs.values) in ({0}, {1}):
        splits = {c.value.split for c in measures if c.per != "run" and not c.doubt}
        if "train" in splits and len(splits) > 1:
            return True
    if any(curve.kind.is_whole_epoch or _is_paced_as_training(curve) for curve in curves):
        return True
    measures = [curve for curve in measures if curve.per != "run" and len(set(curve.points.values)) > 1]
    if not measures:
        return False
    if any(
        len({bisect_right(course.training_bars, place) for place in curve.points.places}) > 2
        for curve in measures
        if curve.value.split == "valid"
    ):
        return True
    is_named = any(n.role == "epoch" for c in curves for n in c.kind.at.values()) or any(
        "epoch" not in curve.kind.at and curve.kind.takes for curve in measures
    )
    is_nested = course.batches.n_rises > 0
    if course.epochs.n_rises and (is_named or is_nested or any(c.value.split == "valid" for c in measures)):
        return True
    training = [curve for curve in measures if curve.value.split == "train"]
    says_so = any(c.name == "lr" or "train" in f"{c.label} {c.value.heading}".lower() for c in curves)
    losses = [c for c in training if is_loss(c.name) and len(c.points.places) >= _FEWEST_UNPLACED_POINTS]
    if len(losses) > 1 and losses[0].kind.counters:
        return True  # Adversaries' losses need not fall.
    has_both = 0 < len(training) < len(measures)
    if course.epochs.n_rises or course.steps.n_rises or course.batches.n_rises:
        is_losing = any(is_loss(curve.name) or re.search("reward|score", curve.name) for curve in training)
        is_stepped = any(n.role in ("step", "epoch") for c in measures for n in c.kind.at.values())
        is_stepped |= any("step" in curve.kind.takes for curve in measures)
        if says_so or has_both or (is_stepped and (is_losing or not training)):
            return True
    elif has_both and says_so and len(training[0].points.places) > 2:
        # A line that opens with something else, as `C=0.1 | train acc` does, is of one setting in a sweep.
        opening = min((*training[0].kind.values, *training[0].kind.counters), key=lambda number: number.at)
        is_plain = opening.is_measure or opening.name == "lr"
        if is_plain or opening.role not in ("value", "setting") or any(map(_falls, losses)):
            return True
    return any(map(_is_long_training_bar, losses)) or any(
        len(curve.points.places) >= _FEWEST_UNPLACED_POINTS
        and (is_loss(curve.name) or course.position.n_rises > 0 or _is_said_split(curve))
        and _improves(curve)
        for curve in measures
    )


def _is_paced_as_training(curve: Curve) -> bool:
    """Whatever its name, a value that moves beside rising epochs or episodes is a training's."""
    kind = curve.kind
    return len(set(curve.points.values)) > 2 and any(
        _OF_TRAININGS.intersection(words_in(number.label)) and Counter([(kind, number)]).n_rises > 1
        for number in kind.at.values()
    )


def _is_long_training_bar(loss: Curve) -> bool:
    """Whether a bar's loss starts above nearly all that follow, however slightly.

    An evaluation's batches come in no order, and its running average settles.
    """
    if not (loss.kind.is_bar and "step" in loss.kind.at):
        return False
    counts = Counter((kind, kind.at["step"]) for kind, _ in loss.members if "step" in kind.at)
    values = list(dict(zip(map(counts.at, loss.points.places), loss.points.values, strict=True)).values())
    if len(values) < _FEWEST_COUNTS_OF_A_LONG_BAR:
        return False
    jumps, n = [abs(b - a) for a, b in pairwise(values)], len(values) // 5
    has_settled = 2 * sum(jumps[-n:]) <= sum(jumps[n : 2 * n])
    return not has_settled and 10 * sum(value < min(values[:3]) for value in values) >= 9 * len(values)


def _is_said_split(curve: Curve) -> bool:
    return curve.value.split == "valid" or split_in(curve.label) == "train"


def _falls(curve: Curve) -> bool:
    return curve.trend() < 0


def _has_split(curve: Curve) -> bool:
    return "epoch" in curve.kind.at and split_in(curve.label) is not None and curve.name != "lr"


def _improves(curve: Curve) -> bool:
    """Steadily, or with nearly all of a score's rise at its start."""
    if direction_of(curve.name) == "min":
        return _falls(curve) and _is_steady(curve)
    first, second, third, *rest = curve.points.values
    has_leapt = len(rest) > 20 and 0 < 2 * first < min(rest[10:]) > third > second > first
    return has_leapt or (curve.trend() > 0 and _is_steady(curve))


def _is_steady(curve: Curve) -> bool:
    """Whether nearly all of its last values are past the middle of its first, as chance would not have it."""
    values, trend = curve.points.values, curve.trend()
    n = max(len(values) // 5, 3)
    start = median(values[:n])
    return 10 * sum((value - start) * trend > 0 for value in values[-2 * n :]) >= 18 * n
