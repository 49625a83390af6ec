"""Decides which tracks describe one training.

Files of one format are chained first, then chains of different formats are joined inside each
directory, and last across directories, where only an id or the values themselves can prove it.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from pipeline import filesystem
from pipeline.grouping.candidates import find_matches, homes_elsewhere, join_matching
from pipeline.grouping.evidence import Group, Tie, are_apart, frameworks, sample, shared_tie
from pipeline.grouping.file_order import in_written_order
from pipeline.grouping.gathering import gather
from pipeline.grouping.outlines import compare
from pipeline.grouping.rules import Elsewhere, chains_of
from pipeline.reading.format import Format
from pipeline.state.catalog import TrackEntry
from pipeline.state.containment import contained

Formats = Mapping[str, Format]


def group_tracks(entries: Sequence[TrackEntry], formats: Formats, warnings: list[str]) -> list[Group]:
    """Each group is one run. Its tracks of one format are in the order in which they were written."""
    by_home: dict[str, Group] = defaultdict(list)
    for entry in entries:
        by_home[entry.home].append(entry)
    matches = find_matches(entries)
    elsewhere = homes_elsewhere(matches)
    groups: list[Group] = []
    for home, found in sorted(by_home.items()):
        grouped = None
        with contained(warnings, home, "its new files could not be grouped, so each is a run of its own"):
            grouped = _group_directory(found, formats, elsewhere)
        groups += grouped or _as_before(found)
    groups = [group for group in _join_by_identity(groups) if not _is_discarded(group)]
    return [_ordered(group) for group in join_matching(groups, matches) if _has_points(group)]


def _as_before(entries: Group) -> list[Group]:
    groups: dict[object, Group] = defaultdict(list)
    for entry in entries:
        groups[entry.run_id or entry].append(entry)
    return list(groups.values())


def _by_format(entries: Group) -> list[Group]:
    names = sorted({entry.format for entry in entries})
    return [[entry for entry in entries if entry.format == name] for name in names]


def _ordered(group: Group) -> Group:
    return [entry for same in _by_format(group) for entry in in_written_order(same)]


def _has_points(group: Group) -> bool:
    return any(entry.outline.n_points for entry in group)


def _has_training(group: Group) -> bool:
    return any(entry.outline.has_training for entry in group)


def _is_discarded(group: Group) -> bool:
    """A run that was deleted in its tracker stays out, unless the warehouse has it already."""
    is_deleted = any(entry.track.is_deleted and entry.is_present for entry in group)
    return is_deleted and not any(entry.run_id for entry in group)


def _is_companion(chain: Group, formats: Formats) -> bool:
    return formats[chain[0].format].is_companion or not _has_points(chain)


def _group_directory(entries: Group, formats: Formats, elsewhere: Elsewhere) -> list[Group]:
    by_format = _by_format(entries)
    chains = [chain for same in by_format for chain in chains_of(same, formats[same[0].format], elsewhere)]
    if len(by_format) == 1:
        return chains
    chains.sort(key=lambda chain: not _has_training(chain))
    companions = [chain for chain in chains if _is_companion(chain, formats)]
    principals = [chain for chain in chains if not _is_companion(chain, formats)]
    n_trainings = Counter(chain[0].format for chain in principals if _has_training(chain))
    crowded = {name for name, count in n_trainings.items() if count > 1}
    if len(principals) > 1:
        # Each of these trainings may have left some of the checkpoints.
        parts = ([[entry] for entry in c] if c[0].track.saved_with else [c] for c in companions)
        companions = [part for chain in parts for part in chain]
    return gather(principals + companions, partial(_tie_across_formats, formats, crowded))


def _tie_across_formats(formats: Formats, crowded: set[str], chain: Group, group: Group) -> Tie:
    """`crowded` names the formats in which the directory holds several trainings."""
    pairs = [(one, other) for one in sample(chain) for other in sample(group)]
    alike = [(one, other) for one, other in pairs if one.format == other.format]
    is_companion = _is_companion(chain, formats)
    if any(are_apart(one, other) for one, other in alike):
        return Tie.NONE
    if any(one.identity and one.identity == other.identity for one, other in pairs):
        return Tie.IDENTITY
    if alike and not is_companion:
        return Tie.NONE
    verdicts = set()
    for one, other in pairs:
        verdicts.add(verdict := compare(one.outline, other.outline))
        if verdict == "same":
            return Tie.VALUES
    these, those = frameworks(chain), frameworks(group)
    if (these and those and these.isdisjoint(those)) or ("different" in verdicts and not is_companion):
        return Tie.NONE
    # A tracker's store holds runs from anywhere, so lying beside a log proves nothing.
    if any(formats[entry.format].is_always_labelled for pair in pairs for entry in pair):
        return Tie.NONE
    if is_companion and _names_its_save(group, chain[0]):
        return Tie.SAVE
    strength = max(shared_tie(one, other) for one, other in pairs)
    # Among several trainings, lying side by side does not make two training curves one.
    are_curves = not is_companion and _has_training(chain) and _has_training(group)
    is_guess = strength == Tie.DIRECTORY and any(entry.format in crowded for entry in (*chain, *group))
    return Tie.NONE if are_curves and is_guess else strength


def _names_its_save(group: Group, companion: TrackEntry) -> bool:
    name = companion.track.saved_with
    return name is not None and any(save.name == name for entry in group for save in entry.track.saves)


def _join_by_identity(groups: list[Group]) -> list[Group]:
    """A tracker opens a new folder, beside the first, when a run resumes."""
    joined: dict[object, Group] = {}
    for group in groups:
        known = next(((e.identity, filesystem.parent(e.home)) for e in group if e.identity), id(group))
        joined.setdefault(known, []).extend(group)
    return list(joined.values())
