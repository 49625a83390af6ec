"""Reads the files that changed, and enters them in the catalog."""

from functools import partial

from pipeline.grouping import launches
from pipeline.grouping.moved_runs import follow_moves
from pipeline.parsing.dispatch import parse
from pipeline.parsing.file_versions import Changes, Ledger
from pipeline.refresh.decodings import apply_text_setting
from pipeline.refresh.outlining import outline_fresh_tracks, outline_stored_tracks
from pipeline.refresh.workspace import Workspace
from pipeline.state.digests import Digests, code_digest, digest, with_imports
from pipeline.store.catalog_tables import describe
from pipeline.store.decodings import replace_decodings
from pipeline.store.migrations import read_meta, write_meta


def read_changed_files(work: Workspace, full_refresh: bool) -> Changes:
    ledger = Ledger(work.catalog, work.listing, work.knowledge.formats, work.code)
    changes = ledger.changes
    changes.has_new_code = _has_changed(work, "code_digest", Digests.of(work.config).code)
    has_new_outlines = changes.has_new_code and _has_changed(work, "outlines_digest", _outlines_digest(work))
    for entry in work.catalog.entries() if has_new_outlines else ():
        if entry.run_id is None:
            # It has no stored points, so its file is read again.
            entry.file.fingerprint = ""
            work.catalog.edited.add(entry.file.file_id)
    apply_text_setting(work)
    parsed = parse(ledger.jobs(full_refresh), work.config, work.spool, work.progress)
    ledger.enter(parsed)
    utterances = {path: file.utterances for path, file in parsed.items()}
    replace_decodings(work.connection, changes.fresh, utterances, work.config.utterances.text)
    outline_fresh_tracks(work, changes)
    if has_new_outlines:
        outline_stored_tracks(work, changes)
    follow_moves(
        work.catalog,
        changes,
        work.listing,
        partial(describe, work.connection),
        work.curves_of,
        work.tally.warnings,
    )
    work.tally.n_files_parsed, work.tally.n_bytes_parsed = changes.n_files_parsed, changes.n_bytes_parsed
    return changes


def _outlines_digest(work: Workspace) -> str:
    code = code_digest(with_imports(launches.__name__) | {outline_fresh_tracks.__module__})
    dividing = [block for block in work.config.files if block.one_run_per == "launch"]
    return digest(code, dividing and work.config.files)


def _has_changed(work: Workspace, name: str, current: str) -> bool:
    """Compares a digest with the stored one, and stores it."""
    if has_changed := read_meta(work.connection).get(name) != current:
        write_meta(work.connection, name, current)
    return has_changed
