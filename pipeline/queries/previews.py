"""Small views of the published tables: their first rows, and the curves of the leading runs."""

from typing import NamedTuple

from pipeline.queries.curves import thinned_curves
from pipeline.queries.lookups import FINDINGS_ORDER, standings
from pipeline.queries.published import Result, fetch
from pipeline.store.connection import Connection, rows, scalar

N_ROWS = 5
N_ANSWER_ROWS = 25
N_CURVES = 6
N_CURVE_POINTS = 100

_BAD_INPUT = {
    "rejected_records": """
        from rejected_records semi join (from source_files where not is_missing) using (source_path)
        order by row_number() over (partition by source_path order by source_line), source_path
    """,
    "source_files": """
        select source_path, reason from source_files where status = 'failed' and not is_missing order by 1
    """,
}
# The tables that people open for an answer show the rows and columns that give it.
_ANSWERS = {
    "main.runs": """
        select run_id, framework, status, last_step, primary_metric, best_value
        from runs order by last_activity_at desc, run_id
    """,
    "main.best_checkpoints": """
        select run_id, metric, value, step, epoch, checkpoint_status,
            parse_filename(checkpoint_path) as checkpoint
        from best_checkpoints where is_selected order by run_id
    """,
    "main.findings": f"""
        select run_id, severity, finding, message from findings where severity != 'not_checked'
        order by {FINDINGS_ORDER}
    """,
    "main.source_files": """
        select source_path, format, status, n_points, reason from source_files
        order by list_position(['failed', 'unrecognised'], status), modified_at desc, source_path
    """,
    "main.rejected_records": _BAD_INPUT["rejected_records"],
    "main.ingestions": "from ingestions order by started_at desc",
}
_STANDINGS = {
    "main.leaderboard": ["board", "rank", "run_id", "value", "last_value", "step"],
    "main.group_leaderboard": ["board", "rank", "run_group", "n_runs", "mean_value", "ci95_low", "ci95_high"],
}


class Chart(NamedTuple):
    title: str
    curves: dict[str, tuple[list[float], list[float]]]
    x_label: str


def preview(connection: Connection, table: str, where: str = "true") -> Result:
    if table in _ANSWERS:
        return fetch(connection, f"{_ANSWERS[table]} limit {N_ANSWER_ROWS}")
    if table in _STANDINGS:
        leaders = standings(connection, {}, groups=table == "main.group_leaderboard", primary=True, top=10)
        return Result(_STANDINGS[table], leaders.records[:N_ANSWER_ROWS])
    return fetch(connection, f"from {table} where {where} limit {N_ROWS}")


def bad_input(connection: Connection, table: str) -> tuple[int, Result]:
    """How many records or logs on disk could not be used, and the first of them."""
    sql = _BAD_INPUT[table]
    n_rows = scalar(connection, f"select count(*) from ({sql})")
    return n_rows, fetch(connection, f"{sql} limit {N_ANSWER_ROWS}")


def validation_chart(connection: Connection) -> Chart | None:
    """The leaders of the board that the most runs are selected on."""
    entries = standings(connection, {}, primary=True, top=N_CURVES).records
    if not entries:
        return None
    first = entries[0]
    leaders = [entry["run_id"] for entry in entries if entry["board"] == first["board"]]
    return _chart(
        connection, f"Leaders on {first['board']}", leaders, "valid", first["metric"], first["dataset"]
    )


def training_chart(connection: Connection) -> Chart | None:
    latest = rows(connection, f"select run_id from runs order by last_activity_at desc, 1 limit {N_CURVES}")
    return _chart(
        connection, "Training loss of the latest runs", [run_id for (run_id,) in latest], "train", "loss"
    )


def _chart(
    connection: Connection, title: str, run_ids: list[str], split: str, metric: str, dataset: str = ""
) -> Chart | None:
    found = [
        curve
        for run_id in run_ids
        for curve in thinned_curves(connection, run_id, max_points=N_CURVE_POINTS, max_curves=8).records
        if (curve["split"], curve["metric"], curve["dataset"]) == (split, metric, dataset)
    ]
    if not found:
        return None
    axis = next(x for x in ("step", "epoch", "seq") if all(c[x] and None not in c[x] for c in found))
    return Chart(title, {curve["run_id"]: (curve[axis], curve["value"]) for curve in found}, axis)
