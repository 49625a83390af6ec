"""Rewrites a database whose space has gone to deleted rows, which DuckDB does not give back."""

from contextlib import suppress
from pathlib import Path

import duckdb

from pipeline.store.connection import CATALOG, STORAGE, Connection, identifier, literal, rows, scalar
from pipeline.store.migrations import read_meta, write_meta

MIN_BYTES = 16 << 20
MAX_WASTED_SHARE = 0.4
INGESTIONS_PER_MERGE = 8
UNDO_COMPACTION = "reset max_vacuum_tasks; detach database if exists compact;"
"""Takes back what this module may leave changed in a DuckDB instance."""
_DEMANDED = "is_compaction_demanded"


def demand_compaction(connection: Connection) -> None:
    """Has this copy rewritten when it is published, so that nothing deleted stays in its free blocks."""
    write_meta(connection, _DEMANDED, "true")


def checkpoint(connection: Connection) -> None:
    """Writes all changes to the file. Merging small row groups doubles the time, so it is rare."""
    if scalar(connection, "select count(*) from ingested.ingestions") % INGESTIONS_PER_MERGE != 1:
        connection.execute("set max_vacuum_tasks = 0")
    connection.execute(f"checkpoint {CATALOG}")


def is_wasteful(connection: Connection) -> bool:
    """True once a rewrite would pay for itself, or is demanded. Call it after a checkpoint."""
    if _DEMANDED in read_meta(connection):
        return True
    [(block_size, n_blocks, n_used)] = rows(
        connection,
        "select block_size, total_blocks, used_blocks from pragma_database_size() where database_name = ?",
        [CATALOG],
    )
    if block_size * n_blocks < MIN_BYTES:
        return False
    return bool(1 - n_used / n_blocks * _live_share(connection) > MAX_WASTED_SHARE)


def write_compact_copy(connection: Connection, target: Path) -> bool:
    """Copies the live rows to `target`. False if there is no room, or a user's object cannot be copied."""
    with suppress(duckdb.Error):
        connection.execute(f"attach {literal(str(target))} as compact (type duckdb, {STORAGE})")
        connection.execute(f"copy from database {CATALOG} to compact")
        connection.execute("delete from compact.ingested.meta where name = ?", [_DEMANDED])
        connection.execute("checkpoint compact; detach compact")
        return True
    return False


def _live_share(connection: Connection) -> float:
    # A table's estimated size still counts the deleted rows of blocks that are partly in use.
    tables = rows(
        connection,
        "select schema_name, table_name, estimated_size from duckdb_tables() where database_name = ?",
        [CATALOG],
    )
    n_stored = sum(size for _, _, size in tables)
    # Most tables are too small to matter, and each count takes a query.
    n_deleted = sum(
        size - scalar(connection, f"select count(*) from {identifier(schema)}.{identifier(table)}")
        for schema, table, size in tables
        if size > n_stored / 1000
    )
    return 1 - n_deleted / n_stored if n_stored else 1.0
