"""Tells whether a user's SQL only reads. `epochal sql`, `pipeline.query` and a team's models all ask."""

import re
from itertools import pairwise

import duckdb

from pipeline.errors import UsageError
from pipeline.regexes import Regex
from pipeline.store.connection import Connection, rows

# DuckDB's table functions that are known only to read. Any other, such as one that runs SQL given as
# text or one that a later DuckDB adds, could write a file.
_READER = Regex(
    r"(read|parquet|duckdb|pragma|pg|icu)_\w+|glob|sniff_csv|json_each|json_tree|range|generate_series"
    r"|unnest|repeat|repeat_row|summary|histogram|histogram_values"
)


def one_reading_query(connection: Connection, sql: str, remedy: str) -> str:
    """Refuses all else. The query may still write through a function; see `calls_only_readers`."""
    statements = connection.extract_statements(sql)
    if len(statements) != 1:
        raise UsageError(f"Give one query, not {len(statements)}.")
    if not _only_reads(connection, statements[0].query):
        raise UsageError(f"Only a query that reads is allowed; {remedy}.")
    return statements[0].query


def _only_reads(connection: Connection, query: str) -> bool:
    """A read-only attachment protects the tables, but not files, which even a SELECT can COPY to."""
    (statement,) = connection.extract_statements(re.sub(r"(?i)^\s*explain(\s+analy[sz]e)?\b", "", query))
    encoded = query.encode().lower()
    keywords = (start for start, kind in duckdb.tokenize(query) if kind == duckdb.token_type.keyword)
    # A PIVOT is several statements to DuckDB.
    return statement.type.name in ("SELECT", "MULTI") and not any(
        encoded.startswith(b"copy", start) for start in keywords
    )


def calls_only_readers(connection: Connection, query: str) -> bool:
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
