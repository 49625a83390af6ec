"""Reads the files that changed, and enters them in the catalog."""

from functools import partial

from pipeline.grouping.moved_runs import follow_moves
from pipeline.grouping.outlines import first_loss, outline_of
from pipeline.parsing.dispatch import parse
from pipeline.parsing.file_versions import Changes, Ledger
from pipeline.refresh.workspace import Workspace
from pipeline.state.catalog import Description, Outline, TrackEntry
from pipeline.state.containment import contained
from pipeline.state.spool import Chunk
from pipeline.store.catalog_tables import describe
from pipeline.store.read_points import stored_chunks


def read_changed_files(work: Workspace, full_refresh: bool) -> Changes:
    ledger = Ledger(work.catalog, work.listing, work.rules.formats, work.digests.readers)
    ledger.enter(parse(ledger.jobs(full_refresh), work.config, work.spool, work.progress))
    changes = ledger.changes
    _prepend_stored_points(work, changes)
    for entry in changes.fresh:
        entry.description = Description(entry.track, _outline(entry, work.tally.warnings))
        entry.first_loss = first_loss(entry.outline)
    follow_moves(work.catalog, changes, work.listing, partial(describe, work.connection))
    work.tally.n_files_parsed, work.tally.n_bytes_parsed = changes.n_files_parsed, changes.n_bytes_parsed
    return changes


def _outline(entry: TrackEntry, warnings: list[str]) -> Outline:
    chunks = entry.chunks or {}
    with contained(warnings, entry.file.source_path, "it cannot be compared with other files"):
        return outline_of(entry.track, chunks)
    return Outline(n_points=sum(chunk.size for parts in chunks.values() for chunk in parts))


def _prepend_stored_points(work: Workspace, changes: Changes) -> None:
    """A log that only grew was read on from its cursor, so its earlier points come from the warehouse."""
    grown = [entry for entry in changes.fresh if entry.file.file_id in changes.resumed]
    for entry, stored in stored_chunks(work.connection, grown, work.spool).items():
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
