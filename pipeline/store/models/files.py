"""Reads the models, checks and stored tables in `sql/`, with what their comments say about them."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from graphlib import TopologicalSorter
from typing import Literal, cast

import msgspec

from pipeline.filesystem import PACKAGE_DIR, SQL_DIR
from pipeline.state.digests import models_code_digest
from pipeline.store.connection import Connection, in_memory, literal
from pipeline.store.migrations import migration_files, read_meta, write_meta
from pipeline.store.models.syntax import Columns, ParsedQuery, comment_on, split, statements

Kind = Literal["view", "table", "per-run table"]
SCHEMAS = {"staging": "staged", "intermediate": "derived", "marts": "main", "rankings": "derived"}
"""By layer, lowest first. A warehouse cannot have a schema's name, and users may want `staging.duckdb`."""
_PARSED = "parsed_queries"
MAX_LISTED_RUNS = 500
"""Past this many, planning with the list of ids takes longer than going through every run."""
_FIELDS = ("grain: ", "kind: ", "guards: ", "empty without: ")


@dataclass(frozen=True)
class Table:
    name: str
    """With its schema."""
    description: str
    columns: Columns

    @property
    def table(self) -> str:
        return self.name.partition(".")[2]


@dataclass(frozen=True)
class Query(Table):
    depends_on: tuple[str, ...]
    sql: str
    pieces: tuple[str, ...]
    """`sql`, cut where a filter on runs goes. Only a per-run query is cut."""

    def scoped(self, condition: str | None) -> str:
        """A per-run query as if every table with a `run_id` held only the rows that meet the condition.

        Points have no `run_id`. DuckDB skips the others' by the range of the series that they are joined to.
        """
        return self.sql if condition is None else condition.join(self.pieces)


@dataclass(frozen=True)
class Model(Query):
    layer: str
    kind: Kind
    """A run's rows in a `per-run table` depend on that run alone, so they can be replaced alone."""
    empty_without: str = ""
    """A stored table, with or without a `where`. While it has no rows for the runs that are being built,
    neither has the model, so its query need not be planned."""


@dataclass(frozen=True)
class Check(Query):
    """A query for rows that should not exist. Its name has no schema."""

    guards: str


Queries = tuple[list[Model], list[Check]]


def run_filter(run_ids: Collection[str] | None) -> str | None:
    """The condition that picks these runs' rows; None where all rows should be taken."""
    if run_ids is None or len(run_ids) > MAX_LISTED_RUNS:
        return None
    return f"run_id in ({', '.join(map(literal, sorted(run_ids))) or 'null'})"


@cache
def load_stage_tables() -> list[Table]:
    """The tables that ingestion fills and the models start from."""
    tables: dict[str, Table] = {}
    text = "".join(file.read_text(encoding="utf-8") for file in migration_files())
    for statement in statements(text):
        match [token.text for token in statement]:
            case ["create", "table", schema, ".", table, "(", *_]:
                columns = {c[0].text: comment_on(c) for c in split(statement[6:-1], ",", 1)}
                tables[table] = Table(f"{schema}.{table}", statement[0].above[-1], columns)
            case ["alter", "table", _, ".", table, "add", "column", column, *_]:
                tables[table].columns[column] = comment_on(statement[1:])
            case ["alter", "table", schema, ".", table, "rename", "to", name]:
                tables[name] = replace(tables.pop(table), name=f"{schema}.{name}")
    return list(tables.values())


@cache
def load_queries() -> Queries:
    """The models, each after those that it reads, and the checks. They are cached, as bytecode is."""
    kept = PACKAGE_DIR / "__pycache__" / "queries.json"
    with suppress(OSError, KeyError, msgspec.DecodeError):
        return msgspec.json.decode(kept.read_bytes(), type=dict[str, Queries])[models_code_digest()]
    queries = _parse_queries()
    with suppress(OSError):
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(msgspec.json.encode({models_code_digest(): queries}))
    return queries


def _parse_queries() -> Queries:
    """A file with no header is a view."""
    with in_memory() as connection:
        files = {
            f"{schema}.{path.stem}": (folder, ParsedQuery(connection, path.read_text("utf-8"), str(path)))
            for folder, schema in {**SCHEMAS, "checks": ""}.items()
            for path in sorted((SQL_DIR / folder).rglob("*.sql"))
        }
    known = {table.name: table.columns for table in load_stage_tables()}
    models, checks = [], []
    order = TopologicalSorter({name: parsed.depends_on for name, (_, parsed) in files.items()})
    for name in filter(files.__contains__, order.static_order()):
        folder, parsed = files[name]
        fields = dict(line.split(": ", 1) for line in parsed.header if line.startswith(_FIELDS))
        purpose = [line for line in parsed.header if not line.startswith(_FIELDS)]
        purpose += [f"One row per {fields['grain']}."] if "grain" in fields else []
        known[name], kind = parsed.columns(known), fields.get("kind", "view")
        by_run = [t for t in parsed.depends_on if kind.startswith("per-run") and "run_id" in known.get(t, ())]
        (sql,), pieces = parsed.cut_at_filters([]), parsed.cut_at_filters(by_run)
        query = (name.lstrip("."), " ".join(purpose), known[name], parsed.depends_on, sql, pieces)
        if folder == "checks":
            checks.append(Check(*query, fields["guards"]))
        else:
            models.append(Model(*query, folder, cast(Kind, kind), fields.get("empty without", "")))
    return models, sorted(checks, key=lambda check: check.name)


def load_models() -> list[Model]:
    return load_queries()[0]


def load_checks() -> list[Check]:
    return load_queries()[1]


def store_queries(connection: Connection, queries: Queries) -> None:
    """They are packed, since every look at `ingested.meta` passes over them."""
    write_meta(connection, _PARSED, b64encode(zlib.compress(msgspec.json.encode(queries), 3)).decode())


def built_queries(connection: Connection) -> Queries:
    """As `load_queries` gave them when the warehouse's models were created; this saves parsing them again."""
    return msgspec.json.decode(zlib.decompress(b64decode(read_meta(connection)[_PARSED])), type=Queries)
