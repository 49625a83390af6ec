"""Gathers the values of all kinds of line into curves, and keeps the real ones."""

import math
from bisect import bisect_right
from collections import Counter as Tally

from pipeline.formats.text.course import Course
from pipeline.formats.text.curve import Curve
from pipeline.formats.text.field import Field
from pipeline.formats.text.kind import Kind
from pipeline.formats.text.naming import name_curves
from pipeline.formats.text.pacing import lags, pace
from pipeline.formats.text.signs import shows_training
from pipeline.formats.text.words import metric_of, name_in, split_in, words_in


def curves_of(kinds: list[Kind], course: Course) -> list[Curve]:
    """Empty unless the lines show a training."""
    curves = [curve for curve in _gathered(kinds, course) if _is_curve(curve, course)]
    name_curves(curves, kinds)
    for curve in curves:
        pace(curve, course)
    curves = [curve for curve in curves if curve.label or curve.name == "loss"]
    # One value may stay the same by chance, so those that a bar measures together are judged together.
    verdicts = {c: lags(c, course) for c in curves}
    of_bars = {(kind, c.value.split, verdicts[c]) for c in curves for kind, _ in c.members}
    for curve in curves:
        bar = curve.kind, curve.value.split
        if curve.keep == "last" and (*bar, True) in of_bars and (*bar, False) not in of_bars:
            # A bar over the steps is drawn with each one's values, and again before it counts the next.
            is_of_steps = (
                "step" in curve.kind.at and curve.value.split == "train" and not course.epochs.places
            )
            curve.keep = "first" if is_of_steps else "changed"
    curves = _told_apart(curves, course)
    return curves if shows_training(curves, course) else []


def _wording(kind: Kind, value: Field) -> tuple[object, ...]:
    heading = () if kind.is_bar else words_in(value.heading)
    return kind.table, heading, *sorted(set(kind.at) - {"run", "bar_length"}), kind.is_bar


def _gathered(kinds: list[Kind], course: Course) -> list[Curve]:
    """Values with one label are one curve, unless differently worded lines give them at the same places."""
    by_label: dict[object, list[Curve]] = {}
    for kind in sorted(kinds, key=lambda kind: -len(kind.places)):
        laps, labels = {course.laps[place] for place in kind.places}, Tally[object]()
        for value in kind.values:
            label = value.split, words_in(value.label), value.name
            labels[label] += 1
            same = by_label.setdefault((label, labels[label]), [])
            curve = next((curve for curve in same if _continues(curve, kind, value, laps)), None)
            if curve is None:
                spelling, fresh_starts = " ".join(value.label.split()), course.position.drops
                curve = Curve([], value.name, spelling, doubt=value.doubt, fresh_starts=fresh_starts)
                same.append(curve)
            curve.members.append((kind, value))
            curve.laps |= laps
    return [curve for same in by_label.values() for curve in same]


def _continues(curve: Curve, kind: Kind, value: Field, laps: set[int]) -> bool:
    if kind.is_bar != curve.kind.is_bar:
        return False
    if _wording(kind, value) == _wording(curve.kind, curve.value):
        labels, others = ({words_in(v.label) for v in k.values} for k in (kind, curve.kind))
        if labels != others and not kind.is_bar and _repeats(Curve([(kind, value)], "", ""), curve):
            return False
        if labels <= others or others <= labels or kind.is_bar:
            return True
    has_counter = "step" in kind.at or "batch" in kind.at
    is_alike = has_counter == curve.has_counter and (bool(kind.at) or len(laps) > 1)
    return is_alike and 10 * len(laps & curve.laps) < len(laps)


def _repeats(curve: Curve, other: Curve) -> bool:
    """Whether it gives each of the other's values again, as a classification report does its accuracy."""
    values = curve.points.values
    return len(values) == len(other.kind.places) and len(set(values)) > 2 and _is_copy(curve, other)


def _is_curve(curve: Curve, course: Course) -> bool:
    """Settings and closing summaries are none. A closing score on the test set is kept, as the run's."""
    kind, value, places = curve.kind, curve.value, curve.points.places
    if kind.is_whole_epoch:
        return True
    is_placed = bool(kind.at.keys() - {"run"})
    is_named_place = is_placed and any(number.role != "count" for number in kind.at.values())
    if not (
        value.is_measure or kind.measures or is_named_place or curve.name == "lr" or split_in(curve.label)
    ):
        return False
    if "error" in curve.name and not is_placed and kind.shape.is_whole(value.at) and value.last == value.at:
        return False
    is_single = course.is_single
    if value.split == "valid" and value.is_measure and len(course.validations.places) == course.n_launches:
        is_placed |= all(map(course.is_announced, places)) and len(places) == course.n_launches
    # Launches that came before the first to count its epochs have closing lines too.
    inside = places[bisect_right(places, next(iter(course.position.places), 0)) :]
    inside = inside if 1 < len(inside) < course.n_laps // 2 else places
    if not (is_placed or is_single) and all(map(course.is_closing, inside)):
        curve.per, curve.keep = "run", "all"
        curve.doubt = curve.doubt if inside == places else "some of its values come before any training"
        return value.is_measure and value.split == "test" and bool(curve.name)
    if len(places) == 1:
        is_score = value.is_measure and math.isfinite(curve.points.values[0])
        is_due = is_single or (value.split == "valid" and is_score and not curve.doubt)
        is_started = is_placed or (course.position.at(places[0]) is not None and is_due)
        return is_started and bool(kind.measures) and (is_single or value.split != "train")
    varies = any(len(set(k.shape.numbers(v.at))) > 1 for k, _ in curve.members for v in k.values)
    return is_placed or varies or len(curve.members) > 1 or len(curve.laps) > 2 * course.n_launches


def _told_apart(curves: list[Curve], course: Course) -> list[Curve]:
    """No two curves may be one metric. A copy is left out, and any other gets its line's own words."""
    same: dict[object, list[Curve]] = {}
    for curve in sorted(
        curves,
        key=lambda c: (
            _is_of_records(c),
            c.kind.is_bar,
            bool(c.doubt),
            _is_stale(c),
            -len(c.points.places),
            -c.n_decimals,
            not split_in(c.label),
        ),
    ):
        same.setdefault((curve.value.split, metric_of(curve.name), curve.per), []).append(curve)
    kept = []
    for first, *others in same.values():
        rivals = [first]
        for curve in others:
            is_second_best = curve.kind.is_bar or _is_of_records(curve)
            if _takes_over(curve, first, course):
                first.members += curve.members
            elif not is_second_best and not any(_is_copy(curve, rival) for rival in rivals[:5]):
                rivals.append(curve)
        words = [dict.fromkeys(words_in(f"{c.value.heading} {c.label}")) for c in rivals]
        if words[1:] and words[0] == words[1]:
            # As in `EMA val loss 0.5 acc 0.9`, where the line's first label speaks for the others.
            words = [
                own | dict.fromkeys(words_in(c.kind.values[0].label))
                for own, c in zip(words, rivals, strict=True)
            ]
        common = set(words[0]).intersection(*words)
        own = [
            " ".join(w for w in found if w not in common and (name_in(w) or w.isdigit())) for found in words
        ]
        for n, curve in enumerate(rivals if len(rivals) > 1 else ()):
            is_named = bool(own[n]) and own.count(own[n]) == 1
            if curve.value.split != "train" and is_named:
                curve.dataset = own[n].replace(" ", "_")
                if "validation_0" in curve.value.label:
                    curve.doubt = "XGBoost's first evaluation set is usually the training set"
            elif n and (is_named or not own[0] or curve.value.split == "train" or own[n] in own[:n]):
                curve.name = f"{curve.name} {own[n] if is_named else n + 1}"
                curve.label = f"{curve.label} ({n + 1})"
                if curve.value.split != "train":
                    curve.doubt = "another line gives other values under the same name"
        kept += rivals
    return sorted(kept, key=lambda curve: (curve.points.places[0], curve.value.at))


def _is_of_records(curve: Curve) -> bool:
    """As in `val_acc reached 0.9`, which is printed only in the epochs that are saved."""
    return "reached" in words_in(curve.label)


def _is_stale(curve: Curve) -> bool:
    """Whether it shows the last evaluation's value again at every step."""
    n_changes = curve.points.n_rises + len(curve.points.drops)
    return curve.value.split != "train" and 5 * n_changes + 5 < len(curve.points.places)


def _takes_over(curve: Curve, other: Curve, course: Course) -> bool:
    """Whether it is the same quantity, as another training in the file words it."""
    these, those = ({bisect_right(course.position.drops, p) for p in c.points.places} for c in (curve, other))
    return these.isdisjoint(those) and (curve.keep, curve.doubt) == (other.keep, other.doubt)


def _is_copy(curve: Curve, other: Curve) -> bool:
    """Whether its values are the other's, perhaps rounded or as percentages."""
    n_equal, rounding = 0, 0.6 / 10 ** max(min(curve.n_decimals, other.n_decimals), 2)
    for place, value in zip(curve.points.places, curve.points.values, strict=True):
        near = (other.points.at(place), other.points.at(place, is_next=True))
        scaled = (found * scale for found in near if found is not None for scale in (1, 100, 0.01))
        n_equal += any(math.isclose(value, found, rel_tol=1e-5, abs_tol=rounding) for found in scaled)
    return 10 * n_equal >= 9 * len(curve.points.places)
