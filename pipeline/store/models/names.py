"""Where Epochal's tables are, given that a table or view of the user's may already have a public name."""

import re
from collections.abc import Iterable

from pipeline.store.connection import Connection, rows
from pipeline.store.migrations import read_meta

BUILT_IN, CUSTOM = "models", "custom_models"
"""The entries of `ingested.meta` that tell our tables from those that users made."""
_ASIDE = "epochal_"


def existing_relations(connection: Connection) -> dict[str, str]:
    """Name to `table` or `view`."""
    query = """
        select lower(table_schema || '.' || table_name), if(table_type = 'VIEW', 'view', 'table')
        from information_schema.tables where table_catalog = current_database()
    """
    return dict(rows(connection, query))


def owned(connection: Connection, *entries: str) -> set[str]:
    meta = read_meta(connection)
    return {name for entry in entries for name in meta.get(entry, "").split()}


def taken(connection: Connection, wanted: Iterable[str]) -> set[str]:
    """Those of these names that the user has given to a table or view."""
    return set(wanted) & existing_relations(connection).keys() - owned(connection, BUILT_IN, CUSTOM)


def usual(name: str) -> str:
    """The name that a table of ours has unless it is displaced."""
    return name.removeprefix(_ASIDE)


def displaced(connection: Connection) -> dict[str, str]:
    """Each public name that was found taken, with the name that our table has instead."""
    ours = sorted(owned(connection, BUILT_IN, CUSTOM))
    return {usual(name): name for name in ours if name.startswith(_ASIDE)}


def can_move_back(connection: Connection) -> bool:
    """Whether the user has since given up one of those names."""
    names = displaced(connection).keys()
    return bool(names and names - existing_relations(connection).keys())


def moved_aside(text: str, names: Iterable[str]) -> str:
    """A name or a query, with these tables in the schemas that they move to. Aliases need no change."""
    for name in names:
        schema, table = name.split(".")
        text = re.sub(rf'(?i)\b(?={schema}"?\s*\.\s*"?{table}\b)', _ASIDE, text)
    return text


def displacement_warnings(connection: Connection) -> list[str]:
    return [
        f"The warehouse has a table or view {name.removeprefix('main.')} that Epochal did not make. It is "
        f"kept, and Epochal's own can be read as {ours}. Rename yours to give Epochal the name."
        for name, ours in displaced(connection).items()
    ]


def prefer_our_tables(connection: Connection) -> None:
    """Has this connection alone find our tables under their usual names, as commands and pages expect."""
    for name, ours in displaced(connection).items():
        if name.startswith("main."):
            connection.execute(f"create temporary view {name.removeprefix('main.')} as from {ours}")


def prefer_users_tables(connection: Connection) -> None:
    """Undoes `prefer_our_tables`, so that a user's query means what it does in any other client."""
    for name in displaced(connection):
        if name.startswith("main."):
            connection.execute(f"drop view if exists temp.{name}")
