"""Writes validated runs into the ingested tables."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from pipeline.state.rows import RunRows
from pipeline.store.connection import CATALOG, Connection, rows, scalar
from pipeline.store.decodings import delete_orphaned_decodings
from pipeline.store.inserting import among, insert_arrow, insert_rows, json_list, of_series
from pipeline.store.point_tables import PLAIN_TABLES, POINT_TABLES, Batch, Sorter
from pipeline.store.segments import cuts_for, segment_tables
from pipeline.store.sightings import delete_orphaned_sightings
from pipeline.store.write_points import point_table

POINTS_PER_INSERT = 960_000
# One insert leaves cores idle while it starts and commits.
INSERTS_AT_ONCE = 3
_SERIES_TABLES = (*POINT_TABLES, "segments")
_RUN_TABLES = ("series", "runs", "restarts", "checkpoints", "averages", "params", "rejections")


def _ids(connection: Connection, column: str, table: str, run_ids: Collection[str]) -> list[int]:
    query = f"select {column} from ingested.{table} where {among('run_id')}"
    return [found for (found,) in rows(connection, query, [json_list(run_ids)])]


def delete_runs(connection: Connection, run_ids: Collection[str]) -> None:
    series = _ids(connection, "series_id", "series", run_ids) if run_ids else []
    for table in _SERIES_TABLES if series else ():
        connection.execute(f"delete from ingested.{table} where {of_series(series)}")
    for table in _RUN_TABLES if run_ids else ():
        connection.execute(f"delete from ingested.{table} where {among('run_id')}", [json_list(run_ids)])


def count_loaded(connection: Connection, run_ids: Collection[str]) -> list[int]:
    """How many live points these runs have, and how many rejected values. The models must be up to date."""
    counts = ("sum(n_loaded) from staged.series_totals", "count(*) from ingested.rejections")
    return [
        scalar(connection, f"select {c} where {among('run_id')}", [json_list(run_ids)]) or 0 for c in counts
    ]


def forget_runs(connection: Connection, run_ids: Collection[str]) -> None:
    """A file that also holds other runs stays, and is read again at the next refresh."""
    delete_runs(connection, run_ids)
    touched = [json_list(_ids(connection, "file_id", "tracks", run_ids))]
    connection.execute(f"delete from ingested.tracks where {among('run_id')}", [json_list(run_ids)])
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
    delete_orphaned_decodings(connection)
    delete_orphaned_sightings(connection)


class Loader:
    """Inserts points on other threads while the next runs are validated."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._next_id: int = scalar(connection, "select coalesce(max(series_id), 0) + 1 from ingested.series")
        self._records: dict[str, list[Any]] = defaultdict(list)
        self._waiting: dict[str, list[Batch]] = defaultdict(list)
        self._n_waiting: Counter[str] = Counter()
        self._threads = ThreadPoolExecutor(INSERTS_AT_ONCE)
        self._inserting: deque[Future[None]] = deque()

    def add(self, run: RunRows) -> None:
        """If this raises, `take_back` must follow."""
        curve_ids: dict[int, int] = {}
        added, sorter = [], Sorter()
        for series_id, (series, batches) in enumerate(run.series, self._next_id):
            series.series_id, series.curve_id = series_id, curve_ids.setdefault(series.curve_id, series_id)
            added.append(series)
            for batch in batches:
                self._queue(sorter.add(series_id, batch))
        self._queue(sorter.rest())
        run_id = run.run.run_id
        self._next_id += len(added)
        self._records["series"] += added
        self._records["runs"].append(run.run)
        self._records["restarts"] += run.restarts
        self._records["checkpoints"] += run.checkpoints
        self._records["averages"] += run.averages
        self._records["rejections"] += run.rejections
        self._records["params"] += [{"run_id": run_id, "name": n, "value": v} for n, v in run.params.items()]

    def take_back(self) -> None:
        """Deletes the points of a run that `add` did not finish."""
        self._flush(*self._waiting)
        self._wait()
        for table in _SERIES_TABLES:
            self._connection.execute(f"delete from ingested.{table} where series_id >= {self._next_id}")

    def finish(self) -> None:
        self._flush(*self._waiting)
        for table, records in self._records.items():
            insert_rows(self._connection, f"ingested.{table}", records)
        self._wait()

    def close(self) -> None:
        self._threads.shutdown()

    def _queue(self, settled: Iterable[tuple[str, list[Batch]]]) -> None:
        for table, batches in settled:
            self._waiting[table] += batches
            self._n_waiting[table] += sum(len(batch.points) for _, batch in batches)
            if self._n_waiting[table] >= POINTS_PER_INSERT:
                self._flush(table)

    def _wait(self, n_left: int = 0) -> None:
        while len(self._inserting) > n_left:
            # A failed insert holds other runs' points too, so it stays here and fails every later wait.
            self._inserting[0].result()
            self._inserting.popleft()

    def _insert(self, cursor: Connection, table: str, waiting: list[Batch]) -> None:
        with cursor:
            data = point_table(table, waiting)
            cuts = cuts_for(waiting[:: 3 if table == "triple_points" else 1])
            waiting.clear()  # The insert can use their memory.
            if table != "displaced_points":
                for segments in segment_tables(data, cuts, is_plain=table in PLAIN_TABLES):
                    insert_arrow(cursor, f"{CATALOG}.ingested.segments", segments)
            insert_arrow(cursor, f"{CATALOG}.ingested.{table}", data)

    def _flush(self, *tables: str) -> None:
        for table in tables:
            del self._n_waiting[table]
            self._wait(n_left=INSERTS_AT_ONCE - 1)
            cursor = self._connection.cursor()
            self._inserting.append(
                self._threads.submit(self._insert, cursor, table, self._waiting.pop(table))
            )
