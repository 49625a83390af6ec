"""What the UI shows on the page of an asset or a check."""

from base64 import b64encode
from typing import Any

import dagster as dg

from pipeline.markup import listed, printable, value_text
from pipeline.queries.previews import N_ANSWER_ROWS, preview, training_chart, validation_chart, winners
from pipeline.queries.published import Record, Result, fetch, settle_findings
from pipeline.report.sketch import curves_svg
from pipeline.state.tally import Refresh
from pipeline.store.connection import Connection
from pipeline.store.models import names
from pipeline.store.models.files import Table

Metadata = dict[str, Any]

N_WINNERS = 10
_PROSE = ("message", "reason")
_INGESTION_COLUMNS = ["started_at", "duration_s", "n_runs_changed", "n_rejected"]
_COLUMNS = """
    select schema_name || '.' || table_name as table_name, column_name as name, lower(data_type) as type,
        comment
    from duckdb_columns() where database_name = current_database() order by column_index
"""
_CHARTS = {
    "main.leaderboard": validation_chart,
    "main.best_checkpoints": validation_chart,
    "main.evaluations": validation_chart,
    "main.runs": training_chart,
    "main.metrics": training_chart,
}


def table_pages(connection: Connection, tables: list[Table], tally: Refresh | None) -> dict[str, Metadata]:
    drawn = {draw: draw(connection) for draw in {_CHARTS.get(table.name) for table in tables} if draw}
    displaced, pages = names.displaced(connection), {}
    columns = fetch(connection, _COLUMNS).grouped("table_name") if tables else {}
    for table in tables:
        page: Metadata = {}
        if table.name in ("main.leaderboard", "main.best_checkpoints"):
            page |= _winners(winners(connection))
        if table.name == "main.findings":
            settle_findings(connection)
        if table.name in _CHARTS and (chart := drawn[_CHARTS[table.name]]):
            image = b64encode(curves_svg(*chart).encode()).decode()
            page["chart"] = dg.MetadataValue.md(f"![Curves](data:image/svg+xml;base64,{image})")
        stored = displaced.get(table.name, table.name)
        # The first rows or the number of these would compute every pair.
        if table.table != "decoding_pairs":
            page |= _rows(connection, table, stored, tally)
        pages[table.name] = page | _schema(table, stored, columns[stored])
    return pages


def _rows(connection: Connection, table: Table, stored: str, tally: Refresh | None) -> Metadata:
    # A rule's severity and message do not hold for a run that it could not check.
    where = "excuse is null" if "excuse" in table.columns else "true"
    name = table.name if table.name.startswith("main.") else stored
    first, extent, n_rows = preview(connection, name, tally.new_runs if tally else (), where)
    page: Metadata = {"shown": extent, "preview": shown(first), "dagster/row_count": n_rows}
    if table.name == "main.leaderboard":
        page["caveats"] = shown(_caveats(first))
    if table.name == "main.ingestions" and first.records:
        # As numbers, which the UI plots over time.
        latest = first.records[0]
        head = {column: value for column, value in latest.items() if column != "started_at"}
        # With every column, the table would push the rest of the page off a laptop's screen.
        page["preview"] = shown(Result(_INGESTION_COLUMNS, first.records))
        page = head | (refresh_page(tally) if tally and tally.is_published else {}) | page
    return page


def _schema(table: Table, stored: str, columns: list[Record]) -> Metadata:
    described = [
        dg.TableColumn(c["name"], c["type"], table.columns.get(c["name"], c["comment"])) for c in columns
    ]
    page: Metadata = {"dagster/column_schema": dg.TableSchema(described)}
    return page if stored == table.name else page | {"dagster/table_name": stored}


def _winners(entries: list[Record]) -> Metadata:
    """An entry for each board, and one for its winner's weights, since a table would cut the path short."""
    page: Metadata = {}
    for entry in entries[:N_WINNERS]:
        board = printable(entry["board"])
        page[f"{board}: winner"] = f"{printable(entry['run_id'])}, with {value_text(entry['value'])}"
        # A test score may be of other weights than those selected, such as an average.
        source = entry["selected"] if entry["is_primary"] and entry["selected"] else entry
        if source["checkpoint_path"]:
            notes = [f"scored {value_text(source['value'])}"] * (source["value"] != entry["value"])
            notes += {source.get("checkpoint_status", "on_disk")} - {"on_disk"}
            label = ", ".join([f"{board}: checkpoint", *notes])
            page[label] = dg.MetadataValue.path(printable(source["checkpoint_path"]))
    if len(entries) > N_WINNERS:
        page["other winners"] = f"{len(entries) - N_WINNERS} more; see `epochal leaderboard`"
    return page


def refresh_page(tally: Refresh) -> Metadata:
    """Its counts and its duration are in `ingestions`, if it changed anything."""
    changes = {
        "new_runs": tally.new_runs,
        "changed_runs": tally.changed_runs,
        "moved_runs": [f"{old} to {new}" for old, new in tally.moved_runs.items()],
        "missing_runs": tally.missing_runs,
        "warnings": tally.warnings,
    }
    texts = {label: printable(listed(items, N_ANSWER_ROWS)) for label, items in changes.items() if items}
    return {"is_published": tally.is_published, **texts}


def shown(result: Result) -> dg.TableMetadataValue | str:
    """The rows as a table for the UI. Every value is text, because the UI cannot show a NaN."""
    texts = [{name: value_text(row[name]) for name in result.columns} for row in result.records]
    if prose := next((name for name in _PROSE if name in result.columns), None):
        texts = [{prose: _as_one_text(row, prose)} for row in texts]
    return dg.MetadataValue.table(list(map(dg.TableRecord, texts))) if texts else "No rows."


def _as_one_text(row: dict[str, str], prose: str) -> str:
    """Beside other columns, the UI would squeeze a sentence to a word a line."""
    sentence, excerpt = row.pop(prose), row.pop("excerpt", "")
    if line := row.pop("source_line", ""):
        row["source_path"] = f"{row.get('source_path', '')}:{line}"
    if n_points := row.get("n_points"):
        row["n_points"] = f"{n_points} points"
    return " | ".join(filter(None, [", ".join(filter(None, row.values())), sentence, excerpt]))


def _caveats(standings: Result) -> Result:
    """A row for each caveat, with its runs. As a column of the board they would crowd out the numbers."""
    records = [
        {"caveat": caveat, "runs": ", ".join(dict.fromkeys(entry["run_id"] for entry in entries))}
        for caveat, entries in standings.grouped("caveat").items()
        if caveat
    ]
    return Result(["caveat", "runs"], records)
