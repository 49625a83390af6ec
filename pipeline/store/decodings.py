"""Stores decodings and their utterances by file version, so that a run's rebuild leaves them alone."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from msgspec.structs import asdict

from pipeline.state.catalog import TrackEntry
from pipeline.state.spool import HeldTable
from pipeline.store.connection import CATALOG, Connection, rows, scalar
from pipeline.store.inserting import among, insert_arrow, insert_rows, json_list

BYTES_PER_INSERT = 64 << 20
INSERTS_AT_ONCE = 2
Held = Mapping[tuple[str, int], HeldTable]
"""A file's utterances in the spool, by track key and series index."""


def replace_decodings(
    connection: Connection, read: Sequence[TrackEntry], held: Mapping[str, Held], keeps_text: bool
) -> None:
    """Takes the tracks that were just read, and their utterances by path."""
    _delete(connection, among("file_id", "bigint"), [json_list({entry.file.file_id for entry in read})])
    found = [(entry, *item) for entry in read for item in entry.track.decodings.items()]
    first_id = scalar(connection, "select coalesce(max(decoding_id), 0) + 1 from ingested.decodings")
    records, loads = [], {}
    for decoding_id, (entry, index, decoding) in enumerate(found, first_id):
        place = {"file_id": entry.file.file_id, "track_key": entry.key, "series_index": index}
        records.append({"decoding_id": decoding_id} | place | asdict(decoding) | asdict(decoding.counts))
        if load := held[entry.file.source_path].get((entry.key, index)):
            loads[decoding_id] = load
    insert_rows(connection, "ingested.decodings", records)
    with ThreadPoolExecutor(INSERTS_AT_ONCE) as threads:
        inserting: deque[Future[None]] = deque()
        for batch in _batches(loads, keeps_text):
            inserting.append(threads.submit(_insert, connection.cursor(), batch))
            if len(inserting) == INSERTS_AT_ONCE:
                inserting.popleft().result()
        for insert in inserting:
            insert.result()


def _batches(loads: Mapping[int, HeldTable], keeps_text: bool) -> Iterator[pa.Table]:
    """A decoding's rows stay together, so that a query for it skips the rest."""
    waiting, n_bytes = [], 0
    for decoding_id, load in loads.items():
        table = load() if keeps_text else load().drop_columns(["reference", "hypothesis"])
        waiting.append(table.append_column("decoding_id", [np.full(len(table), decoding_id, np.int32)]))
        n_bytes += table.nbytes
        if n_bytes >= BYTES_PER_INSERT:
            yield pa.concat_tables(waiting)
            waiting, n_bytes = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def _insert(cursor: Connection, batch: pa.Table) -> None:
    with cursor:
        insert_arrow(cursor, f"{CATALOG}.ingested.utterances", batch)


def delete_orphaned_decodings(connection: Connection) -> None:
    """Deletes those whose track is no longer on record."""
    _delete(connection, "(file_id, track_key) not in (select (file_id, track_key) from ingested.tracks)")


def files_with_utterances(connection: Connection) -> list[int]:
    query = "select distinct file_id from ingested.decodings where references_digest is not null"
    return [file_id for (file_id,) in rows(connection, query)]


def erase_text(connection: Connection) -> None:
    connection.execute("update ingested.utterances set reference = null, hypothesis = null")


def _delete(connection: Connection, condition: str, parameters: Sequence[str] = ()) -> None:
    found = rows(connection, f"select decoding_id from ingested.decodings where {condition}", parameters)
    for table in ("utterances", "decodings") if found else ():
        ids = json_list(decoding_id for (decoding_id,) in found)
        connection.execute(f"delete from ingested.{table} where {among('decoding_id', 'integer')}", [ids])
