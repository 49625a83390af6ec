"""Chains a directory's files of one format: copies, parts, ranks and launches of one training."""

import re
from collections.abc import Mapping, Set

from pipeline import filesystem
from pipeline.grouping.evidence import (
    Group,
    Tie,
    are_apart,
    curves_of,
    have_other_settings,
    overlap_s,
    sample,
    shared_tie,
)
from pipeline.grouping.file_order import in_written_order
from pipeline.grouping.gathering import gather
from pipeline.grouping.outlines import compare_exactly, starts_afresh
from pipeline.reading.format import Format, Specificity
from pipeline.state.catalog import TrackEntry

Elsewhere = Mapping[TrackEntry, Set[str]]
"""The other directories in which a track's values are found."""


def chains_of(entries: Group, log_format: Format, elsewhere: Elsewhere) -> list[Group]:
    def tie(unit: Group, chain: Group) -> Tie:
        entry, members = unit[0], sample(chain)
        if any(are_apart(entry, member) for member in members):
            return Tie.NONE
        strength = max(shared_tie(entry, member) for member in members)
        curves = curves_of(entry)
        rivals = [member for member in members if not curves.isdisjoint(curves_of(member))]
        if strength == Tie.IDENTITY or not rivals or entry.track.rank != rivals[0].track.rank:
            return strength
        return _tie_to_rivals(entry, rivals, strength, log_format, elsewhere)

    if len(entries) == 1:
        return [entries]
    ordered = sorted(in_written_order(entries), key=lambda entry: not entry.outline.n_points)
    return _with_successors(gather(([entry] for entry in ordered), tie))


def _tie_to_rivals(
    entry: TrackEntry, rivals: Group, strength: Tie, log_format: Format, elsewhere: Elsewhere
) -> Tie:
    """`rivals` are the chain's files that hold the same curves."""
    is_afresh = starts_afresh(entry.outline, rivals[0].outline)
    if is_afresh and have_other_settings(entry, rivals[-1]):
        return Tie.NONE
    may_branch = log_format.is_copy and any(member.track.saved_with for member in (entry, *rivals))
    verdicts = set()
    for rival in reversed(rivals):
        verdicts.add(verdict := compare_exactly(entry.outline, rival.outline))
        if verdict == "same" or (verdict == "same_start" and may_branch) or _end_together(entry, rival):
            return Tie.VALUES
    if log_format.is_copy and verdicts - {"unknown"}:
        return Tie.NONE
    if any(entry.file.source_path == rival.file.source_path for rival in rivals):
        return max(strength, Tie.PATH)
    # Loose copies each hold a whole history, so only their values can tie them.
    if log_format.is_copy and not may_branch:
        return Tie.NONE
    is_console = log_format.specificity == Specificity.CONSOLE and strength != Tie.OUTPUT_DIR
    has_own_launch = bool(entry.track.launches) and strength != Tie.LAUNCH
    is_other_process = is_console or (has_own_launch and not log_format.has_file_per_launch)
    # Two trainings may be pointed at one directory by mistake.
    is_other_process |= (
        log_format.specificity == Specificity.CONSOLE and is_afresh and "different" in verdicts
    )
    if is_other_process and any(overlap_s(entry, rival) > 0 for rival in rivals):
        return Tie.NONE
    if not is_afresh:
        return strength
    is_relaunch = (
        log_format.has_file_per_launch
        and elsewhere.get(entry) == elsewhere.get(rivals[0])
        and (not is_console or _seem_successive(entry, rivals[-1]))
    )
    return strength if is_relaunch else Tie.NONE


def _end_together(one: TrackEntry, other: TrackEntry) -> bool:
    """As a log does with its own tail."""
    a, b = one.outline, other.outline
    is_shorter = a.last_time is not None and a.start != b.start
    return is_shorter and (a.end, a.last_time) == (b.end, b.last_time)


def _seem_successive(one: TrackEntry, other: TrackEntry) -> bool:
    """With no clock or settings, `slurm-7.out` follows `slurm-6.out`, but `bert.log` is not `t5.log`."""
    have_clocks = one.outline.first_time is not None and other.outline.first_time is not None
    if have_clocks or one.track.settings.keys() & other.track.settings:
        return True
    plans = {one.track.planned_steps, other.track.planned_steps} - {None}
    these, those = ({o.curve for o in e.outline.openings if o.curve[0] == "train"} for e in (one, other))
    if len(plans) > 1 or these != those:
        return False
    stems = {re.sub(r"[\W\d_]", "", filesystem.basename(entry.file.source_path)) for entry in (one, other)}
    return len(stems) == 1 and "seed" not in stems.pop()


def _with_successors(chains: list[Group]) -> list[Group]:
    """A history whose every copy was overwritten by a fresh start is an earlier attempt of that start."""
    holders = {entry.file.source_path: chain for chain in chains for entry in chain if entry.is_present}
    kept = []
    for chain in chains:
        last = chain[-1]
        heir = holders.get(last.file.source_path)
        is_overwritten = last.file.presence == "overwritten" and not any(e.is_present for e in chain)
        if heir and is_overwritten and not (are_apart(last, heir[0]) or have_other_settings(last, heir[0])):
            heir[:0] = chain
        else:
            kept.append(chain)
    return kept
