"""Narrows a query to some runs, so that a refresh costs what changed."""

import re
from collections.abc import Collection
from functools import cache

from pipeline.store.connection import literal
from pipeline.store.models.files import TABLE_REFERENCE, load_models, load_stage_tables, without_comments

MAX_LISTED_RUNS = 500
"""Past this many, planning with the list of ids takes longer than going through every run."""


def run_filter(run_ids: Collection[str] | None) -> str | None:
    """The condition that picks these runs' rows; None where all rows should be taken."""
    if run_ids is None or len(run_ids) > MAX_LISTED_RUNS:
        return None
    return f"run_id in ({', '.join(map(literal, sorted(run_ids))) or 'null'})"


def scoped(sql: str, condition: str | None) -> str:
    """The query as it would run if every table with a `run_id` held only the rows that meet the condition.

    Points have no `run_id`. DuckDB skips the others' by the range of the series that they are joined to.
    """

    def narrow(reference: re.Match[str]) -> str:
        name = reference["name"]
        if condition is None or name not in _tables_by_run():
            return reference[0]
        alias = "" if reference["as"] else f" as {name.partition('.')[2]}"
        return reference[0].replace(name, f"(from {name} where {condition}){alias}")

    return TABLE_REFERENCE.sub(narrow, without_comments(sql))


@cache
def _tables_by_run() -> frozenset[str]:
    return frozenset(t.name for t in [*load_stage_tables(), *load_models()] if "run_id" in t.columns)
