"""Reads the catalog from the warehouse, and writes back what changed."""

from collections.abc import Iterable
from dataclasses import fields

from msgspec.msgpack import decode, encode

from pipeline.state.catalog import Catalog, Description, LogFile, RunEntry, TrackEntry
from pipeline.state.rows import RejectionRow
from pipeline.store.connection import Connection, rows
from pipeline.store.decodings import delete_orphaned_decodings
from pipeline.store.inserting import among, insert_rows, json_list

_FILE_COLUMNS = [field.name for field in fields(LogFile)]
_TRACK_COLUMNS = (
    *("run_id", "home", "output_dir", "identity", "first_loss", "joined_by", "is_guess"),
    *("last_valid_loss", "may_be_excerpt"),
)
_BY_FILE = among("file_id", "bigint")


def read_catalog(connection: Connection) -> Catalog:
    catalog = Catalog()
    columns = ", ".join(_FILE_COLUMNS).replace("modified_at", "epoch_us(modified_at) / 1e6")
    for row in rows(connection, f"select {columns} from ingested.files order by file_id"):
        catalog.files[row[0]] = LogFile(*row)
    columns = ", ".join(("file_id", "track_key", *_TRACK_COLUMNS))
    for file_id, *rest in rows(connection, f"select {columns} from ingested.tracks order by file_id, rowid"):
        catalog.tracks.setdefault(file_id, []).append(TrackEntry(catalog.files[file_id], *rest))
    times = "epoch(modified_at), epoch(last_grown_at)"
    query = f"select run_id, run_key, root, run_dir, is_missing, {times}, signature, dependencies"
    catalog.runs = {row[0]: RunEntry(*row) for row in rows(connection, f"{query} from ingested.runs")}
    return catalog


def describe(connection: Connection, entries: Iterable[TrackEntry]) -> None:
    """Fetches the descriptions that these tracks lack."""
    if wanted := {(entry.file.file_id, entry.key): entry for entry in entries if entry.description is None}:
        query = f"select file_id, track_key, description from ingested.tracks where {_BY_FILE}"
        for file_id, key, description in rows(connection, query, [json_list({i for i, _ in wanted})]):
            if entry := wanted.get((file_id, key)):
                entry.description = decode(description, type=Description)


def settings_read(connection: Connection, run_ids: Iterable[str]) -> dict[str, bytes | None]:
    query = f"select run_id, settings_read from ingested.runs where {among('run_id')}"
    return dict(rows(connection, query, [json_list(run_ids)]))


def write_catalog(connection: Connection, catalog: Catalog, n_rejections_kept: dict[int, int]) -> None:
    """`n_rejections_kept` says, for files that were read on from a cursor, how many rejections stand."""
    files = [catalog.files[file_id] for file_id in sorted(catalog.edited) if file_id in catalog.files]
    entries = [entry for file in files for entry in catalog.tracks.get(file.file_id, ())]
    describe(connection, entries)
    for table in ("files", "tracks"):
        connection.execute(f"delete from ingested.{table} where {_BY_FILE}", [json_list(catalog.edited)])
    insert_rows(
        connection, "ingested.files", [{c: getattr(file, c) for c in _FILE_COLUMNS} for file in files]
    )
    insert_rows(connection, "ingested.tracks", [_track_row(entry) for entry in entries])
    delete_orphaned_decodings(connection)

    own = "select source_line, reason, excerpt from ingested.rejections where file_id = ? and run_id is null"
    rejections = [
        RejectionRow(file_id, None, *row)
        for file_id, n_kept in n_rejections_kept.items()
        for row in (rows(connection, f"{own} order by 1 limit ?", [file_id, n_kept]) if n_kept else ())
    ]
    rejections += [RejectionRow.of(i, None, r) for i, found in catalog.rejections.items() for r in found]
    replaced = [json_list(catalog.rejections)]
    connection.execute(f"delete from ingested.rejections where run_id is null and {_BY_FILE}", replaced)
    insert_rows(connection, "ingested.rejections", rejections)


def _track_row(entry: TrackEntry) -> dict[str, object]:
    row = {"file_id": entry.file.file_id, "track_key": entry.key, "description": encode(entry.description)}
    row["has_guessed_reading"] = entry.track.is_guess
    return row | {column: getattr(entry, column) for column in _TRACK_COLUMNS}
