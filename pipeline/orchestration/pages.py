"""What the UI shows on the page of an asset or a check."""

from base64 import b64encode
from typing import Any

import dagster as dg

from pipeline.markup import listed, printable, value_text
from pipeline.queries.previews import N_ANSWER_ROWS, Chart, preview, training_chart, validation_chart
from pipeline.queries.published import Result
from pipeline.report.sketch import curves_svg
from pipeline.state.tally import Refresh
from pipeline.store.connection import Connection, rows, scalar
from pipeline.store.models.files import Table

Metadata = dict[str, Any]

_CHARTS = {
    "main.leaderboard": validation_chart,
    "main.best_checkpoints": validation_chart,
    "main.evaluations": validation_chart,
    "main.runs": training_chart,
    "main.metrics": training_chart,
}


def table_pages(connection: Connection, tables: list[Table]) -> dict[str, Metadata]:
    charts = {draw: draw(connection) for draw in {_CHARTS.get(table.name) for table in tables} if draw}
    shown_on = {name: charts.get(draw) for name, draw in _CHARTS.items()}
    return {table.name: _table_page(connection, table, shown_on.get(table.name)) for table in tables}


def _table_page(connection: Connection, table: Table, chart: Chart | None) -> Metadata:
    page: Metadata = {}
    if chart:
        image = b64encode(curves_svg(*chart).encode()).decode()
        page["chart"] = dg.MetadataValue.md(f"![Curves](data:image/svg+xml;base64,{image})")
    # A rule's severity and message do not hold for a run that it could not check.
    first_rows = preview(connection, table.name, "excuse is null" if "excuse" in table.columns else "true")
    page["preview"] = shown(first_rows)
    if table.name == "main.leaderboard":
        page["caveats"] = shown(_caveats(first_rows))
    columns = [
        dg.TableColumn(name, type_name.lower(), table.columns.get(name))
        for name, type_name, *_ in rows(connection, f"describe {table.name}")
    ]
    return page | {
        "dagster/row_count": scalar(connection, f"select count(*) from {table.name}"),
        "dagster/column_schema": dg.TableSchema(columns),
    }


def refresh_page(tally: Refresh) -> Metadata:
    changes = {
        "new_runs": tally.new_runs,
        "changed_runs": tally.changed_runs,
        "moved_runs": [f"{old} to {new}" for old, new in tally.moved_runs.items()],
        "missing_runs": tally.missing_runs,
        "warnings": tally.warnings,
    }
    return {
        "is_published": tally.is_published,
        "n_files_parsed": tally.n_files_parsed,
        "n_points_loaded": tally.n_points_loaded,
        "n_rejected": tally.n_rejected,
        "n_failed_files": tally.n_failed_files,
        "duration_s": round(tally.duration_s, 2),
        **{label: printable(listed(items, N_ANSWER_ROWS)) for label, items in changes.items() if items},
    }


def shown(result: Result) -> dg.TableMetadataValue | str:
    """The rows as a table for the UI. Every value is text, because the UI cannot show a NaN."""
    records = [
        dg.TableRecord({name: value_text(row[name]) for name in result.columns}) for row in result.records
    ]
    return dg.MetadataValue.table(records) if records else "No rows."


def _caveats(standings: Result) -> Result:
    """A row for each caveat, with its runs. As a column of the board they would crowd out the numbers."""
    records = [
        {"caveat": caveat, "runs": ", ".join(dict.fromkeys(entry["run_id"] for entry in entries))}
        for caveat, entries in standings.grouped("caveat").items()
        if caveat
    ]
    return Result(["caveat", "runs"], records)
