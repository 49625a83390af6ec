"""Reads the published warehouse, for our own questions and for users' SQL."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from pipeline.errors import EpochalError, UsageError
from pipeline.store.connection import Connection, attached, literal
from pipeline.store.migrations import format_version
from pipeline.store.models.names import prefer_our_tables, prefer_users_tables
from pipeline.store.user_sql import calls_only_readers, one_reading_query

Record = dict[str, Any]
Relation = duckdb.DuckDBPyRelation
Parameters = Sequence[object] | Mapping[str, object]


class Result(NamedTuple):
    columns: list[str]
    records: list[Record]

    def grouped(self, column: str) -> dict[str, list[Record]]:
        groups: dict[str, list[Record]] = {}
        for record in self.records:
            groups.setdefault(record[column], []).append(record)
        return groups


@contextmanager
def published(path: str, *, is_brief: bool = False) -> Iterator[Connection]:
    """One snapshot of the newest data. DuckDB's errors leave as one sentence.

    `is_brief` opens it more quickly, for a caller that changes no setting.
    """
    if os.path.isdir(path):
        raise UsageError(f"{path} is a directory; give --warehouse the path of the .duckdb file.")
    with attached(path, read_only=True, is_brief=is_brief) as connection:
        try:
            if not format_version(connection, path):
                raise EpochalError(
                    f"{path} holds no Epochal warehouse; check --warehouse, or ingest into it."
                )
            prefer_our_tables(connection)
            yield connection
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            cause = " ".join(re.split(r"\n+LINE \d+:", str(error))[0].split())
            raise EpochalError(f"Cannot query {path}: {cause}") from None


def settle_findings(connection: Connection) -> None:
    """Works out the view `findings` once, for a connection that is about to read it several times."""
    connection.execute(
        "create temp table settled_findings as from findings;"
        "create or replace temp view findings as from settled_findings"
    )


def fetch(connection: Connection, sql: str, **parameters: object) -> Result:
    cursor = connection.execute(sql, parameters)
    columns = [column[0] for column in cursor.description]
    return Result(columns, [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()])


def read_only_query(
    connection: Connection, sql: str, saved_to: Path | None = None, parameters: Parameters | None = None
) -> Relation:
    """A user's query, or the whole of a table that is just named. Its result may be written to `saved_to`."""
    if re.fullmatch(r"\s*\w+(\.\w+)?\s*", sql):
        sql = f"from {sql}"
    query = one_reading_query(connection, sql, "use --output to save its result")
    prefer_users_tables(connection)
    if not calls_only_readers(connection, query):
        # DuckDB cannot forbid writing alone, so such a query reads no files either.
        connection.execute(f"set allowed_paths = [{literal(str(saved_to)) if saved_to else ''}]")
        connection.execute("set enable_external_access = false")
    # Table functions such as enable_logging() would write files through a setting.
    connection.execute("set lock_configuration = true")
    return connection.sql(query, params=parameters)
