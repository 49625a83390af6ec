"""The built wheel, used from an empty environment and another directory. Run by `make package`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
COUNT_ROWS = """
import duckdb, json, sys
connection = duckdb.connect(sys.argv[1], read_only=True).execute("set enable_progress_bar = false")
tables = connection.execute("select table_name from information_schema.tables where table_schema = 'main'")
counts = {name: len(connection.execute(f"from {name}").fetchall()) for (name,) in tables.fetchall()}
print(json.dumps([duckdb.__version__, counts]))
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment(directory, requirement, *options):
    run(UV, "venv", "--python", sys.executable, directory, cwd=directory.parent)
    run(UV, "pip", "install", "--python", directory, requirement, *options, cwd=directory.parent)
    return directory / "bin"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A directory in which the installed command has ingested the examples, through Dagster."""
    directory = tmp_path_factory.mktemp("newcomer")
    run(UV, "build", "--out-dir", directory / "dist", PROJECT, cwd=directory)
    (wheel,) = (directory / "dist").glob("*.whl")
    programs = environment(directory / "env", wheel, "--constraint", PROJECT / "requirements.lock")
    shutil.copytree(PROJECT / "examples/lab", directory / "exp")
    run(programs / "epochal", "ingest", "--dagster", "exp", cwd=directory)
    return directory


def test_the_wheel_answers_from_the_command_line_and_from_python(work):
    paths = run(work / "env/bin/epochal", "best", "whisper/small", "--paths", cwd=work)
    assert Path(paths.strip()).parent == work / "exp/whisper/small"
    script = "import pipeline; print(pipeline.__file__, len(pipeline.query('from runs')))"
    module, n_runs = run(work / "env/bin/python", "-c", script, cwd=work).split()
    assert (Path(module).is_relative_to(work / "env"), n_runs) == (True, "12")
    assert "whisper/small" in (work / "warehouse/experiments-report.html").read_text()


def test_a_slow_query_would_draw_no_bar_in_a_scripts_output(work):
    # DuckDB turns its bar on wherever Python has no main file, as under `-c` and in a notebook.
    script = "import pipeline, sys; print(pipeline.query(sys.argv[1]).squeeze())"
    setting = "select current_setting('enable_progress_bar')"
    assert run(work / "env/bin/python", "-c", script, setting, cwd=work) == "False\n"


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["s3://bucket/exp"], "epochal[s3]"),
        (["exp", "--full-refresh", "--scheduler", "inproc://absent"], "epochal[dask]"),
    ],
)
def test_a_missing_extra_is_named(work, arguments, extra, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    done = subprocess.run(
        [work / "env/bin/epochal", "ingest", *arguments], cwd=work, capture_output=True, text=True
    )
    assert (done.returncode, extra in done.stderr, len(done.stderr.splitlines())) == (2, True, 1)


def test_every_public_table_opens_in_duckdb_1_4(work):
    old = environment(work / "old", "duckdb==1.4.*", "pytz")
    (version, counts), (_, expected) = (
        json.loads(run(programs / "python", "-c", COUNT_ROWS, "warehouse/experiments.duckdb", cwd=work))
        for programs in (old, work / "env/bin")
    )
    assert version.startswith("1.4.")
    assert counts == expected and counts["leaderboard"] > 0
