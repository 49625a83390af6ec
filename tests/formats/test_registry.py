"""A reader from another package: the example in the docs, installed as a package would be."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.cli import COMMAND

PROJECT = Path(__file__).parents[2]
GUIDE = (PROJECT / "docs/formats.md").read_text().partition("## Adding a format")[2]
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
