"""Narrows a refresh to the runs that a change can have reached."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from operator import itemgetter

import xxhash

from pipeline import filesystem
from pipeline.config import Config
from pipeline.discovery.listing import SETTINGS_SUFFIXES, Listing, is_weights
from pipeline.formats.lightning.layout import version_of
from pipeline.grouping.outlines import rounding_margin
from pipeline.grouping.resumes import version_directories
from pipeline.parsing.file_versions import Changes
from pipeline.state.catalog import Catalog, RunEntry, TrackEntry
from pipeline.state.digests import digest

# The deepest that a framework keeps weights, counted from the run's directory.
CHECKPOINT_DEPTH = 6


class Contexts:
    """Digests of what a run depends on besides its logs: checkpoints, settings files, rules."""

    def __init__(self, listing: Listing, catalog: Catalog, config: Config, rules: str) -> None:
        self._config, self._rules = config, rules
        logs = {file.source_path for file in catalog.files.values() if file.status == "loaded"}
        self._own: dict[str, int] = {}
        self._below: dict[str, int] = defaultdict(int)
        for directory, files in listing.files.items():
            found = [
                (name, info.fingerprint)
                for name, info in files.items()
                if is_weights(name)
                or (name.endswith(SETTINGS_SUFFIXES) and f"{directory}/{name}" not in logs)
            ]
            if found:
                self._own[directory] = share = xxhash.xxh3_64_intdigest(
                    repr((directory, sorted(found))).encode()
                )
                for _ in range(CHECKPOINT_DEPTH):
                    self._below[directory] ^= share
                    directory = filesystem.parent(directory)

    def of(self, run: RunEntry, entries: list[TrackEntry]) -> str:
        below = [self._below.get(directory) for directory in (run.run_dir, *version_directories(entries))]
        around = below, self._own.get(filesystem.parent(run.run_dir))
        return digest(around, self._rules, self._config.settings_for(run.run_id))


def affected_tracks(
    catalog: Catalog, changes: Changes, listing: Listing, contexts: Contexts
) -> list[TrackEntry]:
    """Every track of every directory that changed, or that shares a run with one or may come to."""
    entries = catalog.entries()
    homes = changes.homes | _lookalike_homes(entries, changes.fresh)
    by_run = defaultdict(list)
    for entry in entries:
        by_run[entry.run_id].append(entry)
    for run in catalog.runs.values():
        is_listed = listing.covers_run(run.run_dir, run.root)
        if is_listed and not run.signature.startswith(contexts.of(run, by_run[run.run_id])):
            homes.add(run.run_dir)

    neighbours: dict[object, set[str]] = defaultdict(set)
    bonds: dict[str, list[object]] = defaultdict(list)
    for entry in entries:
        # A resume may open a folder beside the first: one with the same id, or the next version.
        kinship = entry.identity or version_of(entry.home) is not None
        for bond in (entry.run_id, kinship and (kinship, filesystem.parent(entry.home))):
            if bond:
                neighbours[bond].add(entry.home)
                bonds[entry.home].append(bond)
    waiting = list(homes)
    while waiting:
        for shared in bonds.pop(waiting.pop(), ()):
            reached = neighbours.pop(shared, set()) - homes
            homes |= reached
            waiting += reached
    return [entry for entry in entries if entry.home in homes]


def _lookalike_homes(entries: list[TrackEntry], fresh: list[TrackEntry]) -> set[str]:
    """Where the same training may be recorded in another format."""
    if len(fresh) == len(entries):
        return set()
    ranked: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for loss, home, name in sorted(
        (e.first_loss, e.home, e.format) for e in entries if e.first_loss is not None
    ):
        ranked[name].append((loss, home))
    homes: set[str] = set()
    for loss, own_format in {(e.first_loss, e.format) for e in fresh if e.first_loss is not None}:
        margin = rounding_margin(loss)
        for others in (others for name, others in ranked.items() if name != own_format):
            low = bisect_left(others, loss - margin, key=itemgetter(0))
            high = bisect_right(others, loss + margin, key=itemgetter(0))
            homes.update(home for _, home in others[low:high])
    return homes
