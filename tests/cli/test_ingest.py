import shutil
import subprocess
import sys

import pytest

from tests.support.cli import write_run


@pytest.fixture
def logs(tmp_path):
    write_run(tmp_path / "logs/first", [40, 30])
    return tmp_path / "logs"


def test_it_prints_what_changed_and_the_leaders(fresh, logs):
    result = fresh("ingest", logs)
    assert "New: first" in result.stdout
    assert "valid wer: lower is better" in result.stdout
    assert result.stderr == ""
    again = fresh("ingest", logs).stdout
    assert again.startswith("Nothing changed")
    assert "valid wer" in again


def test_an_unchanged_ingest_imports_nothing_heavy(fresh, logs):
    fresh("ingest", logs)
    arguments = ["ingest", str(logs), "--warehouse", str(fresh.warehouse)]
    command = [sys.executable, "-X", "importtime", "-m", "pipeline", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "duckdb" in imported
    assert not imported & {"numpy", "pyarrow", "pandas", "dagster", "rich", "plotly", "plotext"}


def test_a_terminal_gets_a_progress_bar(fresh, logs):
    assert "━" in fresh.on_terminal("ingest", logs, columns=80)


def test_strict_fails_on_a_bad_record_after_publishing_the_rest(fresh, logs):
    lines = ['{"step": 1, "loss": 2.5}', '{"step": 2, "loss": ', '{"step": 3, "loss": 1.5}', ""]
    (logs / "second").mkdir()
    (logs / "second/metrics.jsonl").write_text("\n".join(lines))
    assert "metrics.jsonl:2:" in fresh("ingest", logs, "--strict", status=1).stderr
    assert len(fresh.rows("runs")) == 2
    assert "1 rejected record" in fresh("ingest", logs).stderr
    fresh("ingest", logs, "--strict", status=1)


def test_forget_removes_missing_runs_and_warns_of_those_that_come_back(fresh, logs):
    write_run(logs / "purged", [50, 45])
    fresh("ingest", logs)
    shutil.rmtree(logs / "purged")
    assert "kept: purged" in fresh("ingest", logs).stdout
    result = fresh("forget", "--missing")
    assert (result.stdout, result.stderr) == ("Forgot purged\n", "")
    assert "No run matches" in fresh.error("forget", "first", "other")
    assert "`exclude`" in fresh("forget", "fir").stderr
    assert fresh.rows("runs") == []
    assert "New: first" in fresh("ingest", logs).stdout
