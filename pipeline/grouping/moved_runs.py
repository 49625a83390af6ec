"""Recognises a run that turned up in another directory, and takes its history along."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pipeline.discovery.listing import Listing
from pipeline.filesystem import basename, is_url, is_within
from pipeline.grouping.agreement import LEAST_DISTINCT_VALUES
from pipeline.grouping.evidence import Tracks
from pipeline.parsing.file_versions import Changes
from pipeline.state.catalog import Catalog, LogFile, TrackEntry
from pipeline.state.containment import contained

Describe = Callable[[Iterable[TrackEntry]], None]
# Modification times come back from the warehouse in whole microseconds.
SAME_TIME_S = 1e-3
_UNFOLLOWED = "a move of its files could not be followed"


class _Likeness(NamedTuple):
    """What an old and a new track share. The strongest sign is first, so the best match sorts highest."""

    is_same_home: bool
    is_identical: bool
    is_same_inode: bool
    is_same_age: bool
    is_same_name: bool


def _inode(file: LogFile) -> str:
    return file.fingerprint.partition(" ")[2].partition(":")[0]


def _keys(entry: TrackEntry) -> list[object]:
    """Keys to look a track up by, narrowest first, so that logs that start alike are not all compared."""
    start, seal = (entry.format, entry.key, entry.first_loss), entry.file.seal
    return [
        (start, seal, _inode(entry.file)),
        (start, seal, basename(entry.home)),
        (start, seal),
        start,
    ]


def _likeness(old: TrackEntry, new: TrackEntry, has_just_vanished: bool) -> _Likeness | None:
    """What the two tracks share, or None unless they are the same log."""
    likeness = _Likeness(
        old.home == new.home,
        (old.file.seal, old.file.size_bytes) == (new.file.seal, new.file.size_bytes),
        _inode(old.file) == _inode(new.file),
        abs(old.file.modified_at - new.file.modified_at) < SAME_TIME_S,
        basename(old.home) == basename(new.home),
    )
    is_same_log = likeness.is_identical or _has_grown_into(
        old, new, has_just_vanished, likeness.is_same_inode
    )
    return likeness if is_same_log else None


def _has_grown_into(old: TrackEntry, new: TrackEntry, has_just_vanished: bool, is_same_inode: bool) -> bool:
    """Whether `new` is `old` written further. A like start is not enough: a same-seed rerun has one."""
    a, b = old.outline, new.outline
    if not (a.openings and b.openings) or a.first_time != b.first_time:
        return False
    values = a.openings[0].values
    if repr(values) != repr(b.openings[0].values[: len(values)]):
        return False
    is_vouched = is_same_inode or len(values) >= LEAST_DISTINCT_VALUES
    return a.first_time is not None or (has_just_vanished and a.n_points <= b.n_points and is_vouched)


def follow_moves(
    catalog: Catalog, changes: Changes, listing: Listing, describe: Describe, warnings: list[str]
) -> None:
    by_place: dict[tuple[str, str], Tracks] = defaultdict(list)
    for entry in catalog.entries():
        if entry.run_id:
            by_place[entry.run_id, entry.home].append(entry)
    arrivals: dict[object, Tracks] = defaultdict(list)
    for entry in changes.fresh if by_place else ():
        for key in _keys(entry) if entry.run_id is None and entry.outline.n_points else ():
            arrivals[key].append(entry)
    leads: dict[tuple[str, str], list[tuple[TrackEntry, TrackEntry]]] = {}
    for place, entries in by_place.items() if arrivals else ():
        with contained(warnings, place[0], _UNFOLLOWED):
            leads |= {place: pairs} if (pairs := _leads(entries, arrivals, listing)) else {}
    describe(entry for place in leads for entry in by_place[place])

    matches = []
    for place, pairs in leads.items():
        with contained(warnings, place[0], _UNFOLLOWED):
            matches += [
                (likeness, place, new.home)
                for old, new in pairs
                if (likeness := _likeness(old, new, old.is_present or old.file.file_id in changes.vanished))
            ]
    arrived = {(entry.home, entry.file.source_path) for entry in changes.fresh}
    origins: dict[str, str] = {}
    for _, place, new_home in sorted(matches, key=lambda match: match[0], reverse=True):
        old_home = place[1]
        if place in by_place and origins.setdefault(new_home, old_home) == old_home:
            entries = by_place.pop(place)
            if old_home != new_home:
                changes.homes |= {old_home, new_home}
                for entry in entries:
                    _move(entry, new_home, arrived, catalog, listing)


def _leads(
    entries: Tracks, arrivals: dict[object, Tracks], listing: Listing
) -> list[tuple[TrackEntry, TrackEntry]]:
    """Takes a run's tracks in one directory. If they have left it, pairs them with those they may be."""
    # A log that lies outside the directory stays behind when that moves.
    inside = [entry for entry in entries if is_within(entry.file.source_path, entry.home)] or entries
    present = [entry.file.source_path for entry in inside if entry.is_present]
    if any(listing.covers(path) or is_url(path) for path in present):
        return []
    pairs = [(old, new) for old in entries for new in next(filter(None, map(arrivals.get, _keys(old))), [])]
    # Under another root only the disk can tell. A directory reached by a second path counts too.
    if pairs and any(map(os.path.exists, present)):
        reached = {os.path.realpath(new.file.source_path) for _, new in pairs}
        return pairs if any(os.path.realpath(path) in reached for path in present) else []
    return pairs


def _move(
    entry: TrackEntry, home: str, arrived: set[tuple[str, str]], catalog: Catalog, listing: Listing
) -> None:
    """Gives the track its new home. Its file becomes an earlier version of the file that arrived there."""
    file, old_home = entry.file, entry.home
    entry.home = home
    catalog.edited.add(file.file_id)
    if is_within(file.source_path, old_home):
        file.source_path = home + file.source_path.removeprefix(old_home)
    elif listing.covers(file.source_path) or os.path.exists(file.source_path):
        return
    is_replaced = (home, file.source_path) in arrived
    if is_replaced or entry.is_present:
        file.presence, file.cursor = "overwritten" if is_replaced else "gone", None
        catalog.rejections[file.file_id] = []
