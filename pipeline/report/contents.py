"""Gathers what the report shows, packed small enough to mail."""

import base64
import zlib
from collections.abc import Sequence

from pipeline.markup import strict_json, value_text
from pipeline.queries import lookups
from pipeline.queries.curves import thinned_curves
from pipeline.queries.published import Record
from pipeline.report.sketch import PALETTE
from pipeline.store.connection import Connection

MAX_CURVES_PER_RUN = 30
MAX_POINTS_PER_CURVE = 1_000
MAX_REJECTIONS = 2_000


def gather_contents(connection: Connection) -> Record:
    findings = lookups.rows_of(connection, "findings", {}).records
    rejections = lookups.rejections(connection, MAX_REJECTIONS).records
    return {
        "palette": PALETTE,
        "boards": _boards(connection),
        "runs": _packed(_runs(connection)),
        "findings": _packed([finding for finding in findings if finding["severity"] != "not_checked"]),
        "rejections": _packed(rejections),
        "n_rejected": rejections[0]["n_rejected"] if rejections else 0,
        "unread_files": _packed(lookups.unread_files(connection).records),
    }


def _boards(connection: Connection) -> list[Record]:
    groups = lookups.standings(connection, {}, groups=True).grouped("board")
    return [
        {"name": board, "entries": _packed(entries), "groups": _packed(groups.get(board, []))}
        for board, entries in lookups.standings(connection, {}).grouped("board").items()
    ]


def _runs(connection: Connection) -> list[Record]:
    curves = thinned_curves(
        connection, None, max_curves=MAX_CURVES_PER_RUN, max_points=MAX_POINTS_PER_CURVE
    ).grouped("run_id")
    tables = {
        table: lookups.rows_of(connection, table, {}).grouped("run_id")
        for table in ("best_checkpoints", "epochs", "params", "findings")
    }
    runs = lookups.rows_of(connection, "runs", {}).records
    for run in runs:
        details = {table: _packed(by_run.get(run["run_id"], [])) for table, by_run in tables.items()}
        details["curves"] = _packed(list(map(_rounded, curves.get(run["run_id"], []))))
        run["details"] = base64.b64encode(zlib.compress(strict_json(details).encode())).decode()
        for name in ("started_at", "last_activity_at"):
            run[name] = value_text(run[name])
    return runs


def _rounded(curve: Record) -> Record:
    return curve | {"value": [float(f"{value:.7g}") for value in curve["value"]]}


def _packed(records: Sequence[Record]) -> Record:
    return {"columns": list(records[0]) if records else [], "rows": [list(row.values()) for row in records]}
