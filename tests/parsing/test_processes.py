"""Worker processes give what one thread gives."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from pipeline.parsing import executors
from pipeline.parsing.transfer import Parcel
from pipeline.records import Points
from pipeline.refresh import refresh
from tests.samples.everything import SAMPLES
from tests.support.lab import Lab

TABLES = ("metrics", "leaderboard", "source_files", "params", "decodings", "utterances")


@pytest.mark.parametrize("by_file", [False, True])
def test_a_parcel_arrives_whole_and_shared_columns_stay_shared(by_file, tmp_path):
    def sent(items):
        if not by_file:
            return pickle.loads(pickle.dumps(Parcel(items))).items
        unpack, arguments = Parcel(items).reduce_to_file(str(tmp_path))
        return unpack(*arguments).items

    rows, steps = np.arange(1, 4), np.array([10, np.nan, 30])
    items = [
        Points(rows, rows, np.array([0.5, np.inf, np.nan]), steps),
        Points(rows.copy(), rows + 5, np.array([-0.0, 1, 2]), steps.copy(), time=steps + 1),
        Points(rows[:1], rows[:1], np.ones(1)),
        Points(rows[::2], rows[::2], steps[::2]),
        Points(rows[1:], rows[1:], steps[1:]),
    ]
    arrived = sent(items)
    assert repr(arrived) == repr(items)
    assert arrived[0].step is arrived[1].step
    assert sent([]) == [] and not list(tmp_path.iterdir())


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
