"""Writes `tables.md` from the comments in `sql/marts/`. Run it after changing one of them."""

from pathlib import Path

from pipeline.store.connection import attached, rows
from pipeline.store.migrations import migrate
from pipeline.store.models.building import build_models
from pipeline.store.models.files import Model, load_checks, load_models

PAGE = Path(__file__).with_name("tables.md")
INTRODUCTION = """\
<!-- Written by `python docs/make_tables.py`; change the comments in sql/ instead. -->
# Tables

These are in schema `main`, so `select * from leaderboard` works in any DuckDB client, 1.4 or newer. Each
table and column carries its description as a comment. The schemas `ingested`, `staged` and `derived` are
internal and may change. Tables and views that you create in the file survive a refresh.

- Times are UTC. What a log neither says nor implies is NULL.
- NaN and infinity are stored and counted, but are left out of means and are never best. DuckDB sorts NaN
  above every number, so add `isfinite(value)` to your own `max` or `avg`.
- `epoch` is the number that you see in the log; a fractional one rounds up, so 1.0 closes the first. Compare
  frameworks on `nth_epoch`.
- The primary metric is the configured one; else the one that the trainer selected on; else `wer`, `cer` or
  another error rate; else the framework's usual choice; else `loss`; else the first quality metric logged.
  Only metrics that the run logs on validation count. The primary dataset is the configured one, else the
  trainer's, else the first logged.
- A checkpoint belongs to the evaluation at its step. Where either has no step, it belongs to the one at the
  end of its epoch.
- Runs form a group as configured, or if they differ [only in a seed, fold or repeat](concepts.md#groups).
"""


def page() -> str:
    marts = sorted((model for model in load_models() if model.layer == "marts"), key=lambda m: m.table)
    types = _column_types()
    contents = ", ".join(f"[{model.table}](#{model.table})" for model in marts)
    checks = [f"| `{check.name}` | {check.description} |" for check in load_checks()]
    sections = [
        INTRODUCTION,
        f"{contents}\n",
        *(_section(model, types) for model in marts),
        "## Checks\n\nA refresh publishes nothing unless all of these hold.\n",
        "\n".join(["| Check | Holds when |", "|---|---|", *checks, ""]),
    ]
    return "\n".join(sections)


def _section(model: Model, types: dict[tuple[str, str], str]) -> str:
    columns = [f"| `{name}` | {types[model.table, name]} | {text} |" for name, text in model.columns.items()]
    heading = [f"## {model.table}", "", model.description, ""]
    return "\n".join([*heading, "| Column | Type | Meaning |", "|---|---|---|", *columns, ""])


def _column_types() -> dict[tuple[str, str], str]:
    with attached(":memory:", read_only=False) as connection:
        migrate(connection, ":memory:")
        build_models(connection, None)
        query = "select table_name, column_name, data_type from duckdb_columns() where schema_name = 'main'"
        return {(table, column): kind.lower() for table, column, kind in rows(connection, query)}


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
