"""Gathers the values of all kinds of line into curves, and decides which of them are real ones."""

import math
import re
from bisect import bisect_right
from collections import Counter as Tally
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from statistics import median
from typing import Literal

from pipeline.formats.text.counters import Counter, laps_of
from pipeline.formats.text.fields import Field
from pipeline.formats.text.kinds import Kind
from pipeline.formats.text.words import direction_of, is_echo, is_loss, metric_of, name_in, split_in, words_in

_FEWEST_UNPLACED_POINTS = 8
_FEWEST_IN_A_TREND = 3
_OF_TRAININGS = frozenset(("epoch", "ep", "episode", "episodes", "generation", "cycle", "game"))


@dataclass(eq=False)
class Curve:
    members: list[tuple[Kind, Field]]
    name: str
    label: str
    dataset: str = ""
    per: Literal["epoch", "run"] | None = None
    keep: Literal["all", "first", "last", "changed"] = "all"
    doubt: str = ""
    laps: set[int] = field(default_factory=set)
    fresh_starts: list[int] = field(default_factory=list)
    """The places at which training starts again."""

    @property
    def kind(self) -> Kind:
        return self.members[0][0]

    @property
    def value(self) -> Field:
        return self.members[0][1]

    @cached_property
    def points(self) -> Counter:
        return Counter(self.members)

    @property
    def has_counter(self) -> bool:
        return any("step" in kind.at or "batch" in kind.at for kind, _ in self.members)

    @property
    def n_decimals(self) -> int:
        return len(self.kind.shape.spelling(self.value.at).partition(".")[2])

    def trend(self) -> int:
        """1 if it clearly rises, -1 if it clearly falls, and otherwise 0. Each launch has its own level."""
        placed = zip(self.points.places, self.points.values, strict=True)
        finite = [(bisect_right(self.fresh_starts, p), value) for p, value in placed if math.isfinite(value)]
        launches = [[value for _, value in launch] for _, launch in groupby(finite, itemgetter(0))]
        judged = [values for values in launches if len(values) >= _FEWEST_IN_A_TREND]
        votes = sum(map(_trend, judged or [[value for _, value in finite]]))
        return (votes > 0) - (votes < 0)


def _trend(values: list[float]) -> int:
    if len(values) < _FEWEST_IN_A_TREND:
        return 0
    n = max(len(values) // 5, 1)
    start, end = median(values[:n]), median(values[-n:])
    return (end > start + abs(start) / 20) - (end < start - abs(start) / 10)


class Course:
    """Where training stood at each line of the sample."""

    def __init__(self, kinds: list[Kind]) -> None:
        self.laps = laps_of(kinds)
        self.epochs, self.steps = Counter.of("epoch", kinds), Counter.of("step", kinds)
        self.batches = Counter.of("batch", kinds)
        self.position = self.epochs if self.epochs.places else self.steps
        self.relaunches = _relaunches(kinds, self.position)
        self.position.drops = sorted({*self.position.drops, *self.relaunches})
        self.n_launches = len(self.position.drops) + 1
        self.is_single = len(set(self.position.values)) == 1
        self.n_laps = len(set(self.laps.values()))
        self._ends = (*self.position.drops, math.inf)
        self.outermost = [Counter([(k, k.counters[0])]) for k in kinds if k.is_training and k.counters]
        self.validations = Counter(
            (k, epoch)
            for k in kinds
            if (epoch := k.counter("epoch")) and not (k.values or is_echo(k.words))
            if split_in(k.words) == "valid"
        )
        self.training_bars = sorted(
            p for k in kinds if k.is_bar and split_in(k.words) == "train" for p in k.places
        )
        self.training = sorted(
            p for kind in kinds if kind.is_training and kind.places[1:] for p in kind.places
        )

    def epoch_of(self, place: int) -> object:
        return bisect_right(self.epochs.drops, place), self.epochs.at(place)

    def is_announced(self, place: int) -> bool:
        """Whether it stands under a heading such as `Validation of epoch 120`, in that epoch."""
        return self.validations.at(place) == self.epochs.at(place) is not None

    def is_closing(self, place: int) -> bool:
        """Whether no training follows, but for one that starts again."""
        if self.position.places:
            end = self._ends[bisect_right(self.position.drops, place)] - 1
            return all(counter.at(place) == counter.at(end) for counter in (self.epochs, self.steps))
        return bool(self.training) and place >= self.training[-1]


def _relaunches(kinds: list[Kind], position: Counter) -> set[int]:
    """Where the first position comes again, in lines that give every other position once."""
    by_labels: dict[object, list[int]] = {}
    for kind in (kind for kind in kinds if kind.is_training and not kind.is_bar):
        by_labels.setdefault((*kind.at, kind.measures[0].label), []).extend(kind.places)
    usual: list[int] = max(by_labels.values(), key=len, default=[])
    named = [bisect_right(position.places, p) - 1 for p in sorted(usual)]
    repeats = [(a, b) for a, b in pairwise(named) if a >= 0 and position.values[a] == position.values[b]]
    first = min(position.values, default=0)
    if len(named) < len(repeats) + 3 or any(a == b or position.values[b] != first for a, b in repeats):
        return set()
    counters = [kind.by_place(number) for kind in kinds if (number := kind.counter("step", "batch"))]
    places = [(position.places[a], position.places[b]) for a, b in repeats]
    # A counter that rises between them shows a first epoch that is printed in more detail.
    is_finer = any(counts.get(a, math.inf) < counts.get(b, 0) for counts in counters for a, b in places)
    return set() if is_finer else {place for _, place in places}


def curves_of(kinds: list[Kind], course: Course) -> list[Curve]:
    """Empty unless the lines show a training."""
    curves = [curve for curve in _gathered(kinds, course) if _is_curve(curve, course)]
    for curve in curves:
        curve.fresh_starts = course.position.drops
    has_rising_twin = any(not c.name and c.value.split == "train" and c.trend() > 0 for c in curves)
    for curve in curves:
        _name_by_trend(curve, has_rising_twin)
        _pace(curve, course)
    curves = [curve for curve in curves if curve.label or curve.name == "loss"]
    # One value may stay the same by chance, so those that a bar measures together are judged together.
    verdicts = {c: _lags(c, course) for c in curves}
    lags = {(kind, c.value.split, verdicts[c]) for c in curves for kind, _ in c.members}
    for curve in curves:
        bar = curve.kind, curve.value.split
        if curve.keep == "last" and (*bar, True) in lags and (*bar, False) not in lags:
            curve.keep = "changed"
    curves = _told_apart(curves, course)
    return curves if _shows_training(curves, course) else []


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
                same.append(curve := Curve([], value.name, " ".join(value.label.split()), doubt=value.doubt))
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
        is_started = is_placed or (course.position.at(places[0]) is not None and is_single)
        return is_started and bool(kind.measures) and (is_single or value.split != "train")
    varies = any(len(set(k.shape.numbers(v.at))) > 1 for k, _ in curve.members for v in k.values)
    return is_placed or varies or len(curve.members) > 1 or len(curve.laps) > 2 * course.n_launches


def _name_by_trend(curve: Curve, has_rising_twin: bool) -> None:
    """A value that is labelled only with its split is a loss if it falls, and a score if all such rise."""
    values = curve.points.values
    # A score may have made nearly all of its rise by its second value.
    has_leapt = curve.trend() == 0 and len(values) > 4 and 0 <= 1.5 * values[0] < median(values[1:])
    if (curve.name == "score" and (curve.trend() > 0 or has_leapt)) or (
        not curve.name and has_rising_twin and curve.trend() >= 0
    ):
        curve.name = "rising score"
    elif curve.label.lower() == "r" and not 0 <= min(values) <= max(values) <= 100:
        curve.name = "r"  # It is no recall.
    elif curve.label.lower() == "p" and not any(v.name in ("recall", "f1") for v in curve.kind.values):
        curve.name = "p"
    elif direction_of(curve.name) == "max" and values[-1] < 0 and _has_minus(curve):
        curve.name = f"minus {curve.name}"
    elif not curve.name:
        n = len(values) // 5
        has_crept_down = n > 3 and max(values[-n:]) < min(values[:n])
        is_falling = (curve.trend() < 0 or has_crept_down) and curve.value.last == curve.value.at
        curve.name = "loss" if is_falling else "value"
        curve.doubt = curve.doubt or ("" if is_falling else "its label does not say what it measures")
    elif curve.name == "running loss" and curve.value.split == "train":
        curve.name = "loss"
    elif curve.value.split != "train" and re.search("smooth|running|moving", curve.name):
        curve.doubt = "it is averaged over several evaluations"


def _has_minus(curve: Curve) -> bool:
    return bool(
        re.search(rf"(?i)(?<![^\W_])(?<!-)-{re.escape(curve.name.split()[0])}", curve.kind.shape.text)
    )


def _pace(curve: Curve, course: Course) -> None:
    """Decides how many of its values count at one place, and which counters it takes from other lines."""
    if curve.per:
        return
    places, values, is_training = curve.points.places, curve.points.values, curve.value.split == "train"
    laps = [course.laps[place] for place in places]
    repeats = [n for n in range(1, len(places)) if laps[n] == laps[n - 1]]
    n_differing = sum(values[n] != values[n - 1] for n in repeats)
    trained = [bisect_right(course.training, place) for place in places]
    idle = [n for n in repeats if trained[n] == trained[n - 1]]
    is_evaluated_again = not is_training and len(set(laps)) > 1 and not curve.has_counter and bool(repeats)
    if any(kind.is_bar for kind, _ in curve.members):
        curve.keep = "last"
        if curve.kind.is_evaluation and _shows_single_batches(curve, course):
            curve.doubt = "its bar shows single batches, so the last frame is not the whole evaluation"
    elif course.relaunches and all(
        any(places[n - 1] < at <= places[n] for at in course.relaunches) for n in repeats
    ):
        curve.keep = "all"
    elif is_evaluated_again and all(course.is_closing(places[n]) for n in repeats) and n_differing < 2:
        curve.keep = "first"
    elif is_evaluated_again and n_differing and not idle:
        curve.keep = "all"
    elif (
        course.position.places
        and not curve.has_counter
        and (3 * n_differing < len(set(laps)) or not n_differing)
    ):
        curve.keep = "first" if n_differing <= 2 * len(course.position.drops) + 2 else "all"
    elif curve.has_counter and repeats and not n_differing:
        curve.keep = "first"
    elif not is_training and not curve.kind.at and _fills_unprinted_epochs(places, course):
        for kind, _ in curve.members:
            kind.takes.clear()
        return
    elif not is_training and (course.training or course.position.places) and 3 * len(idle) >= len(places):
        curve.doubt = "it is given several times with no training in between, and nothing tells them apart"
    if curve.has_counter:
        return
    if curve.keep != "all":
        places = [place for place, (a, b) in zip(places, pairwise([-1, *laps]), strict=True) if a != b]
    n_epochs = len({course.epoch_of(place) for place in places})
    is_frequent = not course.epochs.places or 2 * len(places) >= 3 * n_epochs + 2
    if not is_frequent:
        curve.per = "epoch" if is_training else None
    elif 2 * len(set(laps)) > len(places):
        steps = course.steps
        if steps.places and places[0] < steps.places[0] and 0 < len(places) - steps.n_rises <= 2:
            return  # Each step is named after its values, so the last one that was named is not theirs.
        role = "step" if course.steps.places else "batch" if course.batches.places else None
        for kind, _ in curve.members:
            if role and role not in kind.takes:
                kind.takes.append(role)


def _fills_unprinted_epochs(places: list[int], course: Course) -> bool:
    """Whether it has one value for each rise of a counter that the training prints only now and then."""
    for counter in course.outermost:
        rises = [b - a for a, b in pairwise(counter.values) if a != b]
        n_between = bisect_right(places, counter.places[-1]) - bisect_right(places, counter.places[0])
        if len(rises) > 2 and min(rises) > 2 and abs(sum(rises) - n_between) <= 1:
            return True
    return False


def _lags(curve: Curve, course: Course) -> bool | None:
    """Whether a bar goes on showing the last epoch's value until it has the next. None if unclear."""
    if curve.keep != "last" or not curve.value.is_measure:
        return None
    frames = zip(map(course.laps.get, curve.points.places), curve.points.values, strict=True)
    moves = Tally((lap != next_lap, a != b) for (lap, a), (next_lap, b) in pairwise(frames))
    if moves[True, True] > moves[True, False]:
        return False
    return (moves[False, True] > 0 and moves[True, False] > moves[True, True]) or None


def _shows_single_batches(curve: Curve, course: Course) -> bool:
    """Whether a bar's value jumps as much late as early. An average settles, and a sum only grows."""
    early = late = 0.0
    frames = zip(curve.points.places, curve.points.values, strict=True)
    for _, lap in groupby(frames, key=lambda frame: course.laps[frame[0]]):
        jumps = [b - a for (_, a), (_, b) in pairwise(lap) if a != b and math.isfinite(b - a)]
        if (n := len(jumps) // 3) and min(jumps) < 0:
            early += sum(map(abs, jumps[:n]))
            late += sum(map(abs, jumps[-n:]))
    return late > 0.6 * early


def _told_apart(curves: list[Curve], course: Course) -> list[Curve]:
    """No two curves may be one metric. A copy is left out, and any other gets its line's own words."""
    same: dict[object, list[Curve]] = {}
    for curve in sorted(
        curves,
        key=lambda c: (
            c.kind.is_bar,
            bool(c.doubt),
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
            if _takes_over(curve, first, course):
                first.members += curve.members
            elif not curve.kind.is_bar and not any(_is_copy(curve, rival) for rival in rivals[:5]):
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


def _shows_training(curves: list[Curve], course: Course) -> bool:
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
    if any(_is_paced_as_training(curve) for curve in curves):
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
    return any(
        len(curve.points.places) >= _FEWEST_UNPLACED_POINTS
        and (is_loss(curve.name) or course.position.n_rises > 0)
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
