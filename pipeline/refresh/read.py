"""Reads the files that changed, and enters them in the catalog."""

from functools import partial

from pipeline.grouping.moved_runs import follow_moves
from pipeline.grouping.outlines import first_loss, outline_of
from pipeline.parsing.dispatch import parse
from pipeline.parsing.file_versions import Changes, Ledger
from pipeline.refresh.workspace import Workspace
from pipeline.state.catalog import Description, Outline, TrackEntry
from pipeline.state.containment import contained
from pipeline.state.digests import Digests, code_digest, with_imports
from pipeline.state.spool import Chunk, coalesced
from pipeline.store.catalog_tables import describe
from pipeline.store.migrations import read_meta, write_meta
from pipeline.store.read_points import stored_chunks


def read_changed_files(work: Workspace, full_refresh: bool) -> Changes:
    ledger = Ledger(work.catalog, work.listing, work.knowledge.formats, work.code)
    changes = ledger.changes
    changes.has_new_code = _has_changed(work, "code_digest", Digests.of(work.config).code)
    outlining = code_digest(with_imports(outline_of.__module__) | {__name__})
    has_new_outlines = _has_changed(work, "outlines_digest", outlining)
    for entry in work.catalog.entries() if has_new_outlines else ():
        if entry.run_id is None:
            # It has no stored points, so its file is read again.
            entry.file.fingerprint = ""
            work.catalog.edited.add(entry.file.file_id)
    ledger.enter(parse(ledger.jobs(full_refresh), work.config, work.spool, work.progress))
    _prepend_stored_points(work, changes)
    for entry in changes.fresh:
        _set_outline(entry, entry.chunks or {}, work.tally.warnings)
    if has_new_outlines:
        _outline_stored_tracks(work)
    follow_moves(work.catalog, changes, work.listing, partial(describe, work.connection), work.tally.warnings)
    work.tally.n_files_parsed, work.tally.n_bytes_parsed = changes.n_files_parsed, changes.n_bytes_parsed
    return changes


def _has_changed(work: Workspace, name: str, current: str) -> bool:
    """Compares a digest with the stored one, and stores it."""
    if has_changed := read_meta(work.connection).get(name) != current:
        write_meta(work.connection, name, current)
    return has_changed


def _outline_stored_tracks(work: Workspace) -> None:
    """Makes the outlines of the tracks that were not just read again, from their stored points."""
    unread = [entry for entry in work.catalog.entries() if entry.chunks is None]
    describe(work.connection, unread)
    for entry, chunks in stored_chunks(work.connection, unread, work.spool, work.knowledge.formats).items():
        # A file that is gone has lost the points that a later one repeats, and only its outline recalls them.
        if sum(chunk.size for parts in chunks.values() for chunk in parts) >= entry.outline.n_points:
            _set_outline(entry, chunks, work.tally.warnings)
            work.catalog.edited.add(entry.file.file_id)


def _set_outline(entry: TrackEntry, chunks: dict[int, list[Chunk]], warnings: list[str]) -> None:
    outline = Outline(n_points=sum(chunk.size for parts in chunks.values() for chunk in parts))
    with contained(warnings, entry.file.source_path, "it cannot be compared with other files"):
        outline = outline_of(entry.track, {index: coalesced(parts) for index, parts in chunks.items()})
    entry.description, entry.first_loss = Description(entry.track, outline), first_loss(outline)


def _prepend_stored_points(work: Workspace, changes: Changes) -> None:
    """A log that only grew was read on from its cursor, so its earlier points come from the warehouse."""
    grown = [entry for entry in changes.fresh if entry.file.file_id in changes.resumed]
    for entry, stored in stored_chunks(work.connection, grown, work.spool, work.knowledge.formats).items():
        assert entry.chunks is not None
        for index, size in changes.resumed[entry.file.file_id].n_points.get(entry.key, {}).items():
            entry.chunks[index] = _first_points(stored[index], size) + entry.chunks.get(index, [])


def _first_points(chunks: list[Chunk], size: int) -> list[Chunk]:
    kept = []
    for chunk in chunks:
        if size > 0:
            kept.append(chunk.head(size))
        size -= chunk.size
    return kept
