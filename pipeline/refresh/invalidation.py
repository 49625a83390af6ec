"""Narrows a refresh to the runs that a change can have reached."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from operator import itemgetter

import msgspec

from pipeline.config import Config
from pipeline.discovery.dependencies import Dependencies
from pipeline.discovery.listing import Listing
from pipeline.grouping.agreement import rounding_margin
from pipeline.grouping.candidates import kindred_directory
from pipeline.grouping.configured import configured_run
from pipeline.grouping.excerpts import ending_alike
from pipeline.parsing.file_versions import Changes
from pipeline.parsing.format_digests import FormatDigests
from pipeline.reading.format import Format
from pipeline.state.catalog import Catalog, RunEntry, TrackEntry
from pipeline.state.digests import code_digest, data_digest, digest, with_imports
from pipeline.state.rows import RunRows

_decode = msgspec.msgpack.Decoder(Dependencies).decode


class Contexts:
    """What a run depends on besides its logs: code, configuration, and what its layout asked of the disk."""

    def __init__(self, listing: Listing, catalog: Catalog, config: Config, code: FormatDigests) -> None:
        self._listing, self.config, self._code = listing, config, code
        self._stages = digest(code_digest(with_imports("pipeline.refresh")), config.metrics)
        self._logs = {file.source_path for file in catalog.files.values() if file.status != "ignored"}
        self._names_in, self._context = cache(self._digest_names), cache(self._digest_context)

    def of(self, run: RunEntry, entries: list[TrackEntry]) -> str:
        """Digest of the code and configuration that apply to the run."""
        config = self.config
        blocks = {config.file_settings(e.file.source_path, e.file.root) for e in entries if config.files}
        is_configured = config.runs and any(block.applies_to(run.run_id) for block in config.runs)
        settings = repr(config.settings_for(run.run_id)) if is_configured else ""
        formats = frozenset(entry.format for entry in entries)
        return self._context(formats, frozenset(blocks - {None}), settings)

    def _digest_context(self, formats: frozenset[str], blocks: frozenset[object], settings: str) -> str:
        return digest(
            self._stages, sorted(map(self._code.reader, formats)), settings, sorted(map(repr, blocks))
        )

    def is_outdated(self, run: RunEntry, entries: list[TrackEntry]) -> bool:
        """Whether a recorded question has another answer now, or grouping has since asked a new one."""
        if run.dependencies is None:
            return True
        asked = _decode(run.dependencies)
        self._add_grouping(asked, entries)
        return asked.answers != self._answers(asked, run)

    def record(self, asked: Dependencies, run: RunEntry, entries: list[TrackEntry], rows: RunRows) -> None:
        """Stores with the run what was asked while its rows were made."""
        self._add_grouping(asked, entries)
        asked.framework = rows.run.framework
        asked.answers = self._answers(asked, run)
        # The signature stands for the logs, whose times come back from the warehouse rounded.
        timeless = msgspec.structs.replace(rows.run, modified_at=0, last_grown_at=None, dependencies=None)
        asked.result = digest(timeless, rows.checkpoints, rows.params)
        run.dependencies = rows.run.dependencies = msgspec.msgpack.encode(asked)

    def _add_grouping(self, asked: Dependencies, entries: list[TrackEntry]) -> None:
        for home in {entry.home for entry in entries} & self._listing.asked_by_grouping.keys():
            asked.add(self._listing.asked_by_grouping[home])

    def _answers(self, asked: Dependencies, run: RunEntry) -> str:
        answers = asked.ask_again(self._listing, lambda path: self._names_in(path, path == run.run_dir))
        return data_digest(self._code.layout(asked.framework), answers)

    def _digest_names(self, directory: str, is_own: bool) -> str:
        """A new log in a folder that runs share must not have all of them built again."""
        names = [
            n for n in self._listing.files[directory] if not (is_own and f"{directory}/{n}" in self._logs)
        ]
        return data_digest(directory, sorted(names), self._listing.subfolders.get(directory))


def has_same_result(old: RunEntry | None, new: RunEntry) -> bool:
    """True if a run was built again for a file that turned out not to matter, such as a note."""
    if not (old and old.dependencies and new.dependencies):
        return False
    return _decode(old.dependencies).result == _decode(new.dependencies).result


def affected_tracks(
    catalog: Catalog, changes: Changes, listing: Listing, contexts: Contexts, formats: Mapping[str, Format]
) -> list[TrackEntry]:
    """Every track of every directory that changed, or that shares a run with one or may come to."""
    entries = catalog.entries()
    homes = changes.homes | _lookalike_homes(entries, changes.fresh)
    by_run = defaultdict(list)
    for entry in entries:
        by_run[entry.run_id].append(entry)
    for run in catalog.runs.values():
        own = by_run[run.run_id]
        if listing.covers_run(run.run_dir, run.root) and (
            not run.signature.startswith(contexts.of(run, own)) or contexts.is_outdated(run, own)
        ):
            homes.add(run.run_dir)

    neighbours: dict[object, set[str]] = defaultdict(set)
    bonds: dict[str, list[object]] = defaultdict(list)
    numbering = {log_format.layout.launch_number for log_format in formats.values() if log_format.layout}
    for entry in entries:
        # A resume may open a folder beside the first: one with the same id, or the next number.
        kinship = entry.identity or any(number_of(entry.home) is not None for number_of in numbering)
        configured = configured_run(entry, contexts.config) if contexts.config.files else None
        for bond in (entry.run_id, configured, kinship and (kinship, kindred_directory(entry))):
            if bond:
                neighbours[bond].add(entry.home)
                bonds[entry.home].append(bond)
    # A log that has grown may have stopped being one of several that an excerpt fits.
    for excerpt, logs in ending_alike((*entries, *changes.replaced)):
        for entry in (excerpt, *logs):
            neighbours[excerpt].add(entry.home)
            bonds[entry.home].append(excerpt)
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
    for entry in entries:
        if entry.first_loss is not None:
            ranked[entry.format].append((entry.first_loss, entry.home))
    homes, first = set[str](), itemgetter(0)
    for others in ranked.values():
        others.sort(key=first)
    for loss, own_format in {(e.first_loss, e.format) for e in fresh if e.first_loss is not None}:
        margin = rounding_margin(loss)
        near = {
            name: others[
                bisect_left(others, loss - margin, key=first) : bisect_right(others, loss + margin, key=first)
            ]
            for name, others in ranked.items()
        }
        # Those in its own format count too, as rivals that make a match doubtful.
        if any(found for name, found in near.items() if name != own_format):
            homes.update(home for found in near.values() for _, home in found)
    return homes
