"""A reader from another package: the example in the docs, installed as a package would be."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from pipeline.formats.trackers.known import conventions
from tests.samples.trackers import EVENT_FILE, event_file
from tests.support.cli import COMMAND
from tests.support.installation import Installation

PROJECT = Path(__file__).parents[2]
GUIDE = (PROJECT / "docs/formats/plug-ins.md").read_text()
EXAMPLES = dict(re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL))


@pytest.fixture
def module(lab):
    site = lab.directory / "site"
    details = site / "tally_reader-1.0.dist-info"
    details.mkdir(parents=True)
    (details / "METADATA").write_text("Metadata-Version: 2.1\nName: tally-reader\nVersion: 1.0\n")
    ((group, entries),) = tomllib.loads(EXAMPLES["toml"])["project"]["entry-points"].items()
    (details / "entry_points.txt").write_text(f"[{group}]\ntally = {entries['tally']}\n")
    (site / "tally_reader.py").write_text(EXAMPLES["python"])
    lab.write("run/counts.txt", "# tally\n@ 100 val_loss 0.5\n@ 200 val_loss 0.25\n@ 300 val_loss\n")
    return site / "tally_reader.py"


def ingest(lab, module):
    command = [*COMMAND, "ingest", lab.root, "--warehouse", lab.warehouse, "--config", lab.config_file]
    environment = os.environ | {"PYTHONPATH": str(module.parent)}
    return subprocess.run(command, cwd=PROJECT, env=environment, capture_output=True, text=True)


def test_a_plug_in_is_found_and_editing_it_reads_its_files_again(lab, module):
    assert ingest(lab, module).returncode == 0
    assert lab.query("select run_id, framework, best_value from runs") == [("run", "tally", 0.25)]
    assert lab.column("select source_line from rejected_records") == [4]

    module.write_text(module.read_text().replace("float(value)", "float(value) * 8"))
    assert ingest(lab, module).returncode == 0
    assert lab.query("select step, value from metrics order by seq") == [(100, 4), (200, 2)]
    assert lab.query("from superseded_metrics") == []


def test_a_plug_in_that_does_not_load_is_named(lab, module):
    module.write_text("FORMATS = ['tally']\n")
    done = ingest(lab, module)
    assert done.returncode == 2
    assert "plug-in tally (tally_reader:FORMATS) does not load" in done.stderr


FRAMEWORK = """
from dataclasses import replace

from pipeline.formats.trackers.convention import Convention, by_epoch
from pipeline.reading.layout import Layout
from pipeline.records import Series


class TallyConvention(Convention):
    inner_folders = ("(counted)",)

    def is_shown_by(self, clues):
        return "tally score" in clues.names

    def series(self, name, points, scalars):
        return Series("valid", name, "loss", scalars.folder) if name == "tally score" else None

    def place(self, series, points, scalars):
        yield series, by_epoch(points)


layout = Layout(first_step=0, loss_weight="n_examples")
FORMATS = [replace(FORMATS[0], framework="tally", convention=TallyConvention, layout=layout)]
"""


def test_a_plug_in_states_its_frameworks_facts_and_comes_before_built_in_ones(lab, module):
    installed = Installation(lab)
    module.write_text(module.read_text() + FRAMEWORK)
    # `hp_metric` alone would show Lightning.
    events = [(1, {"hp_metric": -1, "tally score": 0.5}), (2, {"tally score": 0.25})]
    lab.write(f"tracked/counted/{EVENT_FILE}", event_file(*events))
    installed.refresh()
    facts = "select framework, first_step, loss_weight from ingested.runs where run_id = 'tracked'"
    assert lab.query(facts) == [("tally", 0, "n_examples")]
    points = "select dataset, metric, step, epoch, value from metrics where run_id = 'tracked' order by seq"
    assert lab.query(points) == [("counted", "loss", None, 1, 0.5), ("counted", "loss", None, 2, 0.25)]

    module.write_text(module.read_text().replace('"loss", scalars', '"perplexity", scalars'))
    installed.refresh()
    assert {row[1] for row in lab.query(points)} == {"perplexity"}


def test_built_in_conventions_are_tried_in_a_fixed_order():
    assert list(conventions()) == [
        *("huggingface", "lightning", "keras", "ultralytics", "megatron", "mmengine"),
        *("icefall", "espnet2", "fairseq", "fairseq2", "speechbrain", "wenet"),
        *("catboost", "ray", "stable-baselines3", "detectron2", ""),
    ]
