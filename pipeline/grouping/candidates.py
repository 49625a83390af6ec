"""Proposes the pairs of tracks that may be one run, so that no track is compared with all the others."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise, takewhile

from pipeline import filesystem
from pipeline.grouping.agreement import agree_beyond_chance, may_agree
from pipeline.grouping.evidence import (
    Pair,
    Surroundings,
    Tracks,
    frameworks,
    is_at_beginning,
    name_without_split,
)
from pipeline.state.catalog import TrackEntry

# A track that cannot stand alone is compared with this many of the latest logs in its directory.
MOST_RECENT = 20
# Any track is compared with this many of the latest for each hint that it shares.
MOST_HINTED = 6
# And with this many in other directories, on either side of its first loss.
MOST_NEIGHBOURS = 100
# A lone value proves something only if it has more significant digits than this.
_TELLING_DIGITS = 4
_LAUNCHES_HINTED = 3
_LAUNCH_PERIOD_S = 600


def in_directory(entries: Tracks, around: Surroundings) -> Iterator[Pair]:
    """Takes one directory's tracks in order, and pairs each with some of those before it."""
    logs = [place for place, entry in enumerate(entries) if not around.is_companion(entry)]
    has_several_formats = len({entries[place].format for place in logs}) > 1
    by_hint: dict[object, list[int]] = defaultdict(list)
    for place, entry in enumerate(entries):
        hints = _hints(entry)
        others = {other for hint in hints for other in by_hint[hint][-MOST_HINTED:]}
        stands_alone = entry.outline.has_training and not entry.track.rank and is_at_beginning(entry)
        if len(logs) <= MOST_RECENT or has_several_formats or not stands_alone:
            others.update(logs[max((end := bisect_left(logs, place)) - MOST_RECENT, 0) : end], [place - 1])
        yield from (Pair(entries[other], entry, around) for other in sorted(others - {-1}, reverse=True))
        for hint in hints:
            by_hint[hint].append(place)


def _hints(entry: TrackEntry) -> set[object]:
    """What tracks of one run tend to share."""
    loss, launches = entry.first_loss, entry.track.launches[:_LAUNCHES_HINTED]
    losses = () if loss is None else (loss, f"{loss:.4f}", f"{loss:.3g}" if entry.track.framework else None)
    times = [(time // period, period) for time in launches for period in (1, _LAUNCH_PERIOD_S)]
    name = name_without_split(entry)
    numberless = re.sub(r"\d+", "", name) if entry.track.framework else None
    own = (entry.output_dir, (entry.file.source_path, entry.key), entry.run_id, name, numberless)
    return {*own, *losses, *times} - {None}


def with_one_id(runs: Sequence[Tracks], around: Surroundings) -> Iterator[Pair]:
    """When a run resumes, a tracker opens a new folder beside the first."""
    by_id: dict[object, Tracks] = defaultdict(list)
    for entry in (entry for run in runs for entry in run if entry.identity):
        by_id[entry.identity, filesystem.parent(entry.home)].append(entry)
    return (Pair(*two, around) for same in by_id.values() for two in pairwise(same))


def with_one_values(runs: Sequence[Tracks], around: Surroundings) -> list[Pair]:
    """Records of one training in two formats and directories, the nearest in the tree first."""
    by_format: dict[str, list[tuple[TrackEntry, set[str]]]] = defaultdict(list)
    for run in runs:
        formats = {entry.format for entry in run}
        for entry in (entry for entry in run if entry.first_loss is not None):
            by_format[entry.format].append((entry, formats))
    found = list(_scores_beside_checkpoints([entry for run in runs for entry in run]))
    for one, other in combinations(sorted(by_format), 2):
        those = sorted((entry for entry, formats in by_format[other] if one not in formats), key=_first_loss)
        for entry in (entry for entry, formats in by_format[one] if other not in formats):
            with around.contained(entry.home):
                found += [(entry, match) for match in _agreeing(entry, those)]
    return [Pair(*two, around) for two in sorted(found, key=_n_shared_folders, reverse=True)]


def _n_shared_folders(two: tuple[TrackEntry, TrackEntry]) -> int:
    parts = zip(two[0].home.split("/"), two[1].home.split("/"), strict=False)
    return len(list(takewhile(lambda names: names[0] == names[1], parts)))


def _first_loss(entry: TrackEntry) -> float:
    return entry.first_loss or 0


def _agreeing(entry: TrackEntry, others: Tracks) -> Iterator[TrackEntry]:
    loss = _first_loss(entry)
    middle = bisect_left(others, loss, key=_first_loss)
    above = others[middle : middle + MOST_NEIGHBOURS]
    for side in (above, others[max(middle - MOST_NEIGHBOURS, 0) : middle][::-1]):
        for other in takewhile(lambda other: may_agree(loss, _first_loss(other)), side):
            if len(frameworks((entry, other))) < 2 and agree_beyond_chance(entry.outline, other.outline):
                yield other


def _scores_beside_checkpoints(entries: Tracks) -> Iterator[tuple[TrackEntry, TrackEntry]]:
    """Pairs scores that were saved in a directory with no log with the log that printed them."""
    with_logs = {entry.home for entry in entries if not entry.track.saved_with and entry.outline.has_training}
    saved: dict[object, Tracks] = defaultdict(list)
    for entry in entries:
        if entry.track.saved_with and entry.home not in with_logs and not entry.outline.has_training:
            for score in _scores(entry):
                saved[score].append(entry)
    for log in (entry for entry in entries if saved and not entry.track.saved_with):
        yield from ((log, beside) for score in _scores(log) for beside in saved.get(score, ()))


def _scores(entry: TrackEntry) -> Iterator[object]:
    for opening in entry.outline.openings:
        for mark, value in zip(opening.marks, opening.values, strict=True):
            if float(f"{value:.{_TELLING_DIGITS}g}") != value:
                yield entry.track.framework, opening.curve, mark.epoch, f"{value:.6g}"
