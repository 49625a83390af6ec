"""Opens DuckDB files in the one way that keeps them portable and never goes to the network."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import duckdb

from pipeline.errors import EpochalError, PassingError

Connection = duckdb.DuckDBPyConnection
CATALOG = "warehouse"
STORAGE = "storage_version 'v1.4.0'"
_spares: defaultdict[int, list[Future[Connection]]] = defaultdict(list)
"""By process, since a forked one has none of their threads."""


def literal(text: str) -> str:
    """The text as a quoted SQL string, for the statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def rows(connection: Connection, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    return connection.execute(sql, parameters).fetchall()


def scalar(connection: Connection, sql: str, parameters: Sequence[Any] = ()) -> Any:
    found = rows(connection, sql, parameters)
    return found[0][0] if found else None


@contextmanager
def transaction(connection: Connection, *, read_only: bool = False) -> Iterator[None]:
    """Many small statements are much quicker with one commit between them."""
    connection.execute("begin transaction read only" if read_only else "begin transaction")
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def in_memory() -> Connection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    )
    connection.execute("set global timezone = 'UTC'; set enable_progress_bar = false")
    return connection


def _spare_or_new() -> Connection:
    try:
        return _spares[os.getpid()].pop().result()
    except IndexError:
        return in_memory()


@contextmanager
def borrowed(undo: str = "") -> Iterator[Connection]:
    """As `in_memory`, but the instance is used again, since starting one takes longer than most uses.

    `undo` is SQL that takes back the caller's changes to it. If that fails, the instance is closed instead.
    """
    spare, instance = Future[Connection](), _spare_or_new()
    try:
        with instance.cursor() as connection:
            yield connection.execute("set enable_progress_bar = false")
    finally:
        try:
            spare.set_result(instance.execute(f"detach database if exists {CATALOG}; {undo}"))
            _spares[os.getpid()].append(spare)
        except duckdb.Error:
            instance.close()


def start_ahead() -> None:
    """Has another thread start the instance that is needed next, while the caller goes on."""
    if not (spares := _spares[os.getpid()]):
        thread = ThreadPoolExecutor(1)
        spares.append(thread.submit(in_memory))
        thread.shutdown(wait=False)


@contextmanager
def attached(
    path: str | os.PathLike[str],
    *,
    read_only: bool,
    is_draft: bool = False,
    is_brief: bool = False,
    undo: str = "",
) -> Iterator[Connection]:
    """Opens the file by ATTACH, which sees a newly published file even while others hold the old one.

    With `is_brief` the connection is `borrowed`, which takes the `undo`.
    """
    path = os.fspath(path)
    if read_only and not os.path.exists(path):
        raise EpochalError(
            f"There is no warehouse at {path}; run `epochal ingest ROOT`, or pass --warehouse."
        )
    # A file keeps the storage version that it was made with, and refuses to open as an older one.
    options = "read_only" if read_only else "read_write" if os.path.exists(path) else STORAGE
    # A draft that is cut short is thrown away, so its commits need not wait for the disk.
    options += ", recovery_mode 'no_wal_writes'" * is_draft
    with borrowed(undo) if is_brief else _spare_or_new() as connection:
        try:
            connection.execute(f"attach {literal(path)} as {CATALOG} (type duckdb, {options}); use {CATALOG}")
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            if "lock" in cause.lower().replace("block", ""):
                raise PassingError(
                    f"{path} is open for writing in another program; close it there, or open it read-only "
                    f"({cause})"
                ) from None
            raise EpochalError(
                f"Cannot open the warehouse {path}; restore a backup, or move it aside and ingest "
                f"again ({cause})"
            ) from None
        yield connection
