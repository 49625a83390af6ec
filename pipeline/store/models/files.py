"""Reads the models, checks and stored tables in `sql/`, with what their comments say about them.

Patterns stand in for a SQL parser, which would cost more to import than a small refresh takes.
They rely on the layout that the linter enforces, and a test holds them to a real parser.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Literal, cast

from pipeline.filesystem import SQL_DIR
from pipeline.store.migrations import migration_files

Kind = Literal["view", "table", "per-run table"]
SCHEMAS = {"staging": "staged", "intermediate": "derived", "marts": "main"}
"""By folder. A warehouse cannot have a schema's name, and users may well want `staging.duckdb`."""

TABLE_REFERENCE = re.compile(r"\b(?:from|join) (?P<name>(?:ingested|staged|derived|main)\.\w+)(?P<as> as\b)?")
_HEADER = re.compile(r"(?:--.*\n)+")
_FIELD = re.compile(r"^-- (grain|kind|guards): (.*)\n", re.MULTILINE)
_COMMENT = re.compile(r"(?:^| )-- .*", re.MULTILINE)
_OUTPUT_COLUMN = re.compile(
    r"^(?P<above>(?:    -- .*\n)*)(?:    [\w(].*(?<!,)\n(?:     .*\n)+)?"
    r"    (?:(?P<table>\w+)\.|\S.* as )?(?P<name>\w+),(?P<beside> -- .*)?$",
    re.MULTILINE,
)
_STORED_TABLE = re.compile(r"^-- (.*)\ncreate table (\S+) \(\n((?:    .*\n)+)", re.MULTILINE)
_ADDED = r"add column (\w+) .* -- (.*)"
_STORED_COLUMN = re.compile(r"^    (\w+) .* -- (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Table:
    name: str
    """With its schema."""
    description: str
    columns: dict[str, str]
    """Name to description, in order."""

    @property
    def table(self) -> str:
        return self.name.partition(".")[2]


@dataclass(frozen=True)
class Model(Table):
    layer: str
    kind: Kind
    """A run's rows in a `per-run table` depend on that run alone, so they can be replaced alone."""
    depends_on: tuple[str, ...]
    sql: str


@dataclass(frozen=True)
class Check:
    """A query for rows that should not exist."""

    name: str
    description: str
    guards: str
    is_per_run: bool
    depends_on: tuple[str, ...]
    sql: str


@cache
def load_stage_tables() -> list[Table]:
    """The tables that ingestion fills and the models start from."""
    text = "".join(file.read_text(encoding="utf-8") for file in migration_files())
    return [
        Table(name, description, dict(_STORED_COLUMN.findall(body) + re.findall(f"{name} {_ADDED}", text)))
        for description, name, body in _STORED_TABLE.findall(text)
    ]


@cache
def load_models() -> list[Model]:
    """Each comes after those that it reads."""
    found = (
        _read_model(file, layer) for layer in SCHEMAS for file in sorted((SQL_DIR / layer).rglob("*.sql"))
    )
    models = {model.name: model for model in found}
    documented = {table.name: table.columns for table in load_stage_tables()}
    ordered = []
    for name in TopologicalSorter({m.name: m.depends_on for m in models.values()}).static_order():
        if name in models:
            documented[name] = _output_columns(models[name], documented)
            ordered.append(replace(models[name], columns=documented[name]))
    return ordered


@cache
def load_checks() -> list[Check]:
    checks = []
    for file in sorted((SQL_DIR / "checks").glob("*.sql")):
        purpose, fields, sql = _read(file)
        is_per_run = fields["kind"] == "per-run check"
        checks.append(Check(file.stem, purpose, fields["guards"], is_per_run, _tables_read(sql), sql))
    return checks


def without_comments(sql: str) -> str:
    return _COMMENT.sub("", sql)


def _read(file: Path) -> tuple[str, dict[str, str], str]:
    """A file's purpose, the fields of its header, and its query."""
    text = file.read_text(encoding="utf-8")
    header = _HEADER.match(text)
    if not header:
        raise ValueError(f"{file} must open with a comment that gives its purpose and kind.")
    purpose = " ".join(line.removeprefix("-- ") for line in _FIELD.sub("", header[0]).splitlines())
    return purpose, dict(_FIELD.findall(header[0])), text[header.end() :]


def _read_model(file: Path, layer: str) -> Model:
    purpose, fields, sql = _read(file)
    name, description = f"{SCHEMAS[layer]}.{file.stem}", f"{purpose} One row per {fields['grain']}."
    return Model(name, description, {}, layer, cast(Kind, fields["kind"]), _tables_read(sql), sql)


def _tables_read(sql: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(found["name"] for found in TABLE_REFERENCE.finditer(without_comments(sql))))


def _output_columns(model: Model, documented: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """A column with no comment above or beside it is described as in the table that it comes from."""
    select_list = f"\n{model.sql}".rpartition("\nselect\n")[2].partition("\nfrom ")[0]
    columns = {}
    for column in _OUTPUT_COLUMN.finditer(select_list):
        comment = " ".join(f"{column['above']}{column['beside'] or ''}".replace(" -- ", " ").split())
        named = [name for name in model.depends_on if name.endswith(f".{column['table']}")]
        inherited = (documented[name].get(column["name"]) for name in [*named, *model.depends_on])
        columns[column["name"]] = comment or next(filter(None, inherited), "")
    return columns
