"""Small views of the published tables: their first rows, and the curves of the leading runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.markup import counted
from pipeline.queries.curves import thinned_curves
from pipeline.queries.lookups import FINDINGS_ORDER, standings
from pipeline.queries.published import Record, Result, fetch
from pipeline.store.bookkeeping import count_runs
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
# 0 for the winners of the boards that runs are selected or tested on, then the new runs, then the others.
_NOTABILITY = """
    case
        when run_id in (select run_id from leaderboard where rank = 1 and (is_primary or split = 'test'))
            then 0
        when list_contains($new::varchar[], run_id) then 1
        else 2
    end
"""
_NOTABLE_FIRST = "the winners and the new runs first"
# The tables that people open for an answer show the rows and columns that give it, and say which rows.
_ANSWERS = {
    "main.runs": (
        f"""
        select run_id, if(is_missing, 'missing (' || status || ')', status) as status,
            primary_metric, best_value
        from runs order by {_NOTABILITY}, last_activity_at desc, run_id
        """,
        f"runs, {_NOTABLE_FIRST}",
    ),
    "main.best_checkpoints": (
        f"""
        select run_id, metric, value,
            concat_ws(', ', parse_filename(checkpoint_path), nullif(checkpoint_status, 'on_disk'))
                as checkpoint
        from best_checkpoints join (select run_id, last_activity_at from runs) using (run_id)
        where is_selected order by {_NOTABILITY}, last_activity_at desc, run_id
        """,
        f"selected checkpoints, {_NOTABLE_FIRST}",
    ),
    "main.findings": (
        f"""
        select run_id, severity, finding, message from findings where severity != 'not_checked'
        order by {FINDINGS_ORDER}
        """,
        "findings, the gravest first",
    ),
    "main.source_files": (
        """
        select source_path, format, status, n_points, reason from source_files
        order by list_position(['failed', 'unrecognised'], status), modified_at desc, source_path
        """,
        "files, first those that were not read",
    ),
    "main.rejected_records": (_BAD_INPUT["rejected_records"], "records in files that are on disk"),
    "main.ingestions": ("from ingestions order by started_at desc", "refreshes, the latest first"),
}
_STANDINGS = {
    "main.leaderboard": ["board", "rank", "run_id", "value"],
    "main.group_leaderboard": ["board", "rank", "run_group", "n_runs", "mean_value", "ci95_low", "ci95_high"],
}


class Chart(NamedTuple):
    title: str
    curves: dict[str, tuple[list[float], list[float]]]
    x_label: str


class Preview(NamedTuple):
    rows: Result
    extent: str
    """How many of the rows these are, and which."""
    n_rows: int
    """The whole table's size."""


def preview(connection: Connection, table: str, new_runs: Sequence[str], where: str) -> Preview:
    if table in _STANDINGS:
        return _standings_preview(connection, table, set(new_runs))
    sql, subject = _ANSWERS.get(table, (f"from {table} where {where}", "rows"))
    new = {"new": list(new_runs)} if "$new" in sql else {}
    most = N_ANSWER_ROWS if table in _ANSWERS else N_ROWS
    first = fetch(connection, f"{sql} limit {most}", **new)
    # Each count runs a costly view once more.
    if (n_found := len(first.records)) == most:
        n_found = fetch(connection, f"select count(*) as n from ({sql})", **new).records[0]["n"]
    n_rows = _size(connection, table) if table in _ANSWERS or where != "true" else n_found
    return Preview(first, f"{len(first.records)} of {n_found:,} {subject}", n_rows)


def _size(connection: Connection, table: str) -> int:
    return int(scalar(connection, f"select count(*) from {table}"))


def _standings_preview(connection: Connection, table: str, new_runs: set[str]) -> Preview:
    entries = standings(connection, {}, groups=table == "main.group_leaderboard").records
    main = {entry["board"] for entry in _winners(connection)}

    def notability(index: int) -> tuple[bool, bool, bool, float]:
        entry = entries[index]
        rank = entry["rank"] or math.inf
        return entry["board"] not in main, rank != 1, entry.get("run_id") not in new_runs, rank

    chosen = [entries[index] for index in sorted(sorted(range(len(entries)), key=notability)[:N_ANSWER_ROWS])]
    n_shown, n_boards = (len({entry["board"] for entry in found}) for found in (chosen, entries))
    extent = f"{len(chosen)} of {len(entries):,} rows, from {n_shown} of {counted(n_boards, 'board')}"
    shown = Result(_STANDINGS[table], chosen)
    return Preview(shown, f"{extent}, primary and test boards first", _size(connection, table))


def _winners(connection: Connection) -> list[Record]:
    """The first on each board that runs are selected or tested on."""
    primary = standings(connection, {}, primary=True, top=1).records
    tested = standings(connection, {"split": "test"}, top=1).records
    return list({entry["board"]: entry for entry in [*primary, *tested]}.values())


def winners(connection: Connection) -> list[Record]:
    """Each with `selected`: the checkpoint to ship, which need not be the one that set the record."""
    selected = fetch(connection, "from best_checkpoints where is_selected").grouped("run_id")
    ranked = (entry for entry in _winners(connection) if entry["rank"])
    return [entry | {"selected": selected.get(entry["run_id"], [None])[0]} for entry in ranked]


def empty_roots(connection: Connection, roots: Sequence[str]) -> Result:
    """The roots under which no run has a log on disk."""
    counts = {root: count_runs(connection, root) for root in roots}
    found = [{"root": root, "n_missing_runs": n} for root, (n, n_missing) in counts.items() if n == n_missing]
    return Result(["root", "n_missing_runs"], found)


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
        connection, f"Leaders on {first['board']}", leaders, first["split"], first["metric"], first["dataset"]
    )


def training_chart(connection: Connection) -> Chart | None:
    """The latest run with its own kind, since other tasks and frameworks have losses on other scales."""
    sql = f"""
        select run_id, experiment, framework from runs
        qualify (experiment, task, framework) is not distinct from first_value((experiment, task, framework))
            over (order by last_activity_at desc, run_id)
        order by last_activity_at desc, run_id limit {N_CURVES}
    """
    latest = rows(connection, sql)
    if not latest:
        return None
    title = f"Training loss of the latest runs in {latest[0][1] or 'the root'} ({latest[0][2]})"
    return _chart(connection, title, [run_id for run_id, *_ in latest], "train", "loss")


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
