"""Each rule decides a case of its own: a join is the stored reason, and without an apart the runs merge."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from pipeline.config import Config, FileSettings
from pipeline.formats.registry import known_formats
from pipeline.grouping import group
from pipeline.grouping.configured import configured_run
from pipeline.grouping.evidence import Surroundings
from pipeline.grouping.outlines import outline_of, set_description
from pipeline.grouping.overlap import whole_curves
from pipeline.grouping.rules import RULES, Join
from pipeline.records import Checkpoint, Points, Series, Track
from pipeline.state.catalog import Description, LogFile, TrackEntry
from pipeline.state.spool import Chunk
from pipeline.validation.knowledge import Knowledge
from tests.support.reading import folder_of

FIRST, SECOND = (3.1234, 2.2345, 1.3456, 1.2567), (4.9876, 3.8765, 2.7654, 2.6543)
CONSOLE, STATE, EVENTS = "hf-console", "hf-trainer-state", "tensorboard"
CONFIG = Config(files=(FileSettings("one/*", run="one"), FileSettings("each/*", one_run_per="file")))
_ids = count(1)


def log(path, format="table", values=FIRST, *, start=10, split="train", at=None, key="", **facts):
    """A track with one loss every ten steps. Tracks that are made later were written later."""
    number, rows = next(_ids), np.arange(len(values))
    presence, run_id = facts.pop("presence", "present"), facts.pop("run_id", None)
    file = LogFile(number, path, "/", presence, format, "loaded", None, 1, 100.0 * number, "", "", None)
    track = Track(facts.pop("framework", ""), [Series(split, "loss", "loss")], **facts)
    steps, times = (
        None if start is None else start + 10.0 * rows,
        None if at is None else 1e9 + at + 60.0 * rows,
    )
    chunks = {0: [Chunk.of(Points(rows + 1, rows + 1, np.array(values), steps, time=times))]}
    outline, home = outline_of(track, chunks), path.rpartition("/")[0]
    entry = TrackEntry(file, key, run_id, home, track.output_dir, track.identity, None)
    set_description(entry, Description(track, outline), known_formats()[format])
    entry.chunks = chunks
    return entry


def in_one_file(*entries):
    for entry in entries:
        entry.file = entries[0].file
    return entries


def crashed(path, **facts):
    return log(path, CONSOLE, FIRST[:3], outcome="crashed", **facts)


def died(path):
    entry = log(path, "failed-launch", outcome="crashed")
    entry.description, entry.chunks = Description(entry.track, outline_of(entry.track, {})), {}
    entry.first_loss = None
    return entry


def resumed(path, format="table", **facts):
    return log(path, format, SECOND, start=50, **facts)


def scores(path, format="table", **facts):
    return log(path, format, SECOND, split="valid", **facts)


def validated(entry, losses):
    entry.track.series.append(Series("valid", "loss", "loss"))
    entry.chunks[1] = [Chunk.of(replace(entry.chunks[0][0].load(), value=np.array(losses)))]
    outline = outline_of(entry.track, entry.chunks)
    set_description(entry, Description(entry.track, outline), known_formats()[entry.format])
    return entry


def by_epoch(entry, first):
    entry.chunks = {
        0: [Chunk.of(replace(entry.chunks[0][0].load(), step=None, epoch=first + np.arange(4.0)))]
    }
    entry.description = Description(entry.track, outline_of(entry.track, entry.chunks))
    return entry


def summing_up_epochs(entry):
    entry.track.series[0] = Series("train", "loss", "loss", grain="epoch")
    return by_epoch(entry, 1)


def summed_up(entry):
    entry.track.series.append(Series("train", "train_runtime", "elapsed_time", is_summary=True))
    return entry


def lightning_launches(directory):
    for number, start in ((0, 9), (1, 49)):
        (folder := directory / f"version_{number}/checkpoints").mkdir(parents=True)
        (folder.parent / "hparams.yaml").write_text("seed: 1")
        (folder / f"epoch={number}-step={start + 31}.ckpt").write_text("weights")
        path = f"{folder.parent}/metrics.csv"
        yield log(path, "lightning-csv", (FIRST, SECOND)[number], start=start, framework="lightning")


CASES = {
    "a launch that died, and no attempt at the other": lambda _: (log("a/x.log", CONSOLE), died("a/y.log")),
    "a [[files]] block": lambda _: (log("one/a/m.csv"), log("one/b/m.csv", values=SECOND)),
    "[[files]] blocks keep them apart": lambda _: (log("each/1.csv"), resumed("each/2.csv")),
    "a fresh start after a finished training": lambda _: (
        log("a/1", EVENTS, planned_steps=40),
        log("a/2", EVENTS, SECOND[:2]),
    ),
    "a fresh start after the earlier log left the disk": lambda _: (
        log("a/m.csv", presence="gone", run_id="new"),
        log("a/m.csv", values=SECOND[:2]),
    ),
    "a fresh start with other settings files": lambda _: (
        log("a/m.csv", presence="overwritten", run_id="old"),
        log("a/m.csv", values=SECOND[:2]),
    ),
    "another metric of the same folder": lambda _: (log("a/x.tsv", "dvclive"), scores("a/y.tsv", "dvclive")),
    "the scores of the same launch": lambda _: (log("a/1", EVENTS, at=0), scores("a/2", EVENTS, at=30)),
    "it would replace the end of a finished training": lambda _: (
        log("a/x.log", CONSOLE, outcome="finished"),
        log("a/y.log", CONSOLE, (1.41, 1.32), start=30),
    ),
    "it starts midway with the values of an untrained model": lambda _: (
        log("a/x.csv"),
        log("a/y.csv", values=SECOND, start=30),
    ),
    "it may only count from a later start": lambda _: (
        by_epoch(log("a/lstm.log", "text"), 0),
        by_epoch(log("a/cnn.log", "text", (2.2, 1.9, 1.8, 1.7)), 1),
    ),
    "two scripts that each print a training loss": lambda _: (
        log("a/tuning.ipynb", "notebook"),
        summing_up_epochs(log("a/baseline.ipynb", "notebook", SECOND)),
    ),
    "no position shows that it carries on": lambda _: (
        log("a/adam.txt", CONSOLE, start=None),
        log("a/sgd.txt", CONSOLE, SECOND, start=None),
    ),
    "no validation loss in common": lambda _: (
        validated(log("a/m.csv"), FIRST),
        validated(log("a/m.jsonl", "jsonl", SECOND, start=5), SECOND),
    ),
    "one file tells them apart": lambda _: in_one_file(log("a/m.csv", key="x"), resumed("a/m.csv", key="y")),
    "different tracker ids": lambda _: (log("a/1.csv", identity="x"), log("a/2.csv", identity="y")),
    "same tracker id": lambda _: (log("a/m.csv", identity="x"), log("b/m.csv", values=SECOND, identity="x")),
    "different output directories": lambda _: (
        log("a/1", output_dir="e/x"),
        resumed("a/2", output_dir="e/y"),
    ),
    "stored as the history of another run": lambda _: (
        log("a/1.csv", presence="gone", run_id="x"),
        resumed("a/2.csv", run_id="y"),
    ),
    "each has its own directory": lambda _: (
        log("a/m.jsonl", "jsonl"),
        log("a/m.csv", values=FIRST[2:], start=30),
        log("b/events", EVENTS),
        log("b/m.csv", values=FIRST[2:], start=30),
    ),
    "a fresh start with other settings": lambda _: (
        log("a/1", EVENTS, settings={"lr": "1"}),
        log("a/2", EVENTS, SECOND[:2], settings={"lr": "2"}),
    ),
    "different histories": lambda _: (log("a/1.json", STATE), resumed("a/2.json", STATE)),
    "a copy of the same log": lambda _: (log("a/m.csv"), log("a/m.csv.bak", values=FIRST[:3])),
    "a later version of the same file": lambda _: (
        log("a/m.csv", presence="overwritten"),
        log("a/m.csv", values=SECOND[:2]),
    ),
    "written at the same time": lambda _: (log("a/1.out", CONSOLE, at=0), resumed("a/2.out", CONSOLE, at=90)),
    "a fresh start that relaunches nothing": lambda _: (
        log("a/x.csv"),
        log("a/y.csv", values=(*FIRST[:3], 1.2568)),
        log("a/z.jsonl", "jsonl", [round(value, 3) for value in FIRST]),
    ),
    "same values in another format": lambda _: (log("a/m.csv"), log("a/m.jsonl", "jsonl")),
    "same values in another directory": lambda _: (log("a/m.csv"), log("b/m.jsonl", "jsonl")),
    "its framework shows that it resumed": lightning_launches,
    "a relaunch in the output directory of a crashed launch": lambda _: (
        crashed("a/x.out", output_dir="e"),
        log("a/y.out", CONSOLE, SECOND, output_dir="e"),
    ),
    "a relaunch in the output directory of an unfinished launch": lambda _: (
        log("a/1", EVENTS, FIRST[:2]),
        log("a/2", EVENTS, SECOND),
    ),
    "a relaunch after a crash, judging by its name": lambda _: (
        crashed("a/slurm-811.out"),
        log("a/slurm-840.out", CONSOLE, SECOND),
    ),
    "it carries on from another file": lambda _: (log("a/1.csv"), resumed("a/2.csv")),
    "it does not carry on from the other": lambda _: (
        log("a/x.csv", start=500, split="valid"),
        scores("a/y.csv", start=500),
    ),
    "a whole training that logged only scores": lambda _: (
        summed_up(scores("a/1", EVENTS, at=0)),
        log("a/2", EVENTS, at=900),
    ),
    "the same name with another split": lambda _: (log("a/x_train.csv"), scores("a/x_valid.csv")),
    "another file of the same logger": lambda _: (log("a/x.csv"), scores("a/y.csv")),
    "different frameworks": lambda _: (
        log("a/x", framework="keras"),
        scores("a/y", "jsonl", framework="timm"),
    ),
    "different values at the same step": lambda _: (log("a/m.csv"), log("a/m.jsonl", "jsonl", SECOND)),
    "a tracker's store holds runs from anywhere": lambda _: (
        log("a/m.csv"),
        scores("a/m.db", "mlflow-sqlite"),
    ),
    "the log names its checkpoint": lambda _: (
        log("a/log", "wenet-log", saves=[Checkpoint("exp/3.pt")]),
        scores("a/3.yaml", "wenet-sidecar", saved_with="3.pt"),
    ),
    "two formats written at the same time": lambda _: (log("a/m.csv", at=0), resumed("a/m", "jsonl", at=90)),
    "the only training of each format in the directory": lambda _: (log("a/m.csv"), resumed("a/m", "jsonl")),
    "each has a training curve of its own": lambda _: (
        log("a/x.csv"),
        log("a/y.csv", values=FIRST[::-1]),
        resumed("a/z.jsonl", "jsonl"),
    ),
    "a launch that died before its first step, and the run beside it": lambda _: (
        died("a/slurm-811.out"),
        died("a/slurm-840.out"),
    ),
    "an excerpt, and the log whose evaluations it repeats": lambda _: (
        validated(log("logs/x.txt", "text"), SECOND),
        validated(log("grepped/x.txt", "text", start=None), SECOND),
    ),
    "scores or settings in the run's directory": lambda _: (log("a/m.csv"), scores("a/m.jsonl", "jsonl")),
}


def grouped(entries):
    formats, warnings = known_formats(), []
    around = Surroundings(
        formats,
        Knowledge(CONFIG, formats).layout,
        folder_of,
        configured=lambda entry: configured_run(entry, CONFIG),
        curves=lambda entry: whole_curves(entry.track, entry.chunks),
        settings=lambda entry: Track("", params={"model": entry.run_id or "new"}),
        is_settled=lambda entry: False,
        warnings=warnings,
    )
    grouping = group.Grouping(entries, around)
    assert warnings == []
    return grouping


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.reason)
def test_rule(rule, tmp_path, monkeypatch):
    entries = list(CASES[rule.reason](tmp_path))
    grouping = grouped(entries)
    if isinstance(rule, Join):
        assert len(grouping.runs()) == 1
        assert set(grouping.decisions.values()) == {(rule.reason, rule.is_guess)}
    else:
        monkeypatch.setattr(group, "RULES", [other for other in RULES if other is not rule])
        assert len(grouped(entries).runs()) < len(grouping.runs())


LOSSES = (2.51234, 1.92345, 1.53456, 1.34567, 1.25678, 1.21789, 1.23891)


def evaluated(path, format="table", losses=LOSSES, **facts):
    return validated(log(path, format, [loss + 1 for loss in losses], **facts), losses)


@pytest.mark.parametrize(
    ("shown", "n_runs"),
    [
        (LOSSES, 1),
        (LOSSES[2:], 1),
        (LOSSES[4:], 2),
        (LOSSES[:5], 2),
        ((2.7, *LOSSES[1:]), 2),
    ],
    ids=["all", "a tail", "a tail that may be chance", "only the start", "one other value"],
)
def test_a_notebook_joins_the_log_whose_last_evaluations_it_shows(shown, n_runs):
    batches = log("logs/m_481234.csv", values=np.linspace(9, 1, 70))
    batches.track.series.append(Series("valid", "loss", "loss"))
    batches.chunks[1] = [Chunk.of(replace(batches.chunks[0][0].load()[9::10], value=np.array(LOSSES)))]
    outline = outline_of(batches.track, batches.chunks)
    set_description(batches, Description(batches.track, outline), known_formats()["table"])
    notebook = evaluated(
        "top/student_269001.ipynb", "notebook", [round(loss, 2 + (loss < 2)) for loss in shown], start=None
    )
    assert len(grouped([batches, notebook]).runs()) == n_runs


def test_a_bar_may_show_its_last_values_twice():
    notebook = evaluated("top/n.ipynb", "notebook", (*LOSSES, LOSSES[-1]))
    notebook.chunks[1][0].load().step[-1] = 70
    whole = validated(log("logs/m.csv", values=np.linspace(9, 1, 7)), LOSSES)
    whole.chunks[0] = log("logs/m.csv", values=np.linspace(9, 1, 70)).chunks[0]
    assert len(grouped([whole, notebook]).runs()) == 1


def test_an_excerpt_stays_apart_in_doubt():
    def excerpt(path="c/x.txt", **facts):
        return evaluated(path, "text", start=None, **facts)

    cases = {
        "two logs fit": (evaluated("a/x.txt", "text"), evaluated("b/x.txt", "text"), excerpt()),
        "other training losses": (validated(log("a/x.txt", "text", LOSSES[::-1]), LOSSES), excerpt()),
        "another job": (evaluated("a/slurm-811.out", "text"), excerpt("c/slurm-840.out")),
        "a block": (evaluated("each/x.txt", "text"), excerpt("each/y.txt")),
        "two in one file": (evaluated("a/x.txt", "text"), *in_one_file(excerpt(key="1"), excerpt(key="2"))),
    }
    assert [name for name, entries in cases.items() if len(grouped(entries).runs()) < len(entries)] == []


def test_a_choice_among_several_runs_goes_to_the_nearest_and_is_a_guess():
    short, long, later = log("a/x.csv"), log("a/y.csv", values=FIRST[::-1] * 5), resumed("a/z.csv")
    grouping = grouped([short, long, later])
    assert grouping.runs() == [[short, later], [long]]
    assert grouping.decisions[later] == ("it carries on from another file", True)
    assert grouping.decisions[long] == (None, False)


@pytest.mark.parametrize(
    ("one", "other", "is_relaunch"),
    [
        ("train.log.1", "train.log", True),
        ("train.1.log", "train.log.gz", True),
        ("gpt_2024-05-01_10-00-00.log", "gpt_2024-05-02_09-30-12.log", True),
        ("log-20240501T100000.txt", "log-20240502T093012.txt", True),
        ("train.sh.o81234", "train.sh.o81391", True),
        ("asr_4812377.out", "asr_4813001.out", True),
        ("slurm-777_2.out", "slurm-790_2.out", True),
        ("slurm-777_0.out", "slurm-777_2.out", False),
        ("run1.log", "run2.log", False),
        ("seed_12345.log", "seed_54321.log", False),
        ("ctx16384.log", "ctx32768.log", False),
        ("warmup_10000.log", "warmup_20000.log", False),
        ("lr0.001.log", "lr0.003.log", False),
        ("dropout_0.1.log", "dropout_0.3.log", False),
        ("bert.log", "t5.log", False),
    ],
)
def test_only_a_time_a_job_id_or_a_rotation_may_differ_in_the_name_of_a_relaunch(one, other, is_relaunch):
    assert len(grouped([crashed(f"a/{one}"), log(f"a/{other}", CONSOLE, SECOND)]).runs()) == 2 - is_relaunch


@pytest.mark.parametrize(
    ("one", "other", "is_copy"),
    [
        ("slurm-811.out", "slurm-840.out", False),
        ("plain_5512301.out", "ortho5512307.out", False),
        ("seed_1.log", "seed_10.log", False),
        ("fold0_seed7.log", "fold1_seed7.log", False),
        ("seed_1.log", "seed_1_copy.log", True),
        ("slurm-5512301.out", "train_5512301.log", True),
        ("slurm-5512301.out", "train_20240501_100000.log", True),
        ("slurm-5512301.out", "slurm-5512301.out.bak", True),
    ],
)
def test_two_jobs_with_the_same_values_are_no_copies(one, other, is_copy):
    logs = [log(f"a/{name}", CONSOLE, outcome="finished") for name in (one, other)]
    assert len(grouped(logs).runs()) == 2 - is_copy


@pytest.mark.parametrize(("start", "n_runs"), [(10, 2), (50, 1)])
def test_summed_up_scores_are_a_later_training_unless_they_carry_on(start, n_runs):
    entries = [log("a/1", EVENTS, at=0), summed_up(scores("a/2", EVENTS, at=900, start=start))]
    assert len(grouped(entries).runs()) == n_runs


@pytest.mark.parametrize(("first_epoch", "n_runs"), [(0.09, 2), (0.33, 1)])
def test_a_log_of_longer_intervals_starts_afresh_though_at_a_later_fraction(first_epoch, n_runs):
    entries = []
    for name, first, stride, values in (("x", 0.06, 0.06, FIRST), ("y", first_epoch, 0.08, SECOND)):
        entries.append(entry := log(f"a/{name}.out", CONSOLE, values, start=None, has_fractional_epochs=True))
        entry.chunks = {
            0: [Chunk.of(replace(entry.chunks[0][0].load(), epoch=first + stride * np.arange(4)))]
        }
        entry.description = Description(entry.track, outline_of(entry.track, entry.chunks))
    assert len(grouped(entries).runs()) == n_runs


def test_a_rotated_log_needs_no_positions():
    logs = [log("a/x.log.1", CONSOLE, start=None), log("a/x.log", CONSOLE, SECOND, start=None)]
    assert len(grouped(logs).runs()) == 1


def test_epochs_are_compared_as_each_format_counts_them():
    entries, plateau = [], np.array([0.5, 0.5, 0.5, 0.41, 0.32, 0.23, 0.14, 0.05])
    for format, first in (("table", 0), (EVENTS, 1)):
        entries.append(entry := log(f"a/{format}", format, plateau, start=None, first_epoch=first))
        entry.chunks = {0: [Chunk.of(replace(entry.chunks[0][0].load(), epoch=first + np.arange(8.0)))]}
        entry.description = Description(entry.track, outline_of(entry.track, entry.chunks))
    assert len(grouped(entries).runs()) == 1


@pytest.mark.parametrize(("name", "first_epoch"), [("lstm.log.1", 1), ("cnn.log", 3), ("cnn.log", 4)])
def test_a_resume_by_epoch_is_known_by_its_name_or_by_a_later_start(name, first_epoch):
    first = by_epoch(log(f"a/{name}", "text"), 0)
    resume = by_epoch(log("a/lstm.log", "text", (2.2, 1.9, 1.8, 1.7)), first_epoch)
    assert len(grouped([first, resume]).runs()) == 1


@pytest.mark.parametrize(("start", "n_runs"), [(10, 1), (50, 2)])
def test_a_checkpoints_history_that_starts_elsewhere_is_another_trainings(start, n_runs):
    states = [
        log("a/1/state.json", STATE, FIRST[:1], start=start, saved_with="1"),
        log("a/2/state.json", STATE, saved_with="2"),
    ]
    for state in states:
        state.home = "a"
    assert len(grouped(states).runs()) == n_runs
