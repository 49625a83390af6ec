"""Decides which numbers are the epoch, the step and the batch, from their labels and from how they move."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise, starmap

from pipeline.formats.text.field import Field
from pipeline.formats.text.kind import Kind, in_order
from pipeline.formats.text.words import direction_of, is_echo, name_in, words_in
from pipeline.regexes import Regex

_MOST_WORDS_OF_LONE_HEADING = 6
_CLOSING = Regex(r"(?i)finish|complet|done|\bend|after|took|time|summary|result|sav|val|test|完成|结束")

Family = list[tuple[Kind, Field]]
"""One counter, in all the kinds of line that print it."""


class Counter:
    """The values that a counter takes through the sample."""

    def __init__(self, family: Iterable[tuple[Kind, Field]]) -> None:
        by_place = {place: n for kind, number in family for place, n in kind.by_place(number).items()}
        self.places = sorted(by_place)
        self.values = [by_place[place] for place in self.places]
        self.n_rises = sum(a < b for a, b in pairwise(self.values))
        self.drops = [self.places[n] for n, (a, b) in enumerate(pairwise(self.values), 1) if a > b]

    @staticmethod
    def of(role: str, kinds: list[Kind]) -> "Counter":
        return Counter((kind, kind.at[role]) for kind in kinds if role in kind.at)

    def at(self, place: float, is_next: bool = False) -> float | None:
        n = bisect_right(self.places, place) - (not is_next)
        return self.values[n] if 0 <= n < len(self.values) else None


def place_kinds(kinds: list[Kind]) -> list[Kind]:
    """Fills in `at` and `takes`, and leaves out the lines that report on single batches of an evaluation."""
    _nest_in_rounds(kinds)
    _find_outer_iterations(kinds)
    valued = [kind for kind in kinds if kind.values]
    headings = [kind for kind in kinds if not kind.values and kind.counters and not is_echo(kind.words)]
    for kind in valued:
        if epoch := kind.counter("epoch"):
            kind.at["epoch"] = epoch
    _choose_heading("epoch", headings, valued)
    if not any("epoch" in kind.at for kind in kinds):
        _find_unnamed_epochs(valued)
    if not any(kind.at or kind.counter("step") for kind in kinds):
        _find_bare_heading(headings, valued)
    epochs = Counter.of("epoch", kinds)
    dropped = set[Kind]()
    for family in _families(valued):
        role = _role(family, epochs, kinds)
        for kind, number in family:
            if role == "evaluation":
                dropped |= set() if _takes_averages(kind, number, valued) else {kind}
            elif role:
                kind.at.setdefault(role, number)
    is_opened = _is_named_at_its_start(epochs, kinds)
    kinds = [kind for kind in kinds if kind not in dropped]
    if not epochs.places and any(not kind.at for kind in valued if kind not in dropped):
        _choose_heading("step", headings, valued)
    for kind in valued:
        if "step" in kind.at:
            kind.at.pop("batch", None)
        if epochs.places and "epoch" not in kind.at:
            is_before = _precedes_its_epoch(kind, epochs, valued, is_opened)
            kind.takes.append("next epoch" if is_before else "epoch")
    _choose_runs(kinds)
    return kinds


def _nest_in_rounds(kinds: list[Kind]) -> None:
    """Where epochs start again in each round, a few are its local steps, and many are a training."""
    named = [(k, n) for k in kinds for n in k.counters if n.role == "epoch" and not is_echo(k.words)]
    outer = [(kind, number) for kind, number in named if "round" in words_in(number.label)]
    inner = [(kind, number) for kind, number in named if "round" not in words_in(number.label)]
    rounds, epochs = Counter(outer), Counter(inner)
    if 0 < rounds.n_rises <= len(epochs.drops):
        is_local = rounds.n_rises >= len(set(epochs.values))
        for _, number in inner if is_local else outer:
            number.role = "batch" if is_local else "run"


def _find_outer_iterations(kinds: list[Kind]) -> None:
    """In `iteration 3 step 50/174`, where the step starts again with each iteration, that is the epoch."""
    if any(kind.counter("epoch") for kind in kinds):
        return
    for kind in (kind for kind in kinds if kind.is_training and kind.counters[1:]):
        outer, inner = kind.counters[:2]
        if outer.role == "step" and inner.role in ("step", "batch") and inner.total is not None:
            passes, steps = Counter([(kind, outer)]), Counter([(kind, inner)])
            if steps.drops and steps.n_rises and passes.n_rises < len(kind.places) - 1 - len(passes.drops):
                outer.role = "epoch"


def _takes_averages(kind: Kind, batch: Field, valued: list[Kind]) -> bool:
    """Reads a meter's `0.31 (0.42)` as a bar of averages, if it runs to its end and no line sums it up."""
    shape = kind.shape
    is_meter = all(shape.spelling(v.last + 1) + shape.spelling(v.last + 3) == "()" for v in kind.measures)
    if batch.total is None or not is_meter or any(k.is_evaluation and k is not kind for k in valued):
        return False
    counts, totals = shape.numbers(batch.at), shape.numbers(batch.total)
    if max(counts) < max(totals) - 1 or any(v.last + 2 not in shape.number_places for v in kind.measures):
        return False
    kind.values = [replace(value, at=value.last + 2, last=value.last + 2) for value in kind.measures]
    kind.is_bar = True
    return True


def _choose_heading(role: str, headings: list[Kind], valued: list[Kind]) -> None:
    """Takes the counter from the wording that names most of its values, such as `Epoch 3/50`."""
    families: dict[object, Family] = {}
    for kind in headings:
        number = kind.counter(role)
        if role == "step" and (batch := kind.counter("batch")) and not Counter([(kind, batch)]).drops:
            number = number or batch
        if number:
            opening = words_in(kind.words[: kind.words.find(number.label)] + number.label)
            families.setdefault((opening, number.total is None), []).append((kind, number))
    first_value = min((kind.places[0] for kind in valued if kind.measures), default=0)
    own = Counter.of(role, valued)

    def merit(family: Family) -> tuple[float, ...]:
        counter = Counter(family)
        n_values = len(set(counter.values))
        is_sound = counter.n_rises > len(counter.drops) or (
            n_values == 1
            and counter.values[0] <= 1
            and counter.places[0] < first_value
            and "_" not in family[0][1].label
            and len(words_in(family[0][0].words)) <= _MOST_WORDS_OF_LONE_HEADING
        )
        # A heading that counts from 1 over lines that count from 0 would send the epoch back and forth.
        following = (own.at(place, is_next=True) for place in counter.places)
        n_ahead = sum(later == value - 1 for value, later in zip(counter.values, following, strict=True))
        # A bar over the epochs counts those that are done, so it gives way to a line that names them.
        kind, number = family[0]
        is_tally = kind.shape.tokens[number.at - 1].kind == "bar" and n_values > 2
        merit = (n_values - 1.5 * is_tally) * (is_sound and 2 * n_ahead <= len(counter.values))
        return merit, -counter.places[0]

    best = max(families.values(), key=merit, default=None)
    if best and merit(best)[0] >= max(1, len(set(own.values)) / 2):
        for kind, number in best:
            kind.at[role] = number


def _families(valued: list[Kind]) -> list[Family]:
    families: dict[object, Family] = {}
    for kind in valued:
        counters = [
            n for n in kind.counters if n.role in ("step", "batch", "count") and n not in kind.at.values()
        ]
        for nth, number in enumerate(counters):
            if (
                number.label
                and number.role == "count"
                and kind.places[2:]
                and len(set(kind.shape.numbers(number.at))) == 1
                and not _is_first_batch(kind, number)
            ):
                continue
            key = words_in(number.label), nth, number.total is None, kind.is_evaluation, kind.is_bar, *kind.at
            families.setdefault(key, []).append((kind, number))
    return sorted(families.values(), key=lambda family: family[0][1].role == "count")


def _find_unnamed_epochs(valued: list[Kind]) -> None:
    """As in `[3, 200] loss: 0.5`, or a counter that goes up by one with every evaluation."""
    # As in `Train 3, loss` and `Test 3, loss`, which count alike.
    leading = [(k, n) for k in valued for n in k.counters[:1] if n.role == "count" and not name_in(n.label)]
    leading = [(kind, number) for kind, number in leading if not (kind.is_bar and number.total is not None)]
    trained, scored = (Counter(m for m in leading if m[0].is_evaluation == is_so) for is_so in (False, True))
    counted = set(trained.values)
    is_consecutive = any(counted == set(range(first, first + len(counted))) for first in (0, 1))
    if is_consecutive and trained.n_rises and 0 <= trained.n_rises - scored.n_rises < min(scored.n_rises, 2):
        for kind, number in leading:
            kind.at["epoch"] = number
        return
    for family in _families(valued):
        kind, number = family[0]
        counter = Counter(family)
        if number.role != "count" or number is not kind.counters[0] or kind.is_bar:
            continue
        strides = [b - a for a, b in pairwise(counter.values) if b >= a]
        if (
            not strides
            or counter.values[0] > 1
            or 10 * sum(n > 1 for n in strides[:200]) > len(strides[:200])
        ):
            continue
        is_scored = any(value.split != "train" for value in kind.measures or kind.values)
        is_outer = (
            len(kind.counters) > 1
            and 0 in strides
            and len(Counter([(kind, kind.counters[1])]).drops) >= counter.n_rises > 0
        )
        is_outer |= len(kind.counters) > 1 and not counter.n_rises and len(kind.places) > 2
        has_training = any(other.is_training and other is not kind and other.counters for other in valued)
        is_round = is_scored and not has_training and (kind.is_training or not counter.drops[1:])
        if is_outer or is_round:
            for member, epoch in family:
                member.at["epoch"] = epoch


def _find_bare_heading(headings: list[Kind], valued: list[Kind]) -> None:
    """As in `--- 3 ---` or `3/50`, once for each evaluation."""
    n_evaluations = {len(kind.places) for kind in valued if any(v.split != "train" for v in kind.measures)}
    for kind in (kind for kind in headings if not any(map(str.isalpha, kind.words))):
        counter = Counter([(kind, kind.counters[0])])
        is_counting = counter.values == [counter.values[0] + n for n in range(len(counter.values))]
        if (
            is_counting
            and counter.values[0] <= 1
            and {len(kind.places), counter.n_rises} & n_evaluations - {0, 1}
        ):
            kind.at["epoch"] = kind.counters[0]
            return


def _role(family: Family, epochs: Counter, kinds: list[Kind]) -> str | None:
    """`step`, `batch`, `epoch`, `evaluation` for the batches of one, or None for any other number."""
    counter, (kind, number) = Counter(family), family[0]
    in_epochs = [epochs.at(place, "next epoch" in kind.takes) for place in counter.places]
    if number.role == "count" and in_epochs == counter.values and counter.n_rises:
        return "epoch"
    moves = list(zip(pairwise(counter.values), pairwise(in_epochs), strict=True))
    n_rises_within = sum(a < b for (a, b), (then, now) in moves if then == now)
    onward = [a < b for (a, b), (then, now) in moves if then is not None and now is not None and then < now]
    restarts = 2 * sum(onward) < len(onward) or (not epochs.places and len(counter.drops) > 1)
    if kind.is_bar:
        if epochs.places and (restarts or not onward):
            return "bar_length" if number.total is not None else None
        if counter.drops or not counter.n_rises or kind.is_evaluation:
            return "evaluation" if number.total is not None else None
    if kind.is_evaluation and words_in(number.label) in (("sample",), ("image",)):
        return "evaluation"
    if epochs.n_rises and all(starmap(_is_first_batch, family)):
        return "evaluation"
    if (
        kind.is_evaluation
        and number.role != "epoch"
        and _counts_evaluated_batches(counter, epochs, restarts, kinds)
    ):
        return "evaluation"
    if epochs.n_rises and len(set(counter.values)) == 1 and counter.values[0] <= 1 and kind.is_training:
        return None if number.role == "count" else "batch"
    if len(counter.values) == 1:
        return "step" if number.role == "step" and not epochs.places else None
    if counter.n_rises <= len(counter.drops) and not (restarts and n_rises_within):
        return None
    if not epochs.places:
        return None if counter.drops and _carries_on(counter, family) else "step"
    if restarts or (not onward and (number.role != "step" or number.total is not None)):
        return "batch" if n_rises_within else None
    return "step" if number.role != "count" or n_rises_within else None


def _is_first_batch(kind: Kind, number: Field) -> bool:
    """As in `Val: [0/8]`, where an evaluation is too short to print another."""
    if number.total is None or kind.is_bar or not kind.is_evaluation:
        return False
    return max(kind.shape.numbers(number.at)) == 0 and min(kind.shape.numbers(number.total)) > 1


def _counts_evaluated_batches(counter: Counter, epochs: Counter, restarts: bool, kinds: list[Kind]) -> bool:
    """Whether it rises with no training in between."""
    training = sorted(place for kind in kinds if kind.is_training for place in kind.places)
    if not training:
        return False
    stands = [(bisect_right(training, place), epochs.at(place)) for place in counter.places]
    moves = zip(pairwise(counter.values), pairwise(stands), strict=True)
    n_idle_rises = sum(a < b and then == now for (a, b), (then, now) in moves)
    return n_idle_rises > 0 and (restarts or not epochs.n_rises) and 2 * n_idle_rises > counter.n_rises


def _carries_on(counter: Counter, family: Family) -> bool:
    """Whether the loss carries on where the counter drops, which shows epochs that no line names."""
    trained = [(k, v) for k, _ in family for v in k.values[:1] if v.split == "train" and direction_of(v.name)]
    losses = Counter(trained)
    if family[0][1].role == "batch" or not losses.places:
        return family[0][1].role != "step"
    if direction_of(trained[0][1].name) == "max":
        losses.values = [-score for score in losses.values]
    opening, lowest = losses.values[0], min(losses.values)
    after = [losses.at(place) or 0 for place in counter.drops]
    is_from_start = all((counter.at(place) or 0) <= counter.values[0] for place in counter.drops)
    return is_from_start and 2 * sum(loss < (opening + lowest) / 2 for loss in after) > len(after)


def _is_named_at_its_start(epochs: Counter, kinds: list[Kind]) -> bool:
    """Whether the first line to name an epoch is a heading or shows its progress, as a summary does not."""
    first = next((kind for kind in kinds if epochs.places and epochs.places[0] in kind.shape.lines), None)
    if first is None or not first.values:
        return first is not None and not _CLOSING.search(first.words)
    return first.is_training and (first.is_bar or "batch" in first.at)


def _precedes_its_epoch(kind: Kind, epochs: Counter, valued: list[Kind], is_opened: bool) -> bool:
    """Whether the epoch is named after the line.

    An evaluation before any training belongs to no epoch. Nor do the first lines of a log that has lost its
    start, and with it their heading.
    """
    first = epochs.places[0]
    if kind.places[0] > first or len(kind.places) < 2:
        return False
    stride = min((b - a for a, b in pairwise(epochs.values) if b > a), default=1)
    if is_opened and epochs.values[0] > stride:
        return False
    has_trained = any(other.is_training and other.places[0] < first < other.places[-1] for other in valued)
    return has_trained or (kind.places[-1] < epochs.places[-1] and not (is_opened and kind.is_evaluation))


def _choose_runs(kinds: list[Kind]) -> None:
    """Takes a fold or seed for the run's name if training starts again whenever it changes."""
    position = Counter.of("epoch", kinds)
    position = position if position.places else Counter.of("step", kinds)
    families: dict[object, Family] = {}
    for kind in kinds:
        if (number := kind.counter("run")) and not is_echo(kind.words):
            families.setdefault((words_in(number.label), bool(kind.values)), []).append((kind, number))
    for family in families.values():
        runs = Counter(family)
        names = [runs.at(place) for place in position.places]
        changes = [
            place for place, (a, b) in zip(position.places[1:], pairwise(names), strict=True) if a != b
        ]
        n_restarts = sum((position.at(place) or 0) <= (position.at(place - 1) or 0) for place in changes)
        is_one_after_another = len(changes) < len(set(names)) and 2 * n_restarts > len(changes)
        if changes and (changes == position.drops or is_one_after_another) and names[0] is not None:
            for kind, number in family:
                kind.at["run"] = replace(number, total=None)
            return


def laps_of(kinds: list[Kind]) -> dict[int, int]:
    """By place: a number that rises whenever a counter changes or a heading is printed."""
    counters = {
        k: [(r, k.by_place(n)) for r, n in k.at.items() if r in ("epoch", "step", "batch")] for k in kinds
    }
    laps, lap, last = {}, 0, dict[str, float]()
    for place, kind in in_order(kinds):
        for role, by_place in counters[kind]:
            lap += last.get(role) != by_place[place] or not kind.values
            last[role] = by_place[place]
        laps[place] = lap
    return laps
