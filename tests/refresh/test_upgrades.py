"""An edit to the code or to [[formats]] refreshes what it affects, and no more."""

import shutil

import msgspec
import pytest

from pipeline.store.connection import attached, rows
from tests.samples.json_logs import SAMPLES
from tests.samples.trackers import EVENT_FILE, START, event_file
from tests.support.installation import Installation
from tests.support.logs import steps, train

TAKES_OVER = """
from dataclasses import replace

from pipeline.formats.generic.jsonl import FORMATS as GENERIC

FORMATS = [replace(GENERIC[0], name="mine", recognise=lambda probe: b"mine" in probe.head)]
"""
DIGESTS = """
import json
from pipeline.config import Config
from pipeline.formats.registry import known_formats
from pipeline.parsing.format_digests import FormatDigests
from pipeline.state import digests

def taken():
    code, whole = FormatDigests(known_formats(), ()), digests.Digests.of(Config())
    found = {name: code.reader(name) for name in known_formats()}
    found |= {"code": whole.code, "models": whole.models}
    return found | {"stages": digests.code_digest(digests.with_imports("pipeline.refresh"))}

reached = {}
for name in json.loads(__import__("sys").argv[1]):
    before = taken()
    with open(f"pipeline/{name}", "a") as file:
        file.write("# Edited.\\n")
    for cached in (digests._sources, digests._module_digest, digests.models_code_digest):
        cached.cache_clear()
    reached[name] = [key for key, value in taken().items() if value != before[key]]
print(json.dumps(reached))
"""


@pytest.fixture
def installed(lab):
    return Installation(lab)


def test_each_part_of_the_code_reaches_its_own_digests(installed):
    unrelated = ["cli/best.py", "report/page.py", "queries/export.py", "orchestration/assets.py"]
    stages = ["state/rows.py", "refresh/load.py", "store/loading.py", "grouping/run_ids.py"]
    stages += ["validation/facts.py", "discovery/walk.py", "formats/generic/layout.py"]
    others = [
        "state/catalog.py",
        "records.py",
        "reading/source.py",
        "metrics/units.py",
        "store/models/building.py",
    ]
    others += ["formats/timm.py", "formats/megatron.py", "formats/wenet/directory.py"]
    found = installed.run(DIGESTS, msgspec.json.encode(unrelated + stages + others))
    reached = {name: set(keys) for name, keys in found.items()}
    assert not any(reached[name] for name in unrelated)
    assert all(reached[name] == {"code", "stages"} for name in stages[:-1])
    assert "stages" in reached["formats/generic/layout.py"] & reached["metrics/units.py"]
    assert (
        reached["records.py"] == reached["reading/source.py"] >= {"stages", "tensorboard", "fairseq2-jsonl"}
    )
    assert reached["state/catalog.py"] & {"stages", "fairseq2-jsonl"} == {"stages"}
    assert "models" in reached["store/models/building.py"]
    # A notebook's cells are read by whichever format knows their output.
    assert {name for name in reached["formats/timm.py"] if "timm" not in name} == {"code", "notebook"}
    assert any("wenet" in name for name in reached["formats/wenet/directory.py"])
    # Trackers read what Megatron logged by its convention.
    assert "tensorboard" in reached["formats/megatron.py"]
    assert not reached["formats/megatron.py"] & {"stages", "mmengine"}


def test_an_upgrade_reads_only_the_files_of_the_formats_that_changed(lab, installed):
    lab.write_all(SAMPLES["detr-jsonl"](), under="detr")
    lab.write_all({"plain/log.jsonl": steps(10, 30), "mine/log.jsonl": steps(10, 30, loss=2.0, mine=1)})
    installed.refresh()

    installed.edit("pipeline/formats/detr.py", '"acc1")', '"acc5")')
    done = installed.refresh()
    assert (done.n_files_parsed, done.changed_runs) == (1, ["detr"])

    installed.add_plug_in("my_reader", TAKES_OVER)
    done = installed.refresh()
    assert (done.n_files_parsed, done.changed_runs) == (1, ["mine"])
    assert lab.column("select framework from runs where run_id = 'mine'") == ["mine"]

    installed.edit("pipeline/formats/timm.py")
    done = installed.refresh()
    assert (done.n_files_parsed, done.changed_runs) == (0, [])
    installed.edit("pipeline/cli/best.py")
    assert installed.refresh().is_idle

    installed.edit("sql/marts/runs.sql", "\nselect", "\n-- Edited.\nselect")
    done = installed.refresh()
    assert (done.is_published, done.n_files_parsed, done.changed_runs) == (True, 0, [])
    assert lab.query("from superseded_metrics") == []


def test_a_configured_format_reaches_only_the_files_that_it_matches(lab):
    block = "[[formats]]\nname = '{0}'\nfiles = '{0}.*'\nlines = [{{regex = '{1}'}}]\n".format
    lab.write_all({"a/a.txt": "at 1: 0.5 0.25\n", "b/b.txt": "at 1: 0.75\n", "c/c.jsonl": [train(1, 2.5)]})
    first, second = r"at (?P<step>\d+): (?P<loss>\S+)", r"at (?P<step>\d+): \S+ (?P<loss>\S+)"
    lab.configure(block("a", first) + block("b", first))
    lab.refresh()
    for configuration, changed, values in (
        (block("a", second) + block("b", first), "a", [0.25, 0.75, 2.5]),
        (block("a", second) + block("b", first) + block("c", r"(?P<loss>\d)}"), "c", [0.25, 0.75, 5]),
    ):
        lab.configure(configuration)
        tally = lab.refresh()
        assert (tally.n_files_parsed, tally.changed_runs) == (1, [changed])
        assert lab.column("select value from metrics order by run_id") == values


def outlines(warehouse):
    query = (
        "select source_path, first_loss, description from ingested.tracks join ingested.files using (file_id)"
    )
    with attached(warehouse, read_only=True) as connection:
        found = rows(connection, query)
    return {path: (loss, msgspec.msgpack.decode(stored)["outline"]) for path, loss, stored in found}


def test_outlines_are_made_again_from_stored_points_even_for_purged_runs(lab, installed):
    by_epoch = [
        call
        for epoch in range(1, 5)
        for call in (
            *((epoch * 40 + batch, {"Loss/train": 9 - epoch - batch / 64}) for batch in (10, 20, 30)),
            (epoch, {"Loss/val": 5 - epoch}),
        )
    ]
    lab.write(f"purged/by_epoch/{EVENT_FILE}", event_file(*by_epoch, start=START + 0.1234567))
    lab.write_all(
        {"kept/log.jsonl": steps(10, 90), "purged/resumed/log.jsonl": steps(20, 90) + steps(50, 120)}
    )
    installed.refresh()
    before = outlines(lab.warehouse)

    installed.edit("pipeline/grouping/outlines.py", "OPENING_POINTS = ", "OPENING_POINTS = 1 + ")
    installed.edit("pipeline/grouping/outlines.py", "openings[0].values[0]", "openings[0].values[1]")
    installed.refresh(rebuilt := lab.directory / "rebuilt/w.duckdb")
    shutil.rmtree(lab.root / "purged")
    assert installed.refresh().n_files_parsed == 0
    after = outlines(lab.warehouse)
    assert after == outlines(rebuilt)
    assert all(after[path][part] != before[path][part] for path in before for part in (0, 1))
