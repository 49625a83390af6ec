"""MLflow's SQLite store: one database with many runs."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pipeline import filesystem, limits
from pipeline.errors import BadFile
from pipeline.formats.mlflow.file_store import describe_run
from pipeline.formats.mlflow.own_metrics import interpreted
from pipeline.formats.trackers.convention import Clues
from pipeline.formats.trackers.known import convention_of
from pipeline.formats.trackers.scalars import Scalars
from pipeline.reading.columns import clock_seconds
from pipeline.reading.format import Format, Probe
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.settings import flatten
from pipeline.reading.source import Source, decode
from pipeline.records import Points

if TYPE_CHECKING:
    from sqlite3 import Connection

_SCHEMA_WITHIN_BYTES = 2 * limits.MIB
_JOURNALS = ("-wal", "-journal")
_TABLES = {"experiments", "runs", "metrics", "params", "tags"}
_RUNS = """
    select cast(runs.run_uuid as text), cast(coalesce(nullif(runs.name, ''), tags.value) as text),
        cast(experiments.name as text), runs.status, runs.start_time
    from runs
    left join experiments using (experiment_id)
    left join tags on tags.run_uuid = runs.run_uuid and tags.key = 'mlflow.runName'
    where runs.lifecycle_stage is not 'deleted' and experiments.lifecycle_stage is not 'deleted'
        and runs.run_uuid is not null
    order by runs.start_time, runs.run_uuid
"""
_METRICS = """
    select cast(key as text), rowid, iif(is_nan, null, value), step, timestamp
    from metrics where run_uuid = ? order by timestamp, rowid
"""


def _recognise(probe: Probe) -> bool:
    if not probe.head.startswith(b"SQLite format 3\0"):
        return False
    if "mlflow" in probe.name.lower():  # A new store's schema may still be in its journal.
        return True
    with suppress(FileNotFoundError), filesystem.open_bytes(probe.path) as file:
        return b"run_uuid" in file.read(_SCHEMA_WITHIN_BYTES)
    return False


@contextmanager
def _private_copy(source: Source) -> Iterator["Connection"]:
    """Opens a copy, as even a reader writes beside a database, and its lock would hold up the training."""
    import sqlite3
    import tempfile

    with tempfile.TemporaryDirectory(prefix="epochal-") as directory:
        copy = Path(directory, "mlflow.db")
        with copy.open("wb") as file:
            file.writelines(source.blocks())
        for suffix in _JOURNALS:
            with (
                suppress(FileNotFoundError),
                filesystem.open_bytes(source.path + suffix) as journal,
                open(f"{copy}{suffix}", "wb") as file,
            ):
                shutil.copyfileobj(journal, file)
        try:
            with closing(sqlite3.connect(copy)) as database:
                database.text_factory = decode
                database.execute("pragma trusted_schema = off")
                yield database
        except (sqlite3.DatabaseError, UnicodeError) as error:
            raise BadFile(
                f"SQLite cannot read it as an MLflow store ({error}); unless it was being written, "
                "restore it or run `mlflow db upgrade`"
            ) from None


def _metrics_of(run: str, database: "Connection", out: Output) -> dict[str, Points]:
    rows: defaultdict[str, list[tuple[float | None, ...]]] = defaultdict(list)
    for record, (key, *row) in enumerate(database.execute(_METRICS, (run,)), 1):
        if key is None or any(isinstance(cell, str | bytes) for cell in row):
            out.reject(
                row[0], "this row of `metrics` is not numeric; correct or delete it", f"{key} {row[1:]}"
            )
        else:
            rows[key].append((record, *row))
    by_name = {}
    for key, found in rows.items():
        records, row_ids, value, step, milliseconds = np.array(found, np.float64).T.copy()
        # SQL has no infinity, so MLflow stores the largest double.
        value = np.where(np.abs(value) == sys.float_info.max, np.copysign(np.inf, value), value)
        points = Points(records.astype(np.int64), row_ids.astype(np.int64), value)
        by_name[key] = replace(points, step=step if step.any() else None, time=clock_seconds(milliseconds))
    return by_name


class StoreReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        with _private_copy(source) as database:
            tables = {
                name for (name,) in database.execute("select name from sqlite_master where type = 'table'")
            }
            if missing := sorted(_TABLES - tables):
                raise BadFile(
                    f"it has no table `{missing[0]}`, so it is no MLflow store; add it to `exclude`"
                )
            for run, name, experiment, status, started_ms in database.execute(_RUNS).fetchall():
                by_name = _metrics_of(run, database, out)
                if not by_name:
                    continue
                track = out.track(run)
                track.identity, track.label, track.experiment = run, name or run, experiment
                describe_run(track, status, started_ms)
                params = database.execute("select key, value from params where run_uuid = ?", (run,))
                track.params = flatten(dict(params.fetchall()))
                convention = convention_of(Clues(set(by_name), track.params))
                convention.describe(track, by_name)
                scalars = Scalars(by_name, tracker="mlflow", path=out.path, track=track)
                for series, points in interpreted(convention, scalars, by_name, by_name):
                    out.add(series, points, run)


FORMATS = [
    Format(
        name="mlflow-sqlite",
        description="MLflow's SQLite store",
        part_of="mlflow",
        recognise=_recognise,
        reader=StoreReader,
        may_be_empty=True,
        has_any_axis=True,
        is_always_labelled=True,
        also_reads=_JOURNALS,
    )
]
