import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from pipeline.errors import BadFile
from tests.samples.trackers import MLFLOW_RUN, SAMPLES
from tests.support.reading import assert_streams, read, read_text

CURVES = {
    "loss": [(2.5, 10), (math.nan, 20), (math.inf, 30), (0.1, 40)],
    "val/acc": [(0.5, 0), (0.75, 20), (0.625, 40)],
    "stepless": [(3, None), (2, None), (1, None)],
    "test_acc": [(0.7, None)],
}


def fill(uri):
    """Logs a finished run, a failed one and a deleted one. Returns the client and the first's id."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    experiment = client.create_experiment("birds", artifact_location="/nowhere")
    ids = []
    for name, status in (("owl", "FINISHED"), ("owl", "FAILED"), ("dodo", "FINISHED")):
        ids.append(run := client.create_run(experiment, run_name=name).info.run_id)
        client.log_param(run, "optimizer/lr", 0.01)
        for key, points in CURVES.items():
            for second, (value, step) in enumerate(points):
                client.log_metric(run, key, value, timestamp=1_700_000_000_000 + second * 1000, step=step)
        client.set_terminated(run, status)
    client.delete_run(ids[-1])
    return client, ids[0]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stores")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_DISABLE_TELEMETRY", "DO_NOT_TRACK", "MLFLOW_ALLOW_FILE_STORE"):
            patch.setenv(name, "true")
        patch.chdir(directory)
        yield directory, fill((directory / "files").as_uri()), fill(f"sqlite:///{directory}/sql/store.db")


def assert_same_history(ours, client, run, key):
    theirs = sorted(client.get_metric_history(run, key), key=lambda metric: metric.timestamp)
    values = [math.inf if metric.value > 1e308 else metric.value for metric in theirs]
    np.testing.assert_array_equal(ours.value, values)
    assert ours.time == [metric.timestamp / 1000 for metric in theirs]
    assert ours.step == [metric.step if any(m.step for m in theirs) else None for metric in theirs]


@pytest.mark.parametrize("key", CURVES)
def test_the_file_store_reads_as_in_mlflow(stores, key):
    directory, (client, run), _ = stores
    (path,) = directory.glob(f"files/*/{run}/metrics/{key}")
    found = read(path)
    assert found.track.identity == run
    assert_same_history(found.series(key), client, run, key)


def test_the_sqlite_store_reads_as_in_mlflow(stores):
    directory, _, (client, run) = stores
    found = read(directory / "sql/store.db")
    for key in CURVES:
        assert_same_history(found.series(key, track=run), client, run, key)
    described = [(t.label, t.experiment, t.outcome, t.params) for t in found.tracks.values()]
    assert described == [("owl", "birds", end, {"optimizer/lr": "0.01"}) for end in ("finished", "crashed")]


def test_a_live_log_ahead_is_read_and_nothing_is_written(tmp_path):
    (path := tmp_path / "mlflow.db").write_bytes(SAMPLES["mlflow-sqlite"]()["mlflow.db"])
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("pragma journal_mode = wal")
        writer.execute("insert into metrics values ('loss', 1, 1700000009000, 'r1', 8, 0)")
        before = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
        assert read(path).series("loss").step == [1, 2, 4, 8]
        assert {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()} == before
    read(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_row_with_text_is_rejected_and_a_foreign_database_refused(tmp_path):
    (path := tmp_path / "mlflow.db").write_bytes(SAMPLES["mlflow-sqlite"]()["mlflow.db"])
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("update metrics set value = 'oops' where rowid = 3")
        found = read(path)
        assert ([r.line for r in found.rejections], found.series("loss").step) == ([3], [1, 4])
        writer.execute("drop table metrics")
    with pytest.raises(BadFile, match="no table `metrics`"):
        read(path)


def test_a_truncated_database_is_refused():
    with pytest.raises(BadFile, match="SQLite cannot read it"):
        read_text(SAMPLES["mlflow-sqlite"]()["mlflow.db"][:1500], "mlflow.db")


def metric(text, key="loss"):
    return read_text(text, f"{MLFLOW_RUN}/metrics/{key}")


def test_lines_of_every_age_are_read():
    assert metric("1700000000000 2\n1700000001000 1\n").series("loss").step == [None, None]
    assert metric("1700000000000 2 5 wiki 0a1b\n1700000001000 1 6 wiki 0a1b\n").series("loss").step == [5, 6]


def test_a_bad_line_costs_that_line():
    found = metric("1700000000000 3 1\n1700000001000 two 2\n\n1700000002000 1 3\n")
    assert ([r.line for r in found.rejections], found.series("loss").line) == ([2], [1, 4])


@pytest.mark.parametrize(("tail", "steps"), [("1.25 20", [10, 20]), ("1.25 2", [10]), ("1.2", [10])])
def test_a_last_line_is_read_if_it_looks_whole(tail, steps):
    found = metric(f"1700000000000 2.5 10\n1700000001000 {tail}")
    assert (found.series("loss").step, found.rejections) == (steps, [])


def test_the_trainers_closing_mean_joins_no_curve():
    assert metric("1700000000000 2.5 90\n", "train_loss").series("train_loss").name == "run_mean_loss"
    curve = metric("1700000000000 2.5 90\n1700000001000 2 180\n", "train_loss")
    assert curve.series("train_loss").name == "loss"


@pytest.mark.parametrize("stride", [0, 7])
def test_it_streams(tmp_path, stride):
    (path := tmp_path / MLFLOW_RUN / "metrics/loss").parent.mkdir(parents=True)
    path.write_text("".join(f"{1_700_000_000_000 + i} {1 / (i + 1)} {i * stride}\n" for i in range(20)))
    assert_streams(path)
