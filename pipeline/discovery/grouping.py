"""Decides which tracks describe one training.

Files of one format are chained first, then chains of different formats are joined inside each
directory, and last across directories, where only an id or the values themselves can prove it.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import takewhile

from pipeline import storage
from pipeline.catalog import TrackEntry
from pipeline.discovery.ordering import in_written_order
from pipeline.discovery.outline import agree_beyond_chance, compare, starts_afresh
from pipeline.reading.format import Format, Specificity

Group = list[TrackEntry]
SAME_LAUNCH_S = 30.0
LOSS_TOLERANCE = 0.006
# In a directory of many runs a track is compared with the latest few and those that start like it.
MOST_COMPARED = 40


class Tie(IntEnum):
    """How strongly two tracks belong together."""

    NONE = 0
    DIRECTORY = 1
    CLOCK = 2
    OUTPUT_DIR = 3
    PATH = 4
    LAUNCH = 5
    VALUES = 6
    IDENTITY = 7


def group_tracks(entries: Iterable[TrackEntry], formats: Mapping[str, Format]) -> list[Group]:
    """Each group is one run. Its tracks of one format are in the order in which they were written."""
    by_home: dict[str, dict[str, Group]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        by_home[entry.home][entry.file.format or ""].append(entry)
    groups: list[Group] = []
    for _, by_format in sorted(by_home.items()):
        chains = [c for name, found in sorted(by_format.items()) for c in _chains(found, formats[name])]
        groups += _join_formats(chains, formats) if len(by_format) > 1 else chains
    groups = _join_by_values([group for group in _join_by_identity(groups) if not _is_discarded(group)])
    return [_ordered(group) for group in groups if _has_points(group)]


def _is_discarded(group: Group) -> bool:
    """A run that was deleted in its tracker stays out, unless the warehouse has it already."""
    is_deleted = any(entry.track.is_deleted and entry.file.presence == "present" for entry in group)
    return is_deleted and not any(entry.run_id for entry in group)


def _has_points(group: Group) -> bool:
    return any(entry.outline.n_points for entry in group)


def _ordered(group: Group) -> Group:
    names = sorted({entry.file.format or "" for entry in group})
    return [e for name in names for e in in_written_order([e for e in group if e.file.format == name])]


def _sample(group: Group) -> Group:
    members = [entry for entry in group if entry.outline.n_points] or group
    half = MOST_COMPARED // 2
    return members if len(members) <= MOST_COMPARED else members[:half] + members[-half:]


def _gather(units: Iterable[Group], tie: Callable[[Group, Group], Tie]) -> list[Group]:
    """Adds each unit to the group that it is tied to most, and to the nearest of equals."""
    groups: list[Group] = []
    by_hint: dict[object, list[Group]] = defaultdict(list)
    for unit in units:
        hints = [hint for entry in _sample(unit) for hint in _hints(entry)]
        hinted = (group for hint in hints for group in by_hint[hint][-MOST_COMPARED:])
        options = {id(group): group for group in (*hinted, *groups[-MOST_COMPARED:])}.values()
        tied = [(strength, group) for group in options if (strength := tie(unit, group))]
        if tied:
            _, group = max(reversed(tied), key=lambda found: (found[0], _nearness(unit, found[1])))
            group += unit
        else:
            groups.append(group := list(unit))
        for hint in hints:
            if not by_hint[hint] or by_hint[hint][-1] is not group:
                by_hint[hint].append(group)
    return groups


def _hints(entry: TrackEntry) -> list[object]:
    loss = None if entry.first_loss is None else f"{entry.first_loss:.3g}"
    launches = [round(time / 600) for time in entry.track.launches[:3]]
    stem = re.split(r"[._-]", storage.basename(entry.file.source_path))[0]
    found = (entry.identity, entry.output_dir, entry.file.source_path, entry.run_id, loss, stem, *launches)
    return [hint for hint in found if hint is not None]


def _nearness(unit: Group, group: Group) -> tuple[int, int]:
    """`a_valid.csv` goes with `a_train.csv`, and `valid_a.csv` with `train_a.csv`."""
    path = unit[0].file.source_path
    others = [entry.file.source_path for entry in _sample(group)]
    shared = max(len(_words(path) & _words(other)) for other in others)
    return shared, any(entry.run_id and entry.run_id == unit[0].run_id for entry in _sample(group))


def _words(path: str) -> set[str]:
    return set(re.split(r"[/._ -]", path))


def _are_apart(one: TrackEntry, other: TrackEntry) -> bool:
    if one.file is other.file:
        return True
    if one.identity and other.identity:
        return one.identity != other.identity
    if one.output_dir and other.output_dir:
        names = {storage.basename(entry.output_dir.rstrip("/")) for entry in (one, other) if entry.output_dir}
        ends_alike = one.output_dir.rstrip("/").endswith(other.output_dir.strip("./")) or (
            other.output_dir.rstrip("/").endswith(one.output_dir.strip("./"))
        )
        if len(names) > 1 or not ends_alike:
            return True
    # Once history belongs to a run, a newcomer to its directory does not take it over.
    is_history = "gone" in (one.file.presence, other.file.presence)
    return is_history and None not in (one.run_id, other.run_id) and one.run_id != other.run_id


def _shared_tie(one: TrackEntry, other: TrackEntry) -> Tie:
    if one.identity and one.identity == other.identity:
        return Tie.IDENTITY
    if any(abs(a - b) < SAME_LAUNCH_S for a in one.track.launches[-50:] for b in other.track.launches[-50:]):
        return Tie.LAUNCH
    if one.file.source_path == other.file.source_path:
        return Tie.PATH
    if one.output_dir and other.output_dir:
        return Tie.OUTPUT_DIR
    return Tie.CLOCK if _overlap_s(one, other) >= 0 else Tie.DIRECTORY


def _overlap_s(one: TrackEntry, other: TrackEntry) -> float:
    a, b = one.outline, other.outline
    if a.first_time is None or a.last_time is None or b.first_time is None or b.last_time is None:
        return -1
    return min(a.last_time, b.last_time) - max(a.first_time, b.first_time)


def _chains(entries: Group, log_format: Format) -> list[Group]:
    def tie(unit: Group, chain: Group) -> Tie:
        entry, members = unit[0], _sample(chain)
        if any(_are_apart(entry, member) for member in members):
            return Tie.NONE
        strength = max(_shared_tie(entry, member) for member in members)
        if strength == Tie.IDENTITY:
            return strength
        return _tie_within_format(entry, members, strength, log_format)

    if len(entries) == 1:
        return [entries]
    ordered = sorted(in_written_order(entries), key=lambda entry: not entry.outline.n_points)
    return _with_successors(_gather(([entry] for entry in ordered), tie))


def _tie_within_format(entry: TrackEntry, members: Group, strength: Tie, log_format: Format) -> Tie:
    curves = {opening.curve for opening in entry.outline.openings}
    rivals = [m for m in members if any(opening.curve in curves for opening in m.outline.openings)]
    if not rivals or entry.track.rank != rivals[0].track.rank:
        return strength
    verdicts = {compare(entry.outline, rival.outline, must_all_agree=True) for rival in rivals}
    is_afresh = starts_afresh(entry.outline, rivals[0].outline)
    if is_afresh and _have_other_settings(entry, rivals[-1]):
        return Tie.NONE
    is_in_checkpoint = any(member.track.saved_with for member in (entry, *rivals))
    if "same" in verdicts or ("same_start" in verdicts and log_format.is_copy and is_in_checkpoint):
        return Tie.VALUES
    if log_format.is_copy and verdicts - {"unknown"}:
        return Tie.NONE
    if any(entry.file.source_path == rival.file.source_path for rival in rivals):
        return max(strength, Tie.PATH)
    if log_format.specificity == Specificity.CONSOLE:
        is_concurrent = any(_overlap_s(entry, rival) > 0 for rival in rivals)
        if strength == Tie.OUTPUT_DIR:
            # Two trainings may be pointed at one directory by mistake.
            if is_concurrent and is_afresh and "different" in verdicts:
                return Tie.NONE
        elif is_concurrent or (is_afresh and not _seem_successive(entry, rivals[-1])):
            return Tie.NONE
    return strength if log_format.has_file_per_launch or not is_afresh else Tie.NONE


def _have_other_settings(one: TrackEntry, other: TrackEntry) -> bool:
    these, those = one.track.settings, other.track.settings
    return any(those.get(name, value) != value for name, value in these.items())


def _seem_successive(one: TrackEntry, other: TrackEntry) -> bool:
    """With no clock or settings, `slurm-7.out` follows `slurm-6.out`, but `bert.log` is not `t5.log`."""
    if (
        one.outline.first_time and other.outline.first_time
    ) or one.track.settings.keys() & other.track.settings:
        return True
    stems = {re.sub(r"[\W\d_]", "", storage.basename(entry.file.source_path)) for entry in (one, other)}
    return len(stems) == 1 and "seed" not in stems.pop()


def _with_successors(chains: list[Group]) -> list[Group]:
    """A history whose every copy was overwritten by a fresh start is an earlier attempt of that start."""
    holders = {e.file.source_path: chain for chain in chains for e in chain if e.file.presence == "present"}
    kept = []
    for chain in chains:
        last = chain[-1]
        heir = holders.get(last.file.source_path)
        is_overwritten = (
            all(e.file.presence != "present" for e in chain) and last.file.presence == "overwritten"
        )
        if heir and is_overwritten and not (_are_apart(last, heir[0]) or _have_other_settings(last, heir[0])):
            heir[:0] = chain
        else:
            kept.append(chain)
    return kept


def _frameworks(group: Group) -> set[str]:
    return {entry.track.framework for entry in group} - {""}


def _join_formats(chains: list[Group], formats: Mapping[str, Format]) -> list[Group]:
    def is_companion(chain: Group) -> bool:
        return formats[chain[0].file.format or ""].is_companion or not _has_points(chain)

    def tie(chain: Group, group: Group) -> Tie:
        pairs = [(one, other) for one in _sample(chain) for other in _sample(group)]
        if any(_are_apart(one, other) for one, other in pairs if one.file.format == other.file.format):
            return Tie.NONE
        if any(a.identity and b.identity and a.identity == b.identity for a, b in pairs):
            return Tie.IDENTITY
        if not is_companion(chain) and any(one.file.format == other.file.format for one, other in pairs):
            return Tie.NONE
        verdicts = {compare(one.outline, other.outline) for one, other in pairs}
        if "same" in verdicts:
            return Tie.VALUES
        these, those = _frameworks(chain), _frameworks(group)
        if (these and those and not these & those) or (verdicts - {"unknown"} and not is_companion(chain)):
            return Tie.NONE
        # A tracker's store holds runs from anywhere, so lying beside a log proves nothing.
        if any(formats[entry.file.format or ""].is_always_labelled for pair in pairs for entry in pair):
            return Tie.NONE
        return max(_shared_tie(one, other) for one, other in pairs)

    def key(chain: Group) -> tuple[bool, bool]:
        return is_companion(chain), not any(o.curve[0] == "train" for e in chain for o in e.outline.openings)

    return _gather(sorted(chains, key=key), tie)


def _join_by_identity(groups: list[Group]) -> list[Group]:
    """A tracker opens a new folder, beside the first, when a run resumes."""
    joined: dict[object, Group] = {}
    for group in groups:
        known = next(((e.identity, storage.parent(e.home)) for e in group if e.identity), id(group))
        joined.setdefault(known, []).extend(group)
    return list(joined.values())


def _join_by_values(groups: list[Group]) -> list[Group]:
    """Joins records in different formats and directories whose curves agree, if each has no closer match."""
    by_format: dict[str | None, list[tuple[float, int, TrackEntry]]] = defaultdict(list)
    for index, group in enumerate(groups):
        for entry in _sample(group):
            if entry.first_loss is not None:
                by_format[entry.file.format].append((entry.first_loss, index, entry))
    indexes = [sorted(found, key=lambda item: item[:2]) for found in by_format.values()]
    owner = list(range(len(groups)))
    for i, these in enumerate(indexes):
        for those in indexes[:i]:
            for one, other in _mutual_matches(these, those):
                kept, emptied = sorted((owner[one], owner[other]))
                if not {e.file.format for e in groups[kept]} & {e.file.format for e in groups[emptied]}:
                    groups[kept] += groups[emptied]
                    groups[emptied] = []
                    owner = [kept if index == emptied else index for index in owner]
    return [group for group in groups if group]


def _mutual_matches(
    these: Sequence[tuple[float, int, TrackEntry]], those: Sequence[tuple[float, int, TrackEntry]]
) -> list[tuple[int, int]]:
    losses = [loss for loss, _, _ in those]
    closeness: dict[tuple[int, int], int] = {}
    for loss, index, entry in these:
        margin = LOSS_TOLERANCE * abs(loss)
        nearby = those[bisect_left(losses, loss - margin) : bisect_right(losses, loss + margin)]
        for _, other_index, other in nearby[: 5 * MOST_COMPARED]:
            if len(_frameworks([entry, other])) < 2 and agree_beyond_chance(entry.outline, other.outline):
                parts = zip(entry.home.split("/"), other.home.split("/"), strict=False)
                closeness[index, other_index] = len(list(takewhile(lambda two: two[0] == two[1], parts)))
    scores: tuple[dict[int, list[int]], ...] = (defaultdict(list), defaultdict(list))
    for pair, score in closeness.items():
        for side in (0, 1):
            scores[side][pair[side]].append(score)
    return [
        pair
        for pair, score in closeness.items()
        if all(sum(rival >= score for rival in scores[side][pair[side]]) == 1 for side in (0, 1))
    ]
