"""The evidence that two tracks in one directory describe one training, or cannot."""

import math
import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

from pipeline import filesystem
from pipeline.metrics.positions import distance
from pipeline.state.catalog import TrackEntry

Group = list[TrackEntry]
SAME_LAUNCH_S = 30.0
MOST_LAUNCHES = 50
# A long chain of files is represented by this many from its two ends.
MOST_MEMBERS = 40


class Tie(IntEnum):
    """How strongly two tracks belong together."""

    NONE = 0
    DIRECTORY = 1
    CLOCK = 2
    OUTPUT_DIR = 3
    PATH = 4
    LAUNCH = 5
    SAVE = 6
    VALUES = 7
    IDENTITY = 8


def sample(group: Group) -> Group:
    half = MOST_MEMBERS // 2
    members = group if len(group) <= MOST_MEMBERS else group[:half] + group[-half:]
    return [entry for entry in members if entry.outline.n_points] or members


def frameworks(entries: Iterable[TrackEntry]) -> set[str]:
    return {entry.track.framework for entry in entries} - {""}


def are_apart(one: TrackEntry, other: TrackEntry) -> bool:
    """For tracks of one format."""
    if one.file is other.file:
        return True
    if one.identity and other.identity:
        return one.identity != other.identity
    if one.output_dir and other.output_dir and not _may_be_one_directory(one.output_dir, other.output_dir):
        return True
    # Once history belongs to a run, a newcomer to its directory does not take it over.
    is_history = "gone" in (one.file.presence, other.file.presence)
    return is_history and None not in (one.run_id, other.run_id) and one.run_id != other.run_id


def _may_be_one_directory(one: str, other: str) -> bool:
    """Either path may be relative."""
    these, those = ([part for part in path.split("/") if part.strip(".")] for path in (one, other))
    return all(a == b for a, b in zip(reversed(these), reversed(those), strict=False))


def have_other_settings(one: TrackEntry, other: TrackEntry) -> bool:
    these, those = one.track.settings, other.track.settings
    return any(those.get(name, value) != value for name, value in these.items())


def shared_tie(one: TrackEntry, other: TrackEntry) -> Tie:
    """What ties them apart from their values."""
    if one.identity and one.identity == other.identity:
        return Tie.IDENTITY
    if launch_gap_s(one, other) < SAME_LAUNCH_S:
        return Tie.LAUNCH
    if one.file.source_path == other.file.source_path:
        return Tie.PATH
    if one.output_dir and other.output_dir:
        return Tie.OUTPUT_DIR
    return Tie.CLOCK if overlap_s(one, other) >= 0 else Tie.DIRECTORY


def launch_gap_s(one: TrackEntry, other: TrackEntry) -> float:
    these, those = one.track.launches[-MOST_LAUNCHES:], other.track.launches[-MOST_LAUNCHES:]
    return min(abs(a - b) for a in these for b in those) if these and those else math.inf


def overlap_s(one: TrackEntry, other: TrackEntry) -> float:
    """Negative if they were not written at the same time, or if that is unknown."""
    a, b = one.outline, other.outline
    if a.first_time is None or a.last_time is None or b.first_time is None or b.last_time is None:
        return -math.inf
    return min(a.last_time, b.last_time) - max(a.first_time, b.first_time)


def nearness(unit: Group, group: Group) -> tuple[float, ...]:
    """Chooses among equal ties: by launch, by name, by where training stopped, and by habit."""
    entry, members = unit[0], sample(group)
    launch_gap = min(SAME_LAUNCH_S, *(launch_gap_s(entry, member) for member in members))
    # `a_valid.csv` goes with `a_train.csv`, and `valid_a.csv` with `train_a.csv`.
    n_words = max(len(_words(entry.file.source_path) & _words(m.file.source_path)) for m in members)
    is_habit = any(member.run_id and member.run_id == entry.run_id for member in members)
    return -round(launch_gap), n_words, -min(_gap_to_resume(member, entry) for member in members), is_habit


def _gap_to_resume(earlier: TrackEntry, entry: TrackEntry) -> float:
    if earlier.format != entry.format or not curves_of(earlier) & curves_of(entry):
        return math.inf
    gap = distance(earlier.outline.end, entry.outline.start)
    return math.inf if gap is None else abs(gap)


def curves_of(entry: TrackEntry) -> set[object]:
    return {opening.curve for opening in entry.outline.openings}


@lru_cache(maxsize=4096)
def _words(path: str) -> frozenset[str]:
    return frozenset(re.split(r"[/._ -]", path))


def name_parts(entry: TrackEntry) -> list[str]:
    """Its first word, and the name less any one word: `run_7_train` and `run_7_valid` share one."""
    words = re.split(r"[._ -]", filesystem.basename(entry.file.source_path))
    return [words[0], *("/".join(words[:i] + words[i + 1 :]) for i in range(len(words)))]
