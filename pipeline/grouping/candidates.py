"""Finds records of one training in different formats and directories, which only values can prove."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, takewhile

from pipeline.grouping.evidence import Group, frameworks
from pipeline.grouping.outlines import agree_beyond_chance, may_agree
from pipeline.state.catalog import TrackEntry

Match = tuple[TrackEntry, TrackEntry]
# A track is compared with this many on either side of its first loss.
MOST_NEIGHBOURS = 100
# A lone value proves something only if it has more significant digits than this.
_TELLING_DIGITS = 4


def find_matches(entries: Sequence[TrackEntry]) -> list[Match]:
    """A track that agrees with one in its own directory is not held against that format elsewhere."""
    by_format: dict[str, Group] = defaultdict(list)
    by_place: dict[tuple[str, str], Group] = defaultdict(list)
    for entry in sorted((e for e in entries if e.first_loss is not None), key=_first_loss):
        by_format[entry.format].append(entry)
        by_place[entry.home, entry.format].append(entry)

    def loose(name: str, other: str) -> Group:
        return [e for e in by_format[name] if not any(_agreeing(e, by_place.get((e.home, other), [])))]

    matches = list(_sidecar_matches(entries))
    for one, other in combinations(sorted(by_format), 2):
        those = loose(other, one)
        matches += [(entry, found) for entry in loose(one, other) for found in _agreeing(entry, those)]
    return matches


def _first_loss(entry: TrackEntry) -> float:
    return entry.first_loss or 0


def _agreeing(entry: TrackEntry, others: Group) -> Iterator[TrackEntry]:
    loss = _first_loss(entry)
    middle = bisect_left(others, loss, key=_first_loss)
    above, below = (
        others[middle : middle + MOST_NEIGHBOURS],
        others[max(middle - MOST_NEIGHBOURS, 0) : middle],
    )
    for side in (above, below[::-1]):
        for other in takewhile(lambda other: may_agree(loss, _first_loss(other)), side):
            if len(frameworks((entry, other))) < 2 and agree_beyond_chance(entry.outline, other.outline):
                yield other


def _sidecar_matches(entries: Sequence[TrackEntry]) -> Iterator[Match]:
    """Scores saved beside checkpoints, in a directory with no log, and the log that printed them."""
    with_logs = {entry.home for entry in entries if not entry.track.saved_with and entry.outline.has_training}
    lone = [
        e for e in entries if e.track.saved_with and e.home not in with_logs and not e.outline.has_training
    ]
    sidecars: dict[object, Group] = defaultdict(list)
    for entry in lone:
        for score in _scores(entry):
            sidecars[score].append(entry)
    for log in (entry for entry in entries if sidecars and not entry.track.saved_with):
        yield from ((log, sidecar) for score in _scores(log) for sidecar in sidecars.get(score, ()))


def _scores(entry: TrackEntry) -> Iterator[object]:
    for opening in entry.outline.openings:
        for mark, value in zip(opening.marks, opening.values, strict=True):
            if float(f"{value:.{_TELLING_DIGITS}g}") != value:
                yield entry.track.framework, opening.curve, mark.epoch, f"{value:.6g}"


def homes_elsewhere(matches: Sequence[Match]) -> dict[TrackEntry, set[str]]:
    homes: dict[TrackEntry, set[str]] = defaultdict(set)
    for one, other in matches:
        homes[one].add(other.home)
        homes[other].add(one.home)
    return homes


def join_matching(groups: list[Group], matches: Sequence[Match]) -> list[Group]:
    """Joins two groups if neither has the other's formats, or a match as near in the directory tree."""
    indexes = {entry: index for index, group in enumerate(groups) for entry in group}
    closeness: dict[tuple[int, str], dict[int, int]] = defaultdict(dict)
    pairs = [(one, other) for one, other in matches if one in indexes and other in indexes]
    for one, other in pairs:
        parts = zip(one.home.split("/"), other.home.split("/"), strict=False)
        n_shared = len(list(takewhile(lambda two: two[0] == two[1], parts)))
        closeness[indexes[one], other.format][indexes[other]] = n_shared
        closeness[indexes[other], one.format][indexes[one]] = n_shared
    nearest = {key: _only_highest(scores) for key, scores in closeness.items()}

    owners = dict(indexes)
    for one, other in pairs:
        here, there = indexes[one], indexes[other]
        if (nearest[here, other.format], nearest[there, one.format]) != (there, here):
            continue
        kept, emptied = sorted((owners[one], owners[other]))
        if kept != emptied and {e.format for e in groups[kept]}.isdisjoint(e.format for e in groups[emptied]):
            owners |= dict.fromkeys(groups[emptied], kept)
            groups[kept], groups[emptied] = groups[kept] + groups[emptied], []
    return [group for group in groups if group]


def _only_highest(scores: dict[int, int]) -> int | None:
    highest = max(scores.values())
    first, *others = (index for index, score in scores.items() if score == highest)
    return None if others else first
