"""Runs the queries in `sql/checks/`, which must all come back empty before a warehouse is published."""

from collections.abc import Collection
from functools import partial

from pipeline.state.tally import CheckResult
from pipeline.store.connection import Connection, rows, scalar
from pipeline.store.models.files import Check, built_queries, run_filter
from pipeline.store.models.scheduling import in_dependency_order

SAMPLE_SIZE = 5


def run_checks(connection: Connection, run_ids: Collection[str] | None) -> list[CheckResult]:
    """Per-run checks look at these runs alone, or at all if `run_ids` is None."""
    _, checks = built_queries(connection)
    results = in_dependency_order(connection, checks, partial(_run, run_filter(run_ids)))
    return [results[check.name] for check in checks]


def _run(condition: str | None, connection: Connection, check: Check) -> CheckResult:
    bad_rows = f"({check.scoped(condition)})"
    count = scalar(connection, f"select count(*) from {bad_rows}")
    if not count:
        return CheckResult(check.name, 0, [])
    result = connection.execute(f"from {bad_rows} order by all limit {SAMPLE_SIZE}")
    names = [column[0] for column in result.description]
    sample = [dict(zip(names, row, strict=True)) for row in result.fetchall()]
    named = rows(connection, f"select distinct run_id from {bad_rows}") if "run_id" in names else []
    return CheckResult(check.name, count, sample, frozenset(run_id for (run_id,) in named if run_id))
