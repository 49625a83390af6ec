"""Bulk inserts and deletes. Row-by-row statements are a thousand times slower."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
import pyarrow as pa

from pipeline.store.connection import Connection, rows

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "VARCHAR[]": pa.list_(pa.string()),
    "BLOB": pa.binary(),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "TIMESTAMP": pa.timestamp("us"),
}
_LARGEST = {"INTEGER": 2**31, "BIGINT": 2**63, "TIMESTAMP": 2e11}
# DuckDB gives each record batch to one thread, and writes this many rows to a row group.
ROW_GROUP_SIZE = 122_880


def insert_arrow(connection: Connection, table: str, data: pa.Table) -> None:
    connection.register("incoming", pa.Table.from_batches(data.to_batches(ROW_GROUP_SIZE), data.schema))
    try:
        connection.execute(f"insert into {table} by name select * from incoming")
    finally:
        connection.unregister("incoming")


def insert_rows(
    connection: Connection, table: str, records: Sequence[msgspec.Struct | Mapping[str, Any]]
) -> None:
    """Inserts the fields that the table has columns for. Times are given in seconds since 1970."""
    if not records:
        return
    mappings = [r if isinstance(r, Mapping) else msgspec.structs.asdict(r) for r in records]
    columns = {
        name: _array([mapping[name] for mapping in mappings], kind)
        for name, kind, *_ in rows(connection, f"describe {table}")
        if name in mappings[0]
    }
    insert_arrow(connection, table, pa.table(columns))


def _array(values: list[Any], kind: str) -> pa.Array:
    if kind in _LARGEST:
        # Settings and file names can hold any number; one that does not fit is unknown.
        scale = 1_000_000 if kind == "TIMESTAMP" else 1
        values = [round(v * scale) if v is not None and abs(v) < _LARGEST[kind] else None for v in values]
    try:
        return pa.array(values, _ARROW_TYPES[kind])
    except UnicodeEncodeError:
        return pa.array([v and v.encode(errors="replace").decode() for v in values], _ARROW_TYPES[kind])


def among(column: str, kind: str = "varchar") -> str:
    """SQL for "the column is in this list". The list is one parameter, made by `json_list`."""
    return f"{column} in (select unnest(?::json::{kind}[]))"


def json_list(values: Iterable[str | int]) -> str:
    """The values as JSON text, since DuckDB converts a long Python list one slow item at a time."""
    return msgspec.json.encode(list(values)).decode()


def of_series(series_ids: Collection[int]) -> str:
    """SQL for "the point is in one of these series", with a range that lets DuckDB skip row groups."""
    within = f"series_id between {min(series_ids)} and {max(series_ids)}"
    return f"{within} and series_id in (select unnest('{json_list(series_ids)}'::json::integer[]))"
