"""Applies the rules to pairs of tracks, and so gathers the tracks into runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby, product
from operator import attrgetter
from typing import NamedTuple

from pipeline.grouping.candidates import in_directory
from pipeline.grouping.evidence import Pair, Surroundings, Tracks
from pipeline.grouping.file_order import in_written_order, natural_order
from pipeline.grouping.fresh_starts import finished_together, whole_trainings
from pipeline.grouping.rules import RULES, Apart, Join
from pipeline.state.catalog import TrackEntry

# A run's many files of one format are represented by this many from each end.
N_REPRESENTATIVES = 6


class Decision(NamedTuple):
    joined_by: str | None = None
    """None for a run's only track."""
    is_guess: bool = False


class Grouping:
    """Starts with a run for each track, and merges runs rule by rule."""

    def __init__(self, entries: Sequence[TrackEntry], around: Surroundings) -> None:
        self.decisions = dict.fromkeys(entries, Decision())
        self._around = around
        self._runs = {entry: [entry] for entry in entries}
        self._ends = {entry: [entry] for entry in entries}
        """By a run's first track: what `_ends_of` gives for it, kept up as it grows."""
        self._places: dict[TrackEntry, int] = {}
        pairs: list[Pair] = []
        for home, found in groupby(
            sorted(entries, key=lambda e: (natural_order(e.home), e.home)), attrgetter("home")
        ):
            ordered = sorted(
                _by_format(found), key=lambda e: (around.is_companion(e), not e.outline.has_training)
            )
            self._places |= {entry: place for place, entry in enumerate(ordered, len(self._places))}
            with around.contained(home):
                if ordered[1:]:
                    around.whole.update(whole_trainings(ordered))
                    around.turns.update(_turns(ordered))
                    pairs += in_directory(ordered, around)
        aparts: list[Apart] = []
        for _, row in groupby(RULES, lambda rule: (isinstance(rule, Join) and rule.is_in_turn) or rule):
            rules = list(row)
            aparts += (rule for rule in rules if isinstance(rule, Apart))
            if joins := [rule for rule in rules if isinstance(rule, Join)]:
                pairs = [pair for pair in pairs if not self._is_joined(pair)]
                self._apply(joins, aparts, pairs)
        self._restore_faulty()

    def runs(self) -> list[Tracks]:
        """The tracks of each run that has points or an error. Those of one format are in written order."""
        return [_by_format(run) for run in self._distinct() if _is_training(run) and not _is_discarded(run)]

    def _distinct(self) -> list[Tracks]:
        return list({id(run): run for run in map(self._runs.__getitem__, self._places)}.values())

    def _is_joined(self, pair: Pair) -> bool:
        return self._runs[pair.earlier] is self._runs[pair.later]

    def _apply(self, rules: Sequence[Join], aparts: Sequence[Apart], pairs: list[Pair]) -> None:
        """Takes one rule, or a row of those that go in turn."""
        first = rules[0]
        aparts = [rule for rule in aparts if first.heeds is None or rule.holds in first.heeds]
        if first.proposes:
            pairs = list(first.proposes(self._distinct(), self._around))
        contested = self._contested(first, pairs) if first.among == "only" else set()
        for entry, own in groupby(pairs, attrgetter("later")):
            uncontested = [pair for pair in own if contested.isdisjoint((pair.earlier, pair.later))]
            with self._around.contained(entry.home):
                for rule in rules:
                    self._place(rule, aparts, uncontested)

    def _place(self, rule: Join, aparts: Sequence[Apart], pairs: Iterable[Pair]) -> None:
        """Takes the pairs of one later track."""
        offers: Iterable[Pair] = (pair for pair in pairs if not self._is_joined(pair) and rule.holds(pair))
        is_guess = rule.is_guess
        if rule.among == "nearest":
            offers = sorted(offers, key=Pair.nearness, reverse=True)
            is_guess |= len({id(self._runs[pair.earlier]) for pair in offers}) > 1
        for pair in offers:
            if not self._are_apart(pair, aparts):
                self._merge(pair, Decision(rule.reason, is_guess))
                if rule.among == "nearest":
                    return

    def _contested(self, rule: Join, pairs: Iterable[Pair]) -> set[TrackEntry]:
        """The tracks to which the rule offers several runs of one format."""
        offered: dict[tuple[TrackEntry, str], set[int]] = defaultdict(set)
        for pair in filter(rule.holds, pairs):
            for one, other in ((pair.earlier, pair.later), (pair.later, pair.earlier)):
                offered[one, other.format].add(id(self._runs[other]))
        return {entry for (entry, _), runs in offered.items() if len(runs) > 1}

    def _are_apart(self, pair: Pair, aparts: Sequence[Apart]) -> bool:
        for two in product(*map(self._representatives, (pair.earlier, pair.later))):
            earlier, later = sorted(two, key=self._places.__getitem__)
            members = Pair(earlier, later, self._around)
            if any(rule.holds(members) for rule in aparts):
                return True
        return False

    def _representatives(self, proposed: TrackEntry) -> Tracks:
        run = self._runs[proposed]
        return run if len(run) <= 2 * N_REPRESENTATIVES else [proposed, *self._ends[run[0]]]

    def _merge(self, pair: Pair, decision: Decision) -> None:
        """A track keeps the strongest rule that tied it, unless it is the one that a guess rests on."""
        for entry in (pair.earlier, pair.later):
            if not self.decisions[entry].joined_by or (decision.is_guess and entry is pair.later):
                self.decisions[entry] = decision
        self._around.whole.update(finished_together(pair))
        smaller, larger = sorted((self._runs[pair.earlier], self._runs[pair.later]), key=len)
        self._ends[larger[0]] = _ends_of(self._ends[larger[0]] + self._ends.pop(smaller[0]))
        larger += smaller
        self._runs |= dict.fromkeys(smaller, larger)

    def _restore_faulty(self) -> None:
        """Where the rules failed, the tracks of a stored run stay together."""
        firsts: dict[str, TrackEntry] = {}
        stored = {entry.run_id for entry in self._places if entry.home in self._around.faulty}
        for entry in self._places:
            if entry.run_id and entry.run_id in stored:
                pair = Pair(firsts.setdefault(entry.run_id, entry), entry, self._around)
                if not self._is_joined(pair):
                    self._merge(pair, Decision("as it was stored"))


def _by_format(entries: Iterable[TrackEntry]) -> Tracks:
    by_format = groupby(sorted(entries, key=attrgetter("format")), attrgetter("format"))
    return [entry for _, same in by_format for entry in in_written_order(list(same))]


def _turns(ordered: Tracks) -> Iterator[tuple[TrackEntry, int]]:
    counters: dict[str, Iterator[int]] = defaultdict(count)
    return ((entry, next(counters[entry.file.source_path])) for entry in ordered)


def _ends_of(run: Tracks) -> Tracks:
    by_format: dict[str, Tracks] = defaultdict(list)
    for entry in run:
        by_format[entry.format].append(entry)
    ends = (
        same[:N_REPRESENTATIVES] + same[N_REPRESENTATIVES:][-N_REPRESENTATIVES:]
        for same in by_format.values()
    )
    return [entry for same in ends for entry in same]


def _is_training(run: Tracks) -> bool:
    return any(entry.outline.n_points or entry.is_failed_launch for entry in run)


def _is_discarded(run: Tracks) -> bool:
    """A run that was deleted in its tracker stays out, unless the warehouse has it already."""
    is_deleted = any(entry.track.is_deleted and entry.is_present for entry in run)
    return is_deleted and not any(entry.run_id for entry in run)
