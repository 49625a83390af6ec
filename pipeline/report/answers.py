"""The questions that the page can ask. The server answers them as they come, and a file holds the answers.

Each takes keys, such as run ids, and gives an answer for each key that it knows. With None it chooses
the keys that belong in a file.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from pipeline.errors import EpochalError, UsageError
from pipeline.markup import value_text
from pipeline.queries import curves, lookups, overview
from pipeline.queries.curves import Window
from pipeline.queries.published import Record, Result
from pipeline.report import results
from pipeline.report.results import Keys
from pipeline.store.connection import Connection

Question = Callable[[Connection, Keys], Mapping[str, object]]

MAX_MAILED_RUNS = 1_000
MAX_CURVES_PER_RUN = 30
MAX_POINTS_PER_CURVE = 1_000
MAX_ABANDONED_POINTS = 200
MAX_REJECTIONS = 2_000


def _overview(connection: Connection) -> Record:
    runs = overview.grouped_runs(connection).records
    for run in runs:
        for name in ("started_at", "last_activity_at"):
            run[name] = value_text(run[name])
    return {
        "made_at": f"{datetime.now(UTC):%Y-%m-%d %H:%M}",
        "runs": runs,
        "boards": overview.boards(connection).records,
    }


def _boards(connection: Connection, names: Keys) -> dict[str, Record]:
    groups = overview.group_entries(connection, names).grouped("board")
    return {
        board: {"entries": entries, "groups": groups.get(board, [])}
        for board, entries in overview.entries(connection, names).grouped("board").items()
    }


def _details(connection: Connection, run_ids: Keys) -> dict[str, Record]:
    tables = ("best_checkpoints", "epochs", "params", "findings")
    return _by_run({table: lookups.rows_of_runs(connection, table, run_ids) for table in tables})


def _scores(connection: Connection, run_ids: Keys) -> dict[str, list[Record]]:
    return lookups.rows_of_runs(connection, "leaderboard", run_ids).grouped("run_id")


def _curves(connection: Connection, run_ids: Keys) -> dict[str, Record]:
    offered = curves.offered_curves(connection, run_ids)
    return _by_run({"curves": offered, "restarts": curves.restarts(connection, run_ids)})


def _points(connection: Connection, keys: Keys) -> dict[str, Record]:
    """A key is a curve's id, or `ID:FIRST:LAST` for the points between two values of `seq`."""
    windows = {key: _window(key) for key in (_mailed_curves(connection) if keys is None else keys)}
    if len({window.curve_id for window in windows.values()}) < len(windows):
        raise UsageError("Ask for one part of a curve at a time.")
    points = curves.curve_points(connection, list(windows.values()), MAX_POINTS_PER_CURVE)
    if whole := [window.curve_id for key, window in windows.items() if key.isdecimal()]:
        for stretch in curves.abandoned_stretches(connection, whole, MAX_ABANDONED_POINTS).records:
            points.get(stretch["curve_id"], {}).setdefault("abandoned", []).append(stretch)
    if keys is None:
        points = {curve_id: _rounded(curve) for curve_id, curve in points.items()}
    return {key: points[window.curve_id] for key, window in windows.items() if window.curve_id in points}


def _mailed_runs(connection: Connection) -> list[str]:
    return overview.foremost_runs(connection, MAX_MAILED_RUNS)


def _mailed_curves(connection: Connection) -> list[str]:
    """Each run's most telling curves, and every one that may stand on a board."""
    return [
        str(curve["curve_id"])
        for offered in curves.offered_curves(connection, _mailed_runs(connection)).grouped("run_id").values()
        for place, curve in enumerate(offered)
        if place < MAX_CURVES_PER_RUN or (curve["direction"] and curve["split"] != "train")
    ]


def _window(key: str) -> Window:
    numbers = key.split(":")
    if len(numbers) not in (1, 3) or not all(number.isdecimal() and len(number) < 16 for number in numbers):
        raise UsageError(f"'{key}' names no curve.")
    return Window(*map(int, numbers))


def _rounded(curve: Record) -> Record:
    lists = {name: curve[name] for name in ("value", "mean") if curve[name]}
    return curve | {name: [v and float(f"{v:.7g}") for v in values] for name, values in lists.items()}


def _findings(connection: Connection) -> list[Record]:
    findings = lookups.rows_of_runs(connection, "findings", None).records
    return [finding for finding in findings if finding["severity"] != "not_checked"]


def _rejected(connection: Connection) -> Record:
    records = lookups.rejections(connection, MAX_REJECTIONS).records
    return {"records": records, "files": lookups.unread_files(connection).records}


def _sweeps(connection: Connection) -> Record:
    try:
        return {"effects": lookups.param_effects(connection, {}).records}
    except EpochalError as error:
        return {"problem": str(error)}


def _by_run(found: Mapping[str, Result]) -> dict[str, Record]:
    tables = {name: result.grouped("run_id") for name, result in found.items()}
    run_ids = sorted({run_id for table in tables.values() for run_id in table})
    return {run_id: {name: table.get(run_id, []) for name, table in tables.items()} for run_id in run_ids}


def _single(answer: Callable[[Connection], object]) -> Question:
    """A question with one answer, under the empty key."""
    return lambda connection, _: {"": answer(connection)}


def _about_runs(question: Question) -> Question:
    """A question whose keys are run ids."""
    return lambda connection, keys: question(connection, _mailed_runs(connection) if keys is None else keys)


QUESTIONS: dict[str, Question] = {
    "overview": _single(_overview),
    "counts": _single(overview.counts),
    "boards": _boards,
    "mailed_runs": _single(_mailed_runs),
    "details": _about_runs(_details),
    "scores": _about_runs(_scores),
    "curves": _about_runs(_curves),
    "points": _points,
    "params": _single(lambda connection: overview.param_values(connection).records),
    "findings": _single(_findings),
    "rejected": _single(_rejected),
    "sweeps": _single(_sweeps),
    "decodings": _about_runs(results.decodings),
    "pairs": results.pairs,
    "transcripts": _about_runs(results.transcripts),
    "tables": results.tables,
}
