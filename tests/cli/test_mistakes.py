"""The usual mistakes each get one sentence and the right exit status."""

import os
import signal
import subprocess
import time

import duckdb
import pytest
from click.testing import CliRunner

from pipeline.cli import epochal

UNBUFFERED = os.environ | {"PYTHONUNBUFFERED": "1"}
READERS = [
    ["runs"],
    ["show", "a"],
    ["leaderboard"],
    ["best"],
    ["compare", "a", "b"],
    ["sql", "runs"],
    ["report"],
]


@pytest.mark.parametrize("arguments", [*READERS, ["forget", "a"]])
def test_no_warehouse_yet(fresh, arguments):
    assert "run `epochal ingest ROOT`" in fresh.error(*arguments)
    assert not fresh.warehouse.exists()


def test_a_corrupt_warehouse_is_left_alone(fresh, root):
    fresh.warehouse.write_bytes(b"not a database" * 1000)
    assert "restore a backup" in fresh.error("runs")
    assert "restore a backup" in fresh.error("ingest", root)
    assert fresh.warehouse.read_bytes() == b"not a database" * 1000


def test_a_directory_given_as_the_warehouse(fresh):
    fresh.warehouse.mkdir()
    assert "is a directory" in fresh.error("runs", status=2)


def test_a_database_that_is_no_warehouse(fresh):
    duckdb.connect(fresh.warehouse).close()
    assert "holds no Epochal warehouse" in fresh.error("runs")


def test_a_warehouse_from_a_later_release(cli, fresh):
    fresh.warehouse.write_bytes(cli.warehouse.read_bytes())
    with duckdb.connect(fresh.warehouse) as connection:
        connection.execute("update ingested.meta set value = '99' where name = 'format_version'")
    assert "upgrade Epochal" in fresh.error("sql", "runs")


def test_a_wrong_root(fresh, tmp_path):
    assert str(tmp_path / "absent") in fresh.error("ingest", tmp_path / "absent")
    assert not fresh.warehouse.exists()


def test_a_warehouse_where_nothing_can_be_written(fresh, root, tmp_path):
    (tmp_path / "file").touch()
    fresh.warehouse = tmp_path / "file" / "experiments.duckdb"
    assert str(tmp_path / "file") in fresh.error("ingest", root)


def test_a_misspelt_key(fresh, tmp_path):
    (tmp_path / "epochal.toml").write_text('rots = ["logs"]')
    assert "'roots'" in fresh.error("ingest", "--config", tmp_path / "epochal.toml", status=2)


def test_a_misspelt_command():
    result = CliRunner().invoke(epochal, ["leaderbord"])
    assert result.exit_code == 2
    assert "'leaderboard'" in result.stderr


def test_the_report_never_replaces_the_warehouse(cli):
    assert "the warehouse itself" in cli.error("report", "--output", cli.warehouse, status=2)


@pytest.mark.parametrize(
    ("stop", "status", "message"),
    [
        pytest.param(lambda process: process.stdout.close(), 0, b"", id="head"),
        pytest.param(
            lambda process: process.send_signal(signal.SIGINT), 130, b"Error: Interrupted.\n", id="ctrl-c"
        ),
    ],
)
def test_being_stopped_midway(cli, stop, status, message):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with cli.start("sql", "from range(1000000)", "--format", "csv", **pipes) as process:
        assert process.stdout.readline() == b"range\n"
        stop(process)
        _, errors = process.communicate()
    assert (process.returncode, errors) == (status, message)


def test_ctrl_c_stops_a_query_that_duckdb_is_busy_with(cli):
    endless = "select sum(hash(range)) from range(100_000_000_000)"
    with cli.start("sql", endless, "--format", "csv", stdout=subprocess.PIPE, env=UNBUFFERED) as process:
        try:
            process.stdout.readline()
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=20) == 130
        finally:
            process.kill()
