"""Creates the SQL models in a warehouse, and keeps their rows up to date."""

from collections.abc import Collection

from pipeline.errors import EpochalError
from pipeline.store.connection import Connection, literal, rows, transaction
from pipeline.store.migrations import read_meta, write_meta
from pipeline.store.models import SCHEMAS, Model, Table, load_models, load_stage_tables, without_comments
from pipeline.store.scoping import run_filter, scoped

_OWNED = "models"
"""The entry of `ingested.meta` that tells our tables from those that users made."""


def build_models(
    connection: Connection, run_ids: Collection[str] | None, only: Collection[str] | None = None
) -> None:
    """Creates the models anew if `run_ids` is None; else updates them for those runs, gone ones included.

    `only` names the models to build, with their schemas.
    """
    models = [model for model in load_models() if only is None or model.name in only]
    if run_ids is None:
        with transaction(connection):
            _recreate(connection, models, is_whole=only is None)
        return
    condition = run_filter(run_ids)
    for model in models:
        if model.kind != "view":
            _replace_rows(connection, model, condition if model.kind == "per-run table" else None)


def _replace_rows(connection: Connection, model: Model, condition: str | None) -> None:
    connection.execute(f"delete from {model.name} where {condition or 'true'}")
    connection.execute(f"insert into {model.name} {scoped(model.sql, condition)}")


def _recreate(connection: Connection, models: list[Model], *, is_whole: bool) -> None:
    names = {model.name for model in models}
    owned = set(read_meta(connection).get(_OWNED, "").split())
    existing = _existing_relations(connection)
    if taken := sorted(names & existing.keys() - owned):
        raise EpochalError(
            f"The warehouse has a table or view {taken[0]} that Epochal did not make, and Epochal needs "
            "that name; rename it and refresh again."
        )
    dropped = owned if is_whole else owned & names
    for name in dropped & existing.keys():
        connection.execute(f"drop {existing[name]} {name}")
    for schema in SCHEMAS.values():
        connection.execute(f"create schema if not exists {schema}")
    for model in models:
        relation = "view" if model.kind == "view" else "table"
        connection.execute(f"create {relation} {model.name} as {without_comments(model.sql)}")
        _describe(connection, model, relation)
    if is_whole:
        for table in load_stage_tables():
            _describe(connection, table, "table")
    write_meta(connection, _OWNED, " ".join(sorted(owned - dropped | names)))


def _existing_relations(connection: Connection) -> dict[str, str]:
    """Name to `table` or `view`."""
    query = """
        select lower(schema_name || '.' || table_name), 'table' from duckdb_tables()
        where database_name = current_database()
        union all
        select lower(schema_name || '.' || view_name), 'view' from duckdb_views()
        where database_name = current_database()
    """
    return dict(rows(connection, query))


def _describe(connection: Connection, table: Table, relation: str) -> None:
    comments = [f"comment on {relation} {table.name} is {literal(table.description)}"]
    comments += [f"comment on column {table.name}.{c} is {literal(doc)}" for c, doc in table.columns.items()]
    connection.execute(";".join(comments))
