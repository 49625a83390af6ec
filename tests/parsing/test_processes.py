"""Worker processes give what one thread gives."""

import subprocess
import sys

import pytest

from pipeline.parsing import executors
from pipeline.refresh import refresh
from tests.samples.everything import SAMPLES
from tests.support.lab import Lab

TABLES = ("metrics", "leaderboard", "source_files", "params", "decodings", "utterances")


@pytest.mark.every_model
def test_spawned_and_forked_workers_load_every_format_alike(lab, monkeypatch):
    for name, sample in SAMPLES.items():
        lab.write_all(sample(), under=name)
    refresh(lab.config(workers=1))
    spawned, forked = Lab(lab.directory / "spawned"), Lab(lab.directory / "forked")
    monkeypatch.setattr(executors, "PROCESSES_FROM_BYTES", 0)
    refresh(spawned.config(lab.root, workers=2))
    script = "from pipeline import cli; import pipeline.parsing.executors as e; "
    script += "e.PROCESSES_FROM_BYTES = 0; cli.main()"
    arguments = ["ingest", lab.root, "--workers", "2", "--warehouse", forked.warehouse]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)
    for table in TABLES:
        found = [repr(each.query(f"from {table} order by all")) for each in (lab, spawned, forked)]
        assert found[0] == found[1] == found[2], table
