"""Writes validated runs into the ingested tables."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from pipeline.state.rows import PointRows, RunRows
from pipeline.store.connection import CATALOG, Connection, rows, scalar
from pipeline.store.inserting import among, insert_arrow, insert_rows, json_list, of_series
from pipeline.store.write_points import POINT_TABLES, point_table, table_for

POINTS_PER_INSERT = 960_000
# One insert leaves cores idle while it starts and commits.
INSERTS_AT_ONCE = 3
_RUN_TABLES = ("series", "runs", "restarts", "checkpoints", "params", "rejections")


def delete_runs(connection: Connection, run_ids: Collection[str]) -> None:
    ids = [json_list(run_ids)]
    if not run_ids:
        return
    series = [
        i for (i,) in rows(connection, f"select series_id from ingested.series where {among('run_id')}", ids)
    ]
    for table in POINT_TABLES if series else ():
        connection.execute(f"delete from ingested.{table} where {of_series(series)}")
    for table in _RUN_TABLES:
        connection.execute(f"delete from ingested.{table} where {among('run_id')}", ids)


def forget_runs(connection: Connection, run_ids: Collection[str]) -> None:
    """A file that also holds other runs stays, and is read again at the next refresh."""
    ids = [json_list(run_ids)]
    delete_runs(connection, run_ids)
    touched = [
        json_list(
            i
            for (i,) in rows(connection, f"select file_id from ingested.tracks where {among('run_id')}", ids)
        )
    ]
    connection.execute(f"delete from ingested.tracks where {among('run_id')}", ids)
    is_touched = among("file_id", "bigint")
    connection.execute(
        f"update ingested.files set fingerprint = '', cursor = null where {is_touched}", touched
    )
    for table in ("files", "rejections"):
        is_spent = "file_id not in (select file_id from ingested.tracks where run_id is not null)"
        connection.execute(f"delete from ingested.{table} where {is_touched} and {is_spent}", touched)
    connection.execute(
        "delete from ingested.tracks where file_id not in (select file_id from ingested.files)"
    )


class Loader:
    """Inserts points on other threads while the next runs are validated."""

    def __init__(self, connection: Connection) -> None:
        self.n_points = 0
        self._connection = connection
        self._next_id: int = scalar(connection, "select coalesce(max(series_id), 0) + 1 from ingested.series")
        self._records: dict[str, list[Any]] = defaultdict(list)
        self._waiting: dict[str, list[tuple[int, PointRows]]] = defaultdict(list)
        self._n_waiting: Counter[str] = Counter()
        self._threads = ThreadPoolExecutor(INSERTS_AT_ONCE)
        self._inserting: deque[Future[None]] = deque()

    def add(self, run: RunRows) -> None:
        curve_ids: dict[int, int] = {}
        for series, batches in run.series:
            series.series_id, self._next_id = self._next_id, self._next_id + 1
            series.curve_id = curve_ids.setdefault(series.curve_id, series.series_id)
            self._records["series"].append(series)
            for batch in batches:
                table = table_for(batch)
                self._waiting[table].append((series.series_id, batch))
                self._n_waiting[table] += len(batch.points)
                self.n_points += len(batch.points) if batch.fate is None else 0
                if self._n_waiting[table] >= POINTS_PER_INSERT:
                    self._flush(table)
        run_id = run.run.run_id
        self._records["runs"].append(run.run)
        self._records["restarts"] += run.restarts
        self._records["checkpoints"] += run.checkpoints
        self._records["rejections"] += run.rejections
        self._records["params"] += [{"run_id": run_id, "name": n, "value": v} for n, v in run.params.items()]

    def finish(self) -> None:
        for table in list(self._waiting):
            self._flush(table)
        for table, records in self._records.items():
            insert_rows(self._connection, f"ingested.{table}", records)
        self._wait()

    def close(self) -> None:
        self._threads.shutdown()

    def _wait(self, n_left: int = 0) -> None:
        while len(self._inserting) > n_left:
            self._inserting.popleft().result()

    def _insert(self, cursor: Connection, table: str, waiting: list[tuple[int, PointRows]]) -> None:
        with cursor:
            insert_arrow(cursor, f"{CATALOG}.ingested.{table}", point_table(table, waiting))

    def _flush(self, table: str) -> None:
        del self._n_waiting[table]
        self._wait(n_left=INSERTS_AT_ONCE - 1)
        task = self._threads.submit(self._insert, self._connection.cursor(), table, self._waiting.pop(table))
        self._inserting.append(task)
