"""Brings a warehouse's stored tables to this release's format version."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from pipeline.errors import EpochalError
from pipeline.filesystem import SQL_DIR
from pipeline.store.connection import Connection, attached, literal, rows

WRITING_SETTINGS = {
    "memory_limit": "768MB",
    # It would store all points that a model reads twice, before the joins that discard most of them.
    "disabled_optimizers": "common_subplan",
    # Trying it on every column of numbers slows loading by 7%, and saves next to no room.
    "disabled_compression_methods": "alprd",
}


def migration_files() -> list[Path]:
    """File `n` takes format version `n - 1` to `n`. A released one never changes."""
    return sorted((SQL_DIR / "migrations").glob("*.sql"))


def read_meta(connection: Connection) -> dict[str, str]:
    """The rows of `ingested.meta` by name. Empty for a file that holds no warehouse yet."""
    try:
        return dict(rows(connection, "select name, value from ingested.meta"))
    except duckdb.CatalogException:
        return {}


def write_meta(connection: Connection, name: str, value: str) -> None:
    # Any write has the whole table compressed again, and one of its values is large.
    if rows(connection, "select value from ingested.meta where name = ?", [name]) != [(value,)]:
        connection.execute("delete from ingested.meta where name = ?", [name])
        connection.execute("insert into ingested.meta values (?, ?)", [name, value])


def format_version(connection: Connection, path: str) -> int:
    """0 for a file that holds no warehouse. Refuses one that a later release wrote."""
    found, supported = int(read_meta(connection).get("format_version", 0)), len(migration_files())
    if found > supported:
        raise EpochalError(
            f"{path} has format version {found}, and this Epochal reads up to {supported}; upgrade Epochal."
        )
    return found


def migrate(connection: Connection, path: str) -> None:
    current = format_version(connection, path)
    for version, file in enumerate(migration_files()[current:], current + 1):
        connection.execute(file.read_text(encoding="utf-8"))
        write_meta(connection, "format_version", str(version))


@contextmanager
def writable(
    file: str | Path, spill_directory: str | Path, name: str, undo: str = ""
) -> Iterator[Connection]:
    """Opens a file, or ":memory:", for writing and migrates it. Errors call the warehouse `name`.

    The connection is `borrowed`, which takes the `undo`.
    """
    settings = WRITING_SETTINGS | {"temp_directory": str(spill_directory)}
    undo += "".join(f"reset {setting};" for setting in settings)
    with attached(file, read_only=False, is_draft=True, is_brief=True, undo=undo) as connection:
        connection.execute("".join(f"set {setting} = {literal(v)};" for setting, v in settings.items()))
        migrate(connection, name)
        yield connection
