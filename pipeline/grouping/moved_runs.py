"""Recognises a run that turned up in another directory, and takes its history along."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pipeline.discovery.listing import Listing
from pipeline.filesystem import basename, is_url, is_within
from pipeline.grouping.agreement import LEAST_DISTINCT_VALUES
from pipeline.grouping.evidence import Tracks
from pipeline.grouping.overlap import Curves, over_whole_overlap
from pipeline.parsing.file_versions import Changes
from pipeline.state.catalog import Catalog, LogFile, TrackEntry
from pipeline.state.containment import contained

Place = tuple[str, str]
"""A run id, and a directory in which the run has tracks."""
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


def _is_same_age(old: TrackEntry, new: TrackEntry) -> bool:
    return abs(old.file.modified_at - new.file.modified_at) < SAME_TIME_S


def _keys(entry: TrackEntry) -> list[object]:
    """Keys to look a track up by, narrowest first, so that logs that start alike are not all compared."""
    start, seal = (entry.format, entry.part, entry.first_loss), entry.file.seal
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
        _is_same_age(old, new),
        basename(old.home) == basename(new.home),
    )
    is_same_log = likeness.is_identical or _may_have_grown_into(
        old, new, has_just_vanished, likeness.is_same_inode
    )
    # Where its own path is still in use, equal content elsewhere may as well be a rerun's.
    is_vouched = old.file.presence != "overwritten" or likeness.is_same_inode or likeness.is_same_age
    return likeness if is_same_log and (is_vouched or likeness.is_same_home) else None


def _may_have_grown_into(
    old: TrackEntry, new: TrackEntry, has_just_vanished: bool, is_same_inode: bool
) -> bool:
    """Whether `new` may be `old` written further. A like start is not enough: a same-seed rerun has one."""
    a, b = old.outline, new.outline
    if not (a.openings and b.openings) or a.first_time != b.first_time:
        return False
    values = a.openings[0].values
    if repr(values) != repr(b.openings[0].values[: len(values)]):
        return False
    is_vouched = is_same_inode or len(values) >= LEAST_DISTINCT_VALUES
    return a.first_time is not None or (has_just_vanished and a.n_points <= b.n_points and is_vouched)


def follow_moves(
    catalog: Catalog,
    changes: Changes,
    listing: Listing,
    describe: Describe,
    curves: Callable[[TrackEntry], Curves],
    warnings: list[str],
) -> None:
    # A track that has moved still starts with the same loss.
    starts = {entry.first_loss for entry in changes.fresh if entry.run_id is None}
    entries = catalog.entries()
    suspects = {entry.run_id for entry in entries if entry.first_loss in starts}
    by_place: dict[Place, Tracks] = defaultdict(list)
    for entry in entries:
        if entry.run_id and entry.run_id in suspects:
            by_place[entry.run_id, entry.home].append(entry)
    arrivals: dict[object, Tracks] = defaultdict(list)
    for entry in changes.fresh if by_place else ():
        for key in _keys(entry) if entry.run_id is None and entry.outline.n_points else ():
            arrivals[key].append(entry)
    leads: dict[Place, list[tuple[TrackEntry, TrackEntry]]] = {}
    for place, tracks in by_place.items() if arrivals else ():
        with contained(warnings, place[0], _UNFOLLOWED):
            leads |= {place: pairs} if (pairs := _leads(tracks, arrivals, listing)) else {}
            if not pairs:
                _drop_moved_files(tracks, arrivals, changes, catalog)
    describe(entry for place in leads for entry in by_place[place])

    matches = []
    for place, pairs in leads.items():
        with contained(warnings, place[0], _UNFOLLOWED):
            matches += [
                (likeness, place, old, new)
                for old, new in pairs
                if (likeness := _likeness(old, new, old.is_present or old.file.file_id in changes.vanished))
                and (
                    likeness.is_identical
                    or over_whole_overlap("same", curves(old), curves(new), True) == "same"
                )
            ]
    # Each file that arrived is the successor of one run's, and a run's files may have gone several ways.
    origins: dict[TrackEntry, Place] = {}
    found: dict[Place, dict[TrackEntry, str]] = defaultdict(dict)
    for _, place, old, new in sorted(matches, key=lambda match: match[0], reverse=True):
        if old not in found.get(place, ()) and origins.setdefault(new, place) == place:
            found[place][old] = new.home
    mover = _Mover(catalog, changes, listing)
    for place, homes in found.items():
        usual = next(iter(homes.values()))
        for entry in by_place[place]:
            has_match_there = any(old is entry and new.home == usual for old, new in leads[place])
            mover.move(entry, usual if has_match_there else homes.get(entry, usual))
    mover.forget_abandoned_roots()


def _drop_moved_files(
    entries: Tracks, arrivals: dict[object, Tracks], changes: Changes, catalog: Catalog
) -> None:
    """A file that was taken out of a run's directory, and arrived whole in another, leaves that run."""
    for old in (entry for entry in entries if entry.file.file_id in changes.vanished):
        same = arrivals.get(_keys(old)[2], ())
        is_same_file = any(_inode(new.file) == _inode(old.file) or _is_same_age(old, new) for new in same)
        if is_same_file and all(new.home != old.home for new in same):
            catalog.remove_track(old)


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


class _Mover:
    def __init__(self, catalog: Catalog, changes: Changes, listing: Listing) -> None:
        self._catalog, self._changes, self._listing = catalog, changes, listing
        self._arrived = {(entry.home, entry.file.source_path) for entry in changes.fresh}
        self._moved: set[LogFile] = set()

    def move(self, entry: TrackEntry, home: str) -> None:
        """Gives the track its new home. Its file becomes an earlier version of the one that arrived there."""
        file, old_home, entry.home = entry.file, entry.home, home
        if home == old_home or file in self._moved:
            return
        self._moved.add(file)
        self._changes.homes |= {old_home, home}
        self._catalog.edited.add(file.file_id)
        if is_within(file.source_path, old_home):
            file.source_path = home + file.source_path.removeprefix(old_home)
        elif self._listing.covers(file.source_path) or os.path.exists(file.source_path):
            return
        is_replaced = (home, file.source_path) in self._arrived
        if is_replaced or entry.is_present:
            file.presence, file.cursor = "overwritten" if is_replaced else "gone", None
            self._catalog.rejections[file.file_id] = []

    def forget_abandoned_roots(self) -> None:
        """Where a whole root has moved, its files that belong to no run have left with it."""
        roots = {
            root
            for root in {file.root for file in self._moved}
            if not is_url(root) and not os.path.exists(root)
        }
        for file in [file for file in self._catalog.files.values() if file.root in roots]:
            if not any(entry.run_id for entry in self._catalog.tracks.get(file.file_id, ())):
                self._catalog.remove_file(file)
