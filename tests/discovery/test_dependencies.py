"""Whatever a layout lists or reads is followed, and nothing else is."""

import os

import pytest

from pipeline.discovery.dependencies import Dependencies
from pipeline.discovery.walk import walk
from pipeline.reading.layout import Folder
from pipeline.refresh import roots_digest
from tests.samples.json_logs import SAMPLES
from tests.support.installation import Installation
from tests.support.logs import steps
from tests.support.stories import ALONE, Stories

story = Stories()
PLUG_IN = r"""
from pipeline.reading.columns import series_named
from pipeline.reading.format import Format
from pipeline.reading.layout import Layout, checkpoints_named
from pipeline.reading.readers import LineReader


class Reader(LineReader):
    def read_lines(self, lines, out):
        for line in lines.containing(b"@ "):
            _, step, value = line.text.split()
            out.add_value(series_named("val_loss"), line, float(value), step=int(step))


def declared(name, layout):
    is_own = lambda probe: probe.head.startswith(f"# {name}".encode())
    return Format(name=name, description="", framework=name, recognise=is_own, reader=Reader, layout=layout)


FILES = checkpoints_named(r"(?P<step>\d+)\.(pdparams|npz)")
FOLDERS = checkpoints_named(r"step_(?P<step>\d+)", within=("saved",))
FORMATS = [
    declared("files", Layout(find_checkpoints=FILES)),
    declared("folders", Layout(find_checkpoints=FOLDERS, weight_suffixes=(".npz", ".pdparams"))),
]
"""


def _with_plug_ins(lab, request):
    installed = Installation(lab)
    installed.add_plug_in("paddle_reader", PLUG_IN)
    installed.add_plug_in("resuming_reader", RESUMING)
    return installed.refresh


with_plug_ins = Stories(refresher=_with_plug_ins)


@with_plug_ins
def test_a_plug_ins_checkpoints_are_followed_whatever_their_suffix(stage):
    stage.write_all({"a/log.txt": "# files\n@ 1 0.9\n@ 2 0.5\n@ 3 0.7\n", "a/2.pdparams": b"w"})
    stage.write_all(
        {"b/log.txt": "# folders\n@ 1 1.9\n@ 2 1.5\n@ 3 1.7\n", "b/saved/step_2/m.pdparams": b"w"}
    )

    def selected(tally):
        assert stage.own(tally.changed_runs) in ([], ["a", "b"])
        query = "select step from best_checkpoints where is_selected and checkpoint_status = 'on_disk'"
        return stage.column(f"{query} order by run_id")

    assert selected((yield)) == [2, 2]
    for name in ("a/2.pdparams", "b/saved/step_2/m.pdparams"):
        (stage.root / name).unlink()
    assert selected((yield)) == []
    stage.write_all({"a/3.npz": b"w", "b/saved/step_3/m.npz": b"w"})
    assert selected((yield)) == [3, 3]
    stage.write_all({"data/train/1.npz": b"samples", "a/plot.png": b"image", "a/README.md": "Notes"})
    assert (yield).is_idle
    for name in ("a/3.npz", "b/saved/step_3/m.npz"):
        (stage.root / name).unlink()
    assert selected((yield)) == []


@story
def test_a_fairseq2_score_that_arrives_later_is_seen(stage):
    files = SAMPLES["fairseq2-jsonl"]()
    query = "select trainer_best_step from ingested.runs where run_id = ?"
    score = files.pop("checkpoints/scores/step_200.txt")
    stage.write_all(files | {"checkpoints/scores/step_400.txt": "-43.0\n"}, under="a")
    yield
    assert stage.column(query, f"{stage.name}/a") == [400]
    for content, best in ((score, 200), ("-44.0\n", 400)):
        stage.write("a/checkpoints/scores/step_200.txt", content)
        assert stage.own((yield).changed_runs) == ["a"]
        assert stage.column(query, f"{stage.name}/a") == [best]


@story
def test_the_python_settings_of_mmengine_are_read_and_followed(stage):
    stage.write_all(SAMPLES["mmengine"](), under="a")
    yield
    query = "select value from params where name = 'train_cfg.max_epochs'"
    assert stage.column(query) == ["2"]
    yield ALONE
    seen_by_sensor = roots_digest(stage.lab.config())
    stage.write("a/20250301_080000/vis_data/config.py", "train_cfg = dict(max_epochs=3)\n")
    assert roots_digest(stage.lab.config()) != seen_by_sensor
    yield
    assert stage.column(query) == ["3"]


def test_a_new_or_growing_log_leaves_the_other_runs_of_its_folder_alone(lab):
    lab.write_all({"logs/a.jsonl": steps(10, 30), "logs/b.jsonl": steps(10, 30, loss=2.0)})
    lab.refresh()
    lab.append("logs/b.jsonl", steps(40, 40))
    lab.write("logs/c.jsonl", steps(10, 20, loss=3.0))
    tally = lab.refresh()
    assert (tally.new_runs, tally.changed_runs, tally.n_points_loaded) == (["logs#c"], ["logs#b"], 6)


def test_a_data_set_is_never_examined(lab, monkeypatch):
    lab.write_all({"a/log.jsonl": steps(10, 30), "a/1.npy": b"sample", "data/1.wav": b"sample"})
    examined, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **more: examined.append(str(path)) or stat(path, **more))
    lab.refresh()
    assert str(lab.root / "a") in examined
    assert not [path for path in examined if path.endswith((".npy", ".wav"))]
    assert {name for files in walk(lab.config()).files.values() for name in files} == {"log.jsonl"}


def test_an_excluded_file_is_not_found_by_name(lab):
    lab.write_all({"a.py": "", "b.py": ""})
    lab.configure('exclude = ["a.py"]')
    assert Dependencies().folder(str(lab.root), walk(lab.config())).matching("*.py") == ["b.py"]


@pytest.mark.parametrize(
    ("ask", "changed"),
    [
        (lambda run: run.subfolders.get(run.path), "run/new/x.txt"),
        (lambda run: list(run.listing[run.path]), "run/new.txt"),
        (lambda run: f"{run.path}/new" in run.listing, "run/new/x.npz"),
        (lambda run: dict(run.files), "run/a.txt"),
        (lambda run: run.files.get(".done"), "run/.done"),
        (lambda run: list(run.walk()), "run/1/2/3/4/5/6/7/deep.txt"),
        (lambda run: "new.txt" in run.parent.parent.files, "../new.txt"),
        (lambda run: Folder(run.path, run.listing, run.subfolders).read_text("a.txt"), "run/a.txt"),
    ],
)
def test_every_way_of_asking_is_recorded(lab, ask, changed):
    lab.write_all({"top/run/a.txt": "1", "top/run/1/2/3/4/5/6/7/deep.txt": "1"})
    ask((asked := Dependencies()).folder(str(lab.root / "top/run"), walk(lab.config())))

    def answers():
        listing = walk(lab.config())
        return asked.ask_again(
            listing, lambda path: (list(listing.files[path]), listing.subfolders.get(path))
        )

    before = answers()
    lab.write("top/other/unrelated.txt", "1")
    assert answers() == before
    lab.write(f"top/{changed}", "22")
    assert answers() != before


RESUMING = """
from dataclasses import replace

from pipeline.formats.generic.jsonl import FORMATS as GENERIC
from pipeline.reading.layout import Layout


def resumes(later, earlier):
    return earlier[0] if earlier and "RESUMED" in later.folders[0].files else None


LAYOUT = Layout(launch_number=lambda path: int(path[-1]) if path[-1].isdigit() else None, resumes=resumes)
MINE = replace(GENERIC[0], name="mine", framework="mine", recognise=lambda probe: probe.name == "log")
FORMATS = [replace(MINE, layout=LAYOUT)]
"""


@with_plug_ins
def test_what_a_grouping_hook_asks_is_followed(stage):
    stage.write_all({"a/0/log": steps(10, 30), "a/1/log": steps(40, 60)})
    yield
    assert stage.scalar("select count(*) from runs") == 2
    yield ALONE
    stage.write("a/1/RESUMED", "")
    yield
    assert stage.scalar("select count(*) from runs") == 1
