"""Puts a run's files of one format in the order in which they were written."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from pipeline.filesystem import MEANINGFUL_GAP_S
from pipeline.state.catalog import Mark, TrackEntry


def natural_order(path: str) -> list[tuple[int, str]]:
    """A sort key that puts `version_9` before `version_10`."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d{1,18})", path)]


def _position(mark: Mark) -> tuple[float, float]:
    return -1 if mark.step is None else mark.step, -1 if mark.epoch is None else mark.epoch


def in_written_order(entries: Sequence[TrackEntry]) -> list[TrackEntry]:
    """By their own times, else by rotation, else by modification time, else by where they start."""
    if len(entries) < 2:
        return list(entries)
    has_clocks = all(e.outline.first_time is not None for e in entries if e.outline.n_points)
    modified = sorted({e.file.source_path: e.file.modified_at for e in entries}.values())
    has_own_mtimes = all(later - earlier > MEANINGFUL_GAP_S for earlier, later in pairwise(modified))

    def key(entry: TrackEntry) -> tuple[object, ...]:
        outline = entry.outline
        clock = outline.first_time or min(entry.track.launches, default=float("inf"))
        # A file that left the disk comes before its copy, so that the copy counts.
        place = (_position(outline.start), entry.is_present, outline.last_time or 0, _position(outline.end))
        name = natural_order(entry.file.source_path)
        if has_clocks:
            return clock, entry.track.order, place, name
        return entry.track.order, entry.file.modified_at if has_own_mtimes else 0, place, name

    ordered = sorted(entries, key=key)
    # Whatever their content says, one path's versions came in the order seen, and their parts in file order.
    slots = defaultdict(list)
    for slot, entry in enumerate(ordered):
        slots[entry.file.source_path, entry.part[0]].append(slot)
    for places in slots.values():
        versions = sorted((ordered[slot] for slot in places), key=lambda e: (e.file.file_id, e.part))
        for slot, entry in zip(places, versions, strict=True):
            ordered[slot] = entry
    return ordered
