"""Proposes the pairs of tracks that may be one run, so that no track is compared with all the others."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise, permutations, takewhile

from pipeline import filesystem
from pipeline.grouping.agreement import LEAST_DISTINCT_VALUES, agree_beyond_chance, may_agree
from pipeline.grouping.evidence import (
    Pair,
    Surroundings,
    Tracks,
    frameworks,
    is_at_beginning,
    name_without_split,
)
from pipeline.grouping.file_names import launch_name
from pipeline.reading.wandb_folders import CONSOLE_COPY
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
    names = name_without_split(entry), launch_name(entry), (entry.file.source_path, entry.part[0])
    return {entry.output_dir, entry.run_id, *names, *losses, *times} - {None}


def configured_together(runs: Sequence[Tracks], around: Surroundings) -> Iterator[Pair]:
    return _sharing(around.configured, runs, around)


def with_one_id(runs: Sequence[Tracks], around: Surroundings) -> Iterator[Pair]:
    """When a run resumes, a tracker opens a new folder beside the first."""
    return _sharing(lambda e: e.identity and (e.identity, kindred_directory(e)), runs, around)


def kindred_directory(entry: TrackEntry) -> str:
    """Where the other folders of its training would be. A captured console's home may be far from there."""
    copy = entry.identity and CONSOLE_COPY.fullmatch(entry.file.source_path)
    return filesystem.parent(copy["above"] if copy else entry.home)


def with_one_set_of_files(runs: Sequence[Tracks], around: Surroundings) -> Iterator[Pair]:
    """Where each metric has a file, those on disk are one training's, and those that left it their run's."""

    def key(entry: TrackEntry) -> object:
        is_whole_file = around.formats[entry.format].has_file_per_metric and not entry.part[1]
        owner = entry.is_present or entry.run_id
        return is_whole_file and owner and (entry.home, entry.format, owner)

    return _sharing(key, runs, around)


def _sharing(
    key: Callable[[TrackEntry], object], runs: Sequence[Tracks], around: Surroundings
) -> Iterator[Pair]:
    by_key: dict[object, Tracks] = defaultdict(list)
    for entry in (entry for run in runs for entry in run):
        by_key[key(entry)].append(entry)
    return (Pair(*two, around) for shared, same in by_key.items() if shared for two in pairwise(same))


def with_one_values(runs: Sequence[Tracks], around: Surroundings) -> list[Pair]:
    """Records of one training in two formats and directories, where each is the other's one nearest match."""
    run_of = {entry: index for index, run in enumerate(runs) for entry in run}
    # A tracker's capture of a console counts as a format of its own, to match the console's file.
    kinds = {entry: entry.format + " (captured)" * around.is_captured(entry) for entry in run_of}
    formats_of = [{kinds[entry] for entry in run} for run in runs]
    by_format: dict[str, Tracks] = defaultdict(list)
    for entry in sorted((entry for entry in run_of if entry.first_loss is not None), key=_first_loss):
        by_format[kinds[entry]].append(entry)
    nearest: dict[tuple[TrackEntry, int], TrackEntry] = {}
    for own, other in permutations(by_format, 2):
        for entry in (entry for entry in by_format[own] if other not in formats_of[run_of[entry]]):
            near = _near_first_loss(entry, by_format[other])
            if any(own not in formats_of[run_of[o]] and not around.are_settled_apart(entry, o) for o in near):
                with around.contained(entry.home):
                    matches = _nearest_agreeing(entry, by_format[other], around)
                    if len({run_of[match] for match in matches}) == 1:
                        nearest[entry, run_of[matches[0]]] = matches[0]
    chosen = {(run_of[entry], run) for entry, run in nearest}
    mutual = [(entry, match) for (entry, run), match in nearest.items() if (run, run_of[entry]) in chosen]
    return [Pair(*two, around) for two in (*_scores_beside_checkpoints(list(run_of)), *mutual)]


def _nearest_agreeing(entry: TrackEntry, others: Tracks, around: Surroundings) -> Tracks:
    """Of the tracks that agree with it throughout, those that share the most folders with it."""
    n_shared = partial(_n_shared_folders, entry)
    for _, equally_near in groupby(
        sorted(_near_first_loss(entry, others), key=n_shared, reverse=True), n_shared
    ):
        alike = (o for o in equally_near if agree_beyond_chance(entry.outline, o.outline))
        if matches := [other for other in alike if Pair(entry, other, around).verdict != "same_start"]:
            # Launches with its seed that were stopped early agree too, so a whole copy goes before them.
            return [other for other in matches if other.outline == entry.outline] or matches
    return []


def _n_shared_folders(one: TrackEntry, other: TrackEntry) -> int:
    parts = zip(one.home.split("/"), other.home.split("/"), strict=False)
    return len(list(takewhile(lambda names: names[0] == names[1], parts)))


def _first_loss(entry: TrackEntry) -> float:
    return entry.first_loss or 0


def _near_first_loss(entry: TrackEntry, others: Tracks) -> Iterator[TrackEntry]:
    loss = _first_loss(entry)
    middle = bisect_left(others, loss, key=_first_loss)
    above = others[middle : middle + MOST_NEIGHBOURS]
    for side in (above, others[max(middle - MOST_NEIGHBOURS, 0) : middle][::-1]):
        for other in takewhile(lambda other: may_agree(loss, _first_loss(other)), side):
            if len(frameworks((entry, other))) < 2:
                yield other


def _scores_beside_checkpoints(entries: Tracks) -> Iterator[tuple[TrackEntry, TrackEntry]]:
    """Pairs a log with the scores that it printed, saved in a directory that has no such log."""
    with_logs = {(e.home, e.format) for e in entries if not e.track.saved_with and e.outline.has_training}
    saved: dict[object, Tracks] = defaultdict(list)
    for entry in entries:
        if entry.track.saved_with and not entry.outline.has_training:
            for score, _ in _scores(entry):
                saved[score].append(entry)
    with_scores = {entry.home for same in saved.values() for entry in same}
    for log in (entry for entry in entries if saved and not entry.track.saved_with):
        # One that has followed its output directory looks further only if the scores there are another's.
        if log.home not in with_scores and not filesystem.is_within(log.file.source_path, log.home):
            continue
        by_home: dict[str, dict[float, TrackEntry]] = defaultdict(dict)
        for score, value in _scores(log):
            for beside in saved.get(score, ()):
                if beside.home == log.home or (beside.home, log.format) not in with_logs:
                    by_home[beside.home][value] = beside
        proven = [list(found.values()) for found in by_home.values() if _are_beyond_chance(found)]
        n_shared = [_n_shared_folders(log, besides[0]) for besides in proven]
        if proven and n_shared.count(max(n_shared)) == 1:
            yield from ((log, beside) for beside in proven[n_shared.index(max(n_shared))])


def _are_beyond_chance(values: Collection[float]) -> bool:
    is_telling = any(float(f"{value:.{_TELLING_DIGITS}g}") != value for value in values)
    return is_telling or len(values) >= LEAST_DISTINCT_VALUES


def _scores(entry: TrackEntry) -> Iterator[tuple[object, float]]:
    for opening in entry.outline.openings:
        for mark, value in zip(opening.marks, opening.values, strict=True):
            yield (entry.track.framework, opening.curve, mark.epoch, f"{value:.6g}"), value
