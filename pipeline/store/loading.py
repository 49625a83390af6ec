"""Writes validated runs into the ingested tables."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.records import Floats
from pipeline.rows import PointRows, RunRows
from pipeline.store.connection import Connection, rows, scalar
from pipeline.store.inserting import among, insert_arrow, insert_rows, listed

POINTS_PER_INSERT = 1_000_000
_RUN_TABLES = ("series", "runs", "restarts", "checkpoints", "params", "rejections")


def delete_runs(connection: Connection, run_ids: Collection[str]) -> None:
    ids = [listed(run_ids)]
    if not run_ids:
        return
    series = f"select series_id from ingested.series where {among('run_id')}"
    ((low, high),) = rows(connection, f"select min(series_id), max(series_id) from ({series})", ids)
    for table in ("points", "displaced_points") if low is not None else ():
        # The range lets DuckDB skip the row groups of all other runs.
        condition = f"series_id between {low} and {high} and series_id in ({series})"
        connection.execute(f"delete from ingested.{table} where {condition}", ids)
    for table in _RUN_TABLES:
        connection.execute(f"delete from ingested.{table} where {among('run_id')}", ids)


def forget_runs(connection: Connection, run_ids: Collection[str]) -> None:
    """A file that also holds other runs stays, and is read again at the next refresh."""
    ids = [listed(run_ids)]
    delete_runs(connection, run_ids)
    touched = [
        listed(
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
    """Inserts on a thread of its own while the next runs are validated. Use no connection until `close`."""

    def __init__(self, connection: Connection) -> None:
        self.n_points = 0
        self._connection = connection
        self._next_id: int = scalar(connection, "select coalesce(max(series_id), 0) + 1 from ingested.series")
        self._records: dict[str, list[Any]] = defaultdict(list)
        self._waiting: dict[bool, list[tuple[int, PointRows]]] = {True: [], False: []}
        self._n_waiting = 0
        self._thread = ThreadPoolExecutor(1)
        self._inserting: Future[None] | None = None

    def add(self, run: RunRows) -> None:
        curve_ids: dict[int, int] = {}
        for series, batches in run.series:
            series.series_id, self._next_id = self._next_id, self._next_id + 1
            series.curve_id = curve_ids.setdefault(series.curve_id, series.series_id)
            self._records["series"].append(series)
            for batch in batches:
                self._waiting[batch.fate is None].append((series.series_id, batch))
                self._n_waiting += len(batch.points)
                self.n_points += len(batch.points) if batch.fate is None else 0
                if self._n_waiting >= POINTS_PER_INSERT:
                    self._flush()
        run_id = run.run.run_id
        self._records["runs"].append(run.run)
        self._records["restarts"] += run.restarts
        self._records["checkpoints"] += run.checkpoints
        self._records["rejections"] += run.rejections
        self._records["params"] += [{"run_id": run_id, "name": n, "value": v} for n, v in run.params.items()]

    def finish(self) -> None:
        self._flush()
        self._wait()
        for table, records in self._records.items():
            insert_rows(self._connection, f"ingested.{table}", records)

    def close(self) -> None:
        self._thread.shutdown()

    def _wait(self) -> None:
        if self._inserting:
            self._inserting.result()

    def _flush(self) -> None:
        for is_live, table in ((True, "ingested.points"), (False, "ingested.displaced_points")):
            if waiting := self._waiting[is_live]:
                data = _point_table(waiting, is_live)
                self._wait()
                self._inserting = self._thread.submit(insert_arrow, self._connection, table, data)
        self._waiting, self._n_waiting = {True: [], False: []}, 0


def _point_table(waiting: Sequence[tuple[int, PointRows]], is_live: bool) -> pa.Table:
    batches = [batch for _, batch in waiting]
    sizes = [len(batch.points) for batch in batches]

    def joined(columns: list[Floats | None]) -> Floats | None:
        if all(column is None for column in columns):
            return None
        return np.concatenate(
            [np.full(n, np.nan) if c is None else c for c, n in zip(columns, sizes, strict=True)]
        )

    lines = np.concatenate([batch.points.line for batch in batches])
    shifts = np.concatenate([batch.points.record for batch in batches]) - lines
    seqs = [
        np.arange(b.seq, b.seq + n) if isinstance(b.seq, int) else b.seq
        for b, n in zip(batches, sizes, strict=True)
    ]
    times = joined([batch.points.time for batch in batches])
    columns = {
        "series_id": pa.array(np.repeat(np.array([series_id for series_id, _ in waiting], np.int32), sizes)),
        "seq": pa.array(np.concatenate(seqs)),
        "step": _nullable(joined([batch.points.step for batch in batches]), pa.int64()),
        "epoch": _nullable(joined([batch.epoch for batch in batches]), pa.int32()),
        "logged_at": _nullable(None if times is None else np.rint(times * 1e6), pa.timestamp("us")),
        "raw_value": pa.array(np.concatenate([batch.points.value for batch in batches])),
        "source_line": pa.array(lines),
        "n_returns_before": pa.array(shifts, mask=shifts == 0) if shifts.any() else None,
        "logged_epoch": _nullable(joined([batch.points.epoch for batch in batches]), pa.float64()),
        "batch": _nullable(joined([batch.points.batch for batch in batches]), pa.int64()),
    }
    if not is_live:
        columns["fate"] = pa.array([batch.fate for batch in batches]).take(
            np.repeat(np.arange(len(sizes)), sizes)
        )
        attempts = [np.broadcast_to(batch.attempt, size) for batch, size in zip(batches, sizes, strict=True)]
        columns["attempt"] = pa.array(np.concatenate(attempts))
    return pa.table({name: column for name, column in columns.items() if column is not None})


def _nullable(column: Floats | None, kind: pa.DataType) -> pa.Array | None:
    """NaN becomes NULL."""
    if column is None:
        return None
    is_known = ~np.isnan(column)
    validity = None if is_known.all() else pa.py_buffer(np.packbits(is_known, bitorder="little"))
    with np.errstate(invalid="ignore"):
        values = (
            column if kind == pa.float64() else column.astype(np.int32 if kind == pa.int32() else np.int64)
        )
    return pa.Array.from_buffers(kind, len(column), [validity, pa.py_buffer(values)])
