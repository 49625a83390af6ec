"""Prepares tracks for grouping: gives each its whole points, divides it into launches, and outlines it."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from functools import partial

from pipeline.grouping.launches import divide
from pipeline.grouping.outlines import Chunks, outline_of, set_description
from pipeline.grouping.plans import differ
from pipeline.parsing.file_versions import Changes
from pipeline.reading.wandb_folders import CONSOLE_COPY
from pipeline.records import Track
from pipeline.refresh.workspace import Workspace
from pipeline.state.catalog import PART_MARK, Description, Outline, TrackEntry
from pipeline.state.containment import contained
from pipeline.state.spool import Chunk, coalesced
from pipeline.store.catalog_tables import describe
from pipeline.store.read_points import counted_points


def outline_fresh_tracks(work: Workspace, changes: Changes) -> None:
    """A log that only grew was read on from its cursor, so its earlier points come from the warehouse."""
    earlier: dict[tuple[int, str], list[TrackEntry]] = defaultdict(list)
    for old in sorted(changes.replaced, key=lambda old: old.part):
        earlier[old.file.file_id, old.part[0]].append(old)
    work.fetch_points([old for old in changes.replaced if old.file.file_id in changes.resumed])
    fresh, changes.fresh = changes.fresh, []
    for entry in fresh:
        assert entry.chunks is not None
        parts = earlier[entry.file.file_id, entry.key]
        if cursor := changes.resumed.get(entry.file.file_id):
            for index, size in cursor.n_points.get(entry.key, {}).items():
                stored = [chunk for part in parts for chunk in work.points_of(part).get(index, ())]
                entry.chunks[index] = _first_points(stored, size) + entry.chunks.get(index, [])
        changes.fresh += _outlined(work, entry, entry.chunks, parts)


def outline_stored_tracks(work: Workspace, changes: Changes) -> None:
    """Does the same for the tracks that were not just read, from their stored points."""
    unread = [entry for entry in work.catalog.entries() if entry.chunks is None]
    describe(work.connection, unread)
    work.fetch_points(unread)
    for entry in unread:
        chunks = work.points_of(entry)
        # A file that is gone has lost the points that a later one repeats, and only its outline recalls them.
        if _n_points(chunks) >= entry.outline.n_points:
            changes.homes |= {entry.home} if _outlined(work, entry, chunks, [entry]) != [entry] else set()
            work.catalog.edited.add(entry.file.file_id)


def _first_points(chunks: list[Chunk], size: int) -> list[Chunk]:
    kept = []
    for chunk in chunks:
        if size > 0:
            kept.append(chunk.head(size))
        size -= chunk.size
    return kept


def _n_points(chunks: Chunks) -> int:
    return sum(chunk.size for parts in chunks.values() for chunk in parts)


def _outlined(
    work: Workspace, entry: TrackEntry, chunks: Chunks, stored: list[TrackEntry]
) -> list[TrackEntry]:
    """The entries that stand for the track from now on. `stored` are those that did until now."""
    log_format, file = work.knowledge.formats[entry.format], entry.file
    chunks = {index: coalesced(parts) for index, parts in chunks.items()}
    with contained(work.tally.warnings, file.source_path, "it cannot be compared with other files"):
        block = work.config.file_settings(file.source_path, file.root)
        at_every_start = block is not None and block.one_run_per == "launch"
        is_trackers_own = entry.identity and not CONSOLE_COPY.fullmatch(file.source_path)
        is_one_launch = log_format.is_copy or log_format.is_companion or is_trackers_own
        entries = []
        settings = partial(_settings, work, entry, stored)
        changes = partial(_settings_changes, work, entry, stored)
        for start, track, own in (
            () if is_one_launch else divide(entry.track, chunks, at_every_start, settings, changes)
        ):
            key = f"{entry.part[0]}{PART_MARK}{start}" if start else entry.key
            entries.append(replace(entry, key=key, chunks=own))
            set_description(entries[-1], Description(track, outline_of(track, own)), log_format)
        if not entries:
            set_description(entry, Description(entry.track, outline_of(entry.track, chunks)), log_format)
            return [entry]
        _hand_down_runs(work, stored, entries)
        siblings = work.catalog.tracks[file.file_id]
        siblings[(place := siblings.index(entry)) : place + 1] = entries
        return entries
    set_description(entry, Description(entry.track, Outline(n_points=_n_points(chunks))), log_format)
    return [entry]


def _settings(work: Workspace, entry: TrackEntry, stored: list[TrackEntry]) -> list[Track]:
    run_ids = {None, *(old.run_id for old in stored)}
    return [work.settings_of(run_id, entry.home, entry.track.framework) for run_id in run_ids]


def _settings_changes(work: Workspace, entry: TrackEntry, stored: list[TrackEntry]) -> list[int]:
    """The records before which a refresh saw other settings files than the next one did."""
    run_ids = [*(old.run_id for old in stored), None]
    said = [work.settings_of(run_id, entry.home, entry.track.framework) for run_id in run_ids]
    changed = [nth for nth, old in enumerate(stored) if old.run_id and differ(said[nth], said[nth + 1])]
    ends = (work.points_of(stored[nth]).values() for nth in changed)
    return [max((int(own[-1].load().record[-1]) for own in chunks if own), default=0) + 1 for chunks in ends]


def _hand_down_runs(work: Workspace, stored: list[TrackEntry], parts: list[TrackEntry]) -> None:
    """Where a stored track is divided, its run stays with the part whose points counted."""
    starts = [part.part[1] for part in parts]
    counted = counted_points(work.connection, stored) if [old.part[1] for old in stored] != starts else {}
    for part in parts:
        part.run_id = None
    for old in stored:
        record = counted[old].middle_record if old in counted else old.part[1]
        parts[bisect_right(starts, record) - 1].run_id = old.run_id
