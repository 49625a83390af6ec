"""Builds a team's own models into the schema `custom`. A fault costs only the models that depend on it."""

import re
from collections.abc import Sequence

import duckdb
import msgspec

from pipeline.errors import EpochalError, UsageError
from pipeline.markup import counted, value_text
from pipeline.state.tally import CustomOutcome
from pipeline.store.connection import Connection, identifier, literal, rows, scalar, transaction
from pipeline.store.migrations import read_meta, write_meta
from pipeline.store.models import names
from pipeline.store.models.building import make_room
from pipeline.store.models.checks import SAMPLE_SIZE
from pipeline.store.models.custom_files import CustomQuery, load_custom
from pipeline.store.models.custom_record import DIGEST, OUTCOMES, custom_digest
from pipeline.store.models.files import load_models
from pipeline.store.user_sql import calls_only_readers, one_reading_query

_RESULT = "temp.main.epochal_result"


def build_custom(connection: Connection, paths: Sequence[str]) -> None:
    """Builds them all anew. One that fails leaves no table, since its old rows would pass for current."""
    if not paths and not read_meta(connection).get(DIGEST):
        return
    write_meta(connection, DIGEST, custom_digest(paths))
    queries = load_custom(paths)
    models = {query.name for query in queries if query.is_named and not query.is_check}
    taken = names.taken(connection, models)
    ours = {name: names.moved_aside(name, taken) for name in models}
    make_room(connection, names.owned(connection, names.CUSTOM), set(ours.values()))
    known = {model.name: model.columns for model in load_models()}
    built: set[str] = set()
    unsound: set[str] = set()
    outcomes = []
    for query in queries:
        outcome = CustomOutcome(query.name, str(query.file))
        # A check still runs on a model that another check has faulted.
        lacking = [
            n for n in query.depends_on if n in models - built or (n in unsound and not query.is_check)
        ]
        try:
            if query.fault or lacking:
                state = "failed a check" if lacking and lacking[0] in built else "was not built"
                raise UsageError(query.fault or f"it reads {lacking[0]}, which {state}")
            _run(connection, query, names.moved_aside(query.sql, taken))
            if query.is_check:
                _note_bad_rows(connection, outcome)
            else:
                known[query.name] = query.columns(known)
                _keep(connection, ours[query.name], query.description, known[query.name])
                built.add(query.name)
        except (UsageError, duckdb.DatabaseError) as error:
            outcome.problem = _problem(query, error)
        if outcome.problem and query.guards:
            unsound.add(query.guards)
        outcomes.append(outcome)
    write_meta(connection, names.CUSTOM, " ".join(sorted(ours[name] for name in built)))
    write_meta(connection, OUTCOMES, msgspec.json.encode(outcomes).decode())


def _run(connection: Connection, query: CustomQuery, sql: str) -> None:
    """Leaves the rows in a temporary table, which is all that a read-only transaction can write."""
    if not calls_only_readers(connection, one_reading_query(connection, sql, "make it one SELECT")):
        raise UsageError("it calls a table function that might write; use those that only read")
    connection.execute(f"set file_search_path = {literal(str(query.file.parent))}")
    with transaction(connection, read_only=True):
        connection.execute(f"create or replace temporary table {_RESULT} as {sql}")


def _keep(connection: Connection, name: str, description: str, columns: dict[str, str]) -> None:
    with transaction(connection):
        connection.execute(f"create table {name} as from {_RESULT}")
        connection.execute(f"comment on table {name} is {literal(description)}")
        for column, *_ in rows(connection, f"describe {name}"):
            if text := columns.get(column.lower()):
                connection.execute(f"comment on column {name}.{identifier(column)} is {literal(text)}")


def _note_bad_rows(connection: Connection, outcome: CustomOutcome) -> None:
    outcome.n_bad_rows = scalar(connection, f"select count(*) from {_RESULT}")
    result = connection.execute(f"select columns(*)::varchar from {_RESULT} order by all limit {SAMPLE_SIZE}")
    columns = [column[0] for column in result.description]
    outcome.sample = [dict(zip(columns, map(value_text, row), strict=True)) for row in result.fetchall()]
    if outcome.n_bad_rows:
        first = ", ".join(f"{column} = {value}" for column, value in outcome.sample[0].items())
        found = counted(outcome.n_bad_rows, "bad row")
        outcome.problem = f"{outcome.file}: this check found {found}, such as {first}."


def _problem(query: CustomQuery, error: Exception) -> str:
    if isinstance(error, duckdb.InterruptException):
        raise KeyboardInterrupt from None
    cause, _, excerpt = str(error).partition("\nLINE ")
    place = f"{query.file}{':' + line[0] if (line := re.match('[0-9]+', excerpt)) else ''}"
    result = "this check was not run" if query.is_check else f"{query.name} was not built"
    problem = f"{place}: {result}: {' '.join(cause.split()).rstrip('.')}."
    if isinstance(error, (duckdb.FatalException, duckdb.InternalException)):
        raise EpochalError(f"{problem} DuckDB cannot go on after that, so nothing was published.") from None
    return problem
