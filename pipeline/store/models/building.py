"""Creates the SQL models in a warehouse, and keeps their rows up to date."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import TypeVar

from pipeline.errors import EpochalError
from pipeline.store.connection import Connection, literal, scalar, transaction
from pipeline.store.migrations import write_meta
from pipeline.store.models import files, names
from pipeline.store.models.files import Model, Queries, Query, Table
from pipeline.store.models.scheduling import in_dependency_order

AnyQuery = TypeVar("AnyQuery", bound=Query)


def build_models(
    connection: Connection, run_ids: Collection[str] | None, only: Collection[str] | None = None
) -> None:
    """Creates the models anew if `run_ids` is None; else updates them for those runs, gone ones included.

    `only` names the models to build, with their schemas.
    """
    queries = _queries_for(connection) if run_ids is None else files.built_queries(connection)
    models = [model for model in queries[0] if only is None or names.usual(model.name) in only]
    if run_ids is None:
        _recreate(connection, models, is_whole=only is None)
        files.store_queries(connection, queries)
    else:
        in_dependency_order(connection, models, _Updater(models, files.run_filter(run_ids)).update)


def _queries_for(connection: Connection) -> Queries:
    """The models and checks, changed to leave alone the public names that the user has taken."""
    models, checks = files.load_queries()
    taken = names.taken(connection, (model.name for model in models if model.name.startswith("main.")))

    def moved(query: AnyQuery) -> AnyQuery:
        move = partial(names.moved_aside, names=taken)
        inputs, pieces = tuple(map(move, query.depends_on)), tuple(map(move, query.pieces))
        return replace(query, name=move(query.name), depends_on=inputs, sql=move(query.sql), pieces=pieces)

    return list(map(moved, models)), list(map(moved, checks))


class _Updater:
    """Replaces some runs' rows. A table of all runs stays as it is if the tables that it reads do."""

    def __init__(self, models: list[Model], condition: str | None) -> None:
        self._condition = condition
        tables = {model.name for model in models if model.kind != "view"}
        spared = (model for model in models if model.kind == "table" and tables.issuperset(model.depends_on))
        self._watched = {name for model in spared for name in model.depends_on}
        self._unchanged: set[str] = set()

    def update(self, connection: Connection, model: Model) -> None:
        if model.kind == "view":
            return
        if model.kind == "table" and self._unchanged.issuperset(model.depends_on):
            self._unchanged.add(model.name)
            return
        condition = self._condition if model.kind == "per-run table" else None
        own_rows = f"{model.name} as own where {condition or 'true'}"
        summary = f"select sum(hash(own::varchar)) from {own_rows}" if model.name in self._watched else None
        with transaction(connection):
            before = summary and scalar(connection, summary)
            connection.execute(f"delete from {own_rows}")
            if _may_have_rows(connection, model, condition):
                connection.execute(f"insert into {model.name} {model.scoped(condition)}")
            if summary and scalar(connection, summary) == before:
                self._unchanged.add(model.name)


def _may_have_rows(connection: Connection, model: Model, condition: str | None = None) -> bool:
    if not model.empty_without:
        return True
    query = f"select count(*) from (from {model.empty_without}) where {condition or 'true'}"
    return bool(scalar(connection, query))


def _recreate(connection: Connection, models: list[Model], *, is_whole: bool) -> None:
    wanted = {model.name for model in models}
    owned = names.owned(connection, names.BUILT_IN)
    dropped = owned if is_whole else {name for name in owned if names.usual(name) in map(names.usual, wanted)}
    with transaction(connection):
        make_room(connection, dropped, wanted)
        write_meta(connection, names.BUILT_IN, " ".join(sorted(owned - dropped | wanted)))
    in_dependency_order(connection, [*models, *(files.load_stage_tables() if is_whole else ())], _create)


def make_room(connection: Connection, dropped: set[str], wanted: set[str]) -> None:
    """Drops these tables of ours, and makes the schemas of those that are wanted."""
    if taken := sorted(names.taken(connection, wanted)):
        raise EpochalError(
            f"The warehouse has a table or view {taken[0]} that Epochal did not make, in a schema that is "
            "Epochal's own; move it and refresh again."
        )
    existing = names.existing_relations(connection)
    for name in dropped & existing.keys():
        connection.execute(f"drop {existing[name]} {name}")
    for schema in {name.partition(".")[0] for name in wanted}:
        connection.execute(f"create schema if not exists {schema}")


def _create(connection: Connection, table: Table) -> None:
    """A stored table exists already, and only gets its comment."""
    relation = "view" if isinstance(table, Model) and table.kind == "view" else "table"
    comments = [f"comment on {relation} {table.name} is {literal(table.description)}"]
    # Each comment rewrites the table's entry, so internal columns are described in their files alone.
    if names.usual(table.name).startswith("main."):
        comments += [f"comment on column {table.name}.{c} is {literal(d)}" for c, d in table.columns.items()]
    with transaction(connection):
        if isinstance(table, Model):
            query = table.sql if _may_have_rows(connection, table) else f"({table.sql}\n) with no data"
            connection.execute(f"create {relation} {table.name} as {query}")
        connection.execute(";".join(comments))
