"""Follows where training stood through the lines of a log."""

import math
from bisect import bisect_right
from itertools import pairwise

from pipeline.formats.text.counters import Counter, laps_of
from pipeline.formats.text.kind import Kind
from pipeline.formats.text.words import is_echo, split_in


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
