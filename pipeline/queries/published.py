"""Reads the published warehouse, for our own questions and for users' SQL."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from pipeline.errors import EpochalError, UsageError
from pipeline.store.connection import Connection, attached, literal, rows
from pipeline.store.migrations import format_version

Record = dict[str, Any]
Relation = duckdb.DuckDBPyRelation
# DuckDB's table functions that are known only to read. Any other, such as one that runs SQL given as
# text or one that a later DuckDB adds, could write a file.
_READER = re.compile(
    r"(read|parquet|duckdb|pragma|pg|icu)_\w+|glob|sniff_csv|json_each|json_tree|range|generate_series"
    r"|unnest|repeat|repeat_row|summary|histogram|histogram_values"
)


class Result(NamedTuple):
    columns: list[str]
    records: list[Record]

    def grouped(self, column: str) -> dict[str, list[Record]]:
        groups: dict[str, list[Record]] = {}
        for record in self.records:
            groups.setdefault(record[column], []).append(record)
        return groups


@contextmanager
def published(path: str) -> Iterator[Connection]:
    """One snapshot of the newest data. DuckDB's errors leave as one sentence."""
    if os.path.isdir(path):
        raise UsageError(f"{path} is a directory; give --warehouse the path of the .duckdb file.")
    with attached(path, read_only=True) as connection:
        try:
            if not format_version(connection, path):
                raise EpochalError(
                    f"{path} holds no Epochal warehouse; check --warehouse, or ingest into it."
                )
            yield connection
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            cause = " ".join(re.split(r"\n+LINE \d+:", str(error))[0].split())
            raise EpochalError(f"Cannot query {path}: {cause}") from None


def fetch(connection: Connection, sql: str, **parameters: object) -> Result:
    cursor = connection.execute(sql, parameters)
    columns = [column[0] for column in cursor.description]
    return Result(columns, [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()])


def read_only_query(connection: Connection, sql: str, saved_to: Path | None = None) -> Relation:
    """A user's query, or the whole of a table that is just named. Its result may be written to `saved_to`."""
    if re.fullmatch(r"\s*\w+(\.\w+)?\s*", sql):
        sql = f"from {sql}"
    statements = connection.extract_statements(sql)
    if len(statements) != 1:
        raise UsageError(f"Give one query, not {len(statements)}.")
    query = statements[0].query
    if not _only_reads(connection, query):
        raise UsageError("Only a query that reads is allowed; use --output to save its result.")
    if not _calls_only_readers(connection, query):
        # DuckDB cannot forbid writing alone, so such a query reads no files either.
        connection.execute(f"set allowed_paths = [{literal(str(saved_to)) if saved_to else ''}]")
        connection.execute("set enable_external_access = false")
    # Table functions such as enable_logging() would write files through a setting.
    connection.execute("set lock_configuration = true")
    return connection.sql(query)


def _only_reads(connection: Connection, query: str) -> bool:
    """A read-only attachment protects the tables, but not files, which even a SELECT can COPY to."""
    (statement,) = connection.extract_statements(re.sub(r"(?i)^\s*explain(\s+analy[sz]e)?\b", "", query))
    encoded = query.encode().lower()
    keywords = (start for start, kind in duckdb.tokenize(query) if kind == duckdb.token_type.keyword)
    # A PIVOT is several statements to DuckDB.
    return statement.type.name in ("SELECT", "MULTI") and not any(
        encoded.startswith(b"copy", start) for start in keywords
    )


def _calls_only_readers(connection: Connection, query: str) -> bool:
    """Whether nothing that stands before a bracket could name one of DuckDB's other table functions."""
    encoded, called = query.encode(), set[str]()
    tokens = [token for token in duckdb.tokenize(query) if token[1] != duckdb.token_type.comment]
    for (start, kind), (end, _) in pairwise(tokens):
        if encoded.startswith(b"(", end):
            name = encoded[start:end].decode().lower()
            # Escapes can spell any name.
            if kind == duckdb.token_type.string_const or "\\" in name:
                return False
            called.update(re.findall(r"\w+", name))
    if not called:
        return True
    found = "select function_name from duckdb_functions() where internal and function_type like 'table%'"
    return all(_READER.fullmatch(name) for (name,) in rows(connection, found) if name in called)
