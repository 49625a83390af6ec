"""Names the curves whose labels do not say whether more or less is better, by what else the log shows."""

import re
from bisect import bisect_right
from itertools import accumulate

from pipeline.formats.text.curve import Curve
from pipeline.formats.text.kind import Kind
from pipeline.formats.text.words import direction_of, name_in, split_in, words_in
from pipeline.regexes import Regex

_NAMES = {-1: "loss", 1: "rising score"}
_WAYS = {"min": -1, "max": 1, None: 0}
_PRAISE = Regex(r"(?i)best|sav(e|ing)|improv|[^*]\*\s*$|[★✓✔]|最佳|保存")
_MATCHING = frozenset(("precision", "recall", "f1"))


def name_curves(curves: list[Curve], kinds: list[Kind]) -> None:
    training = [curve for curve in curves if curve.value.split == "train"]
    is_ranked = any(curve.value.split == "valid" and direction_of(curve.name) for curve in curves)
    praise = _praise(kinds)
    # The training's come first, since an evaluation may be judged by them.
    for curve in sorted(curves, key=lambda curve: curve.value.split != "train"):
        curve.name = _own_name(curve, training)
        is_open = not is_ranked and curve.value.split == "valid" and not direction_of(curve.name)
        if curve.name in ("", "score"):
            way = (curve.value.split != "train" and _praised_way(curve, praise)) or _way(curve, curves)
            curve.name = _NAMES.get(way, curve.name or "value")
        elif is_open and (way := _praised_way(curve, praise) or _twins_way(curve, training)):
            curve.name = f"{curve.name} {_NAMES[way]}"
        if curve.name == "value":
            curve.doubt = curve.doubt or "its label does not say what it measures"
        elif curve.value.split != "train" and re.search(r"smooth|running|moving", curve.name):
            curve.doubt = "it is averaged over several evaluations"


def _own_name(curve: Curve, training: list[Curve]) -> str:
    """Without what the words suggested and the values deny."""
    name, label = curve.name, curve.label.lower()
    if label in ("p", "r") and len(_MATCHING.intersection(value.name for value in curve.kind.values)) < 2:
        return label
    has_minus = name and re.search(
        rf"(?i)(?<![^\W_])(?<!-)-{re.escape(name.split()[0])}", curve.kind.shape.text
    )
    if has_minus and direction_of(name) == "max" and curve.points.values[-1] < 0:
        return f"minus {name}"
    # As in `train loss 0.9 dev 71.5`.
    is_borrowed = curve.value.split != "train" and not name_in(f"{curve.value.heading} {label}")
    if is_borrowed and any(
        other.name == name and _distance(curve, other) > 10 and curve.drift() * other.drift() < 0
        for other in training
    ):
        return ""
    return "loss" if name == "running loss" and curve.value.split == "train" else name


def _distance(curve: Curve, other: Curve) -> float:
    """The ratio of their first values."""
    low, high = sorted(abs(found.points.values[0]) + 1e-9 for found in (curve, other))
    return high / low


def _way(curve: Curve, curves: list[Curve]) -> int:
    """1 if more is better, and -1 if less is. A clear fall shows it, or any move that is as expected."""
    drift = curve.drift()
    if curve.name == "score" or curve.value.last > curve.value.at:
        return max(drift, 0)
    unnamed = [c for c in curves if c.value.split == "train" and not c.value.name]
    if curve.value.split == "train":
        return curve.trend() or min(drift, 0)
    scored = [c for c in curves if c.value.split == "train" and direction_of(c.name)]
    twin = min(unnamed or scored, key=lambda other: _distance(curve, other), default=None)
    if twin and (unnamed or _distance(curve, twin) < 2):
        expected = _WAYS[direction_of(twin.name)]
        if unnamed and expected > 0:
            return int(curve.trend() >= 0)
        return drift if drift == expected else min(curve.trend(), 0)
    # Unlike a loss that overfits, a score levels off.
    values = curve.points.values
    is_score = (
        0 <= min(values) <= max(values) <= 100 and values[0] + max(values) < 2 * values[len(values) // 3]
    )
    return curve.trend() if twin and is_score else min(curve.trend(), 0)


def _twins_way(curve: Curve, training: list[Curve]) -> int:
    """Training improves what it is scored on, whatever that is called."""
    way = next((twin.trend() for twin in training if twin.name == curve.name and split_in(twin.label)), 0)
    return way if split_in(curve.label) and curve.drift() == way else 0


def _praise(kinds: list[Kind]) -> list[list[Kind]]:
    """The lines that may mark an improvement, by wording."""
    wordings: dict[object, list[Kind]] = {}
    for kind in kinds:
        words = words_in(kind.words)
        if _PRAISE.search(kind.words) and {"no", "not"}.isdisjoint(words):
            wordings.setdefault(words, []).append(kind)
    return sorted(wordings.values(), key=lambda alike: -len(alike[0].places))[:5]


def _praised_way(curve: Curve, praise: list[list[Kind]]) -> int:
    """The way in which it sets its records, if those are where the log marks a best or saves a model."""
    places, values = curve.points.places, curve.points.values
    starts = sorted({0, *(bisect_right(places, place - 1) for place in curve.fresh_starts)})
    for alike in praise:
        lines = {bisect_right(places, place) - 1: (kind, place) for kind in alike for place in kind.places}
        praised = set(lines) - {-1, *starts}
        if len(praised) >= len(places) - len(starts):
            # A line that is always printed marks a value by repeating it.
            praised = {n for n in praised if _n_mentions(values[n], *lines[n]) > (lines[n][1] == places[n])}
        for way in _NAMES:
            records = set[int]()
            for start, end in zip(starts, [*starts[1:], len(values)], strict=True):
                bests = list(accumulate((way * value for value in values[start:end]), max))
                records |= {start + n for n in range(1, len(bests)) if bests[n] > bests[n - 1]}
            if praised and 5 * len(praised ^ records) < len(praised):
                return way
    return 0


def _n_mentions(value: float, kind: Kind, place: int) -> int:
    line = bisect_right(kind.places, place) - 1
    return sum(kind.shape.numbers(at)[line] == value for at in kind.shape.number_places)
