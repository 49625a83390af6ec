"""Recognises a run that turned up in another directory, and takes its history along."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable

from pipeline import storage
from pipeline.catalog import Catalog, LogFile, TrackEntry
from pipeline.discovery.changes import Changes
from pipeline.discovery.survey import Survey

Describe = Callable[[Iterable[TrackEntry]], None]


def _inode(file: LogFile) -> str:
    return file.fingerprint.partition(" ")[2].partition(":")[0]


def _likeness(old: TrackEntry, new: TrackEntry, has_just_vanished: bool) -> tuple[bool, ...] | None:
    """None unless it is the same log. Starting alike is not enough: so does a rerun with the same seed."""
    is_identical = (old.file.seal, old.file.size_bytes) == (new.file.seal, new.file.size_bytes)
    a, b = old.outline, new.outline
    if not is_identical:
        n_values = len(a.openings[0].values) if a.openings and b.openings else 0
        starts_alike = n_values and repr(a.openings[0].values) == repr(b.openings[0].values[:n_values])
        is_dated_alike = a.first_time is not None and a.first_time == b.first_time
        is_likely = has_just_vanished and a.first_time == b.first_time and a.n_points <= b.n_points
        is_vouched = n_values >= 3 or _inode(old.file) == _inode(new.file)
        if not (starts_alike and (is_dated_alike or (is_likely and is_vouched))):
            return None
    is_same_name = storage.basename(old.home) == storage.basename(new.home)
    is_same_age = abs(old.file.modified_at - new.file.modified_at) < 1e-3
    return is_identical, _inode(old.file) == _inode(new.file), is_same_age, is_same_name


def follow_moves(catalog: Catalog, changes: Changes, survey: Survey, describe: Describe) -> None:
    arrivals = defaultdict(list)
    for entry in changes.fresh:
        if entry.run_id is None and entry.outline.n_points:
            arrivals[entry.file.format, entry.key, entry.first_loss].append(entry)
    by_run = defaultdict(list)
    leads: dict[str, list[tuple[TrackEntry, TrackEntry]]] = defaultdict(list)
    for entry in catalog.entries() if arrivals else ():
        if entry.run_id:
            by_run[entry.run_id].append(entry)
            if found := arrivals.get((entry.file.format, entry.key, entry.first_loss)):
                leads[entry.run_id] += [(entry, arrival) for arrival in found]
    leads = {run: pairs for run, pairs in leads.items() if _has_left(by_run[run], pairs, survey)}
    describe(entry for run in leads for entry in by_run[run])

    matches = []
    for run_id, pairs in leads.items():
        for old, new in pairs:
            likeness = _likeness(
                old, new, old.file.presence == "present" or old.file.file_id in changes.vanished
            )
            if likeness is not None:
                matches.append(((old.home == new.home, *likeness), run_id, old.home, new))
    placed: set[str] = set()
    owners: dict[str, str] = {}
    for _, run_id, old_home, new in sorted(matches, key=lambda match: match[0], reverse=True):
        if run_id not in placed and owners.setdefault(new.home, old_home) == old_home:
            placed.add(run_id)
            if old_home != new.home:
                _move(by_run[run_id], old_home, new.home, catalog, changes)


def _has_left(entries: list[TrackEntry], pairs: list[tuple[TrackEntry, TrackEntry]], survey: Survey) -> bool:
    """Under another root only the disk can tell. A directory reached by a second path counts too."""
    present = [entry.file.source_path for entry in entries if entry.file.presence == "present"]
    if any(survey.covers(path) or storage.is_url(path) for path in present):
        return False
    arrived = {os.path.realpath(new.file.source_path) for _, new in pairs} if present else set()
    return not any(map(os.path.exists, present)) or any(os.path.realpath(path) in arrived for path in present)


def _move(entries: list[TrackEntry], old: str, new: str, catalog: Catalog, changes: Changes) -> None:
    """The old files become earlier versions of the new ones, which then replace whatever they repeat."""
    changes.homes |= {old, new}
    arrived = {entry.file.source_path for entry in changes.fresh if entry.home == new}
    for entry in entries:
        file = entry.file
        if entry.home == old:
            entry.home = new
        if storage.is_within(file.source_path, old):
            file.source_path = new + file.source_path.removeprefix(old)
        if file.source_path in arrived or file.presence == "present":
            file.presence, file.cursor = "overwritten" if file.source_path in arrived else "gone", None
            catalog.rejections[file.file_id] = []
        catalog.edited.add(file.file_id)
