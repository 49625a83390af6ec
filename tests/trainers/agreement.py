"""The warehouse must agree with what real trainers report of themselves. `make trainers` runs this."""

import itertools
import math
from pathlib import Path

import pytest

from tests.support.lab import Lab
from tests.trainers.supervision import daemon, journal_of, train_all
from tests.trainers.trainings import KILLED_SEED, N_EPOCHS, SEEDS, TRAININGS, Training, reported

AFTERWARDS = math.inf
# Lightning can log a learning rate twice at one step.
SUPERSEDED = (
    "(select distinct run_id, raw_name, step, variant, raw_value, source_path from superseded_metrics)"
)
each_training = pytest.mark.parametrize("training", TRAININGS, ids=str)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("trainers"))
    with daemon(lab) as catch_up:
        train_all(lab, catch_up)
    return lab


def events(lab, training, kind):
    return reported(journal_of(lab, training), kind)


def run_of(lab, training):
    """The run that holds the logs of the training's first launch."""
    directory = events(lab, training, "directory")[0]["directory"]
    return lab.scalar(
        "select distinct unnest(run_ids) from source_files where starts_with(source_path, ?)", f"{directory}/"
    )


def logged_values(lab, training):
    """By name and step: the values that stand, and those that a resume undid."""
    standing, undone, has_ended = {}, {}, False
    for event in reported(journal_of(lab, training), "values", "first_step", "has_ended"):
        has_ended |= "has_ended" in event
        if "first_step" in event:
            undone |= {key: standing.pop(key) for key in list(standing) if key[1] >= event["first_step"]}
        for name, value in event.get("values", {}).items():
            if name != "epoch":
                key = name, AFTERWARDS if has_ended else event["step"]
                # A resumed Trainer may evaluate its checkpoint again, with other timings.
                undone |= {key: standing[key]} if standing.get(key, value) != value else {}
                standing[key] = value
    return standing, undone


def stored_values(lab, table, training):
    rows = lab.query(
        f"select raw_name, step, variant != '', raw_value from {table} where run_id = ?",
        run_of(lab, training),
    )
    # The Trainer tells TensorBoard `train/loss` and `eval/loss` for its `loss` and `eval_loss`.
    values = {
        (name.removeprefix("train/").replace("/", "_"), AFTERWARDS if is_after else step): v
        for name, step, is_after, v in rows
    }
    assert len(values) == len(rows), "a value counts twice"
    return values


def test_each_training_is_one_run(lab):
    runs = [run_of(lab, training) for training in TRAININGS]
    assert sorted(runs) == lab.column("select run_id from runs order by 1")


def test_nothing_is_rejected(lab):
    assert lab.query("select * from rejected_records") == []
    assert lab.query("select source_path, reason from source_files where status = 'failed'") == []


@each_training
def test_every_value_is_stored_once(lab, training):
    standing, _ = logged_values(lab, training)
    if training.setup == "plain":  # It never saves its final state, so no file has the closing summary.
        standing = {key: v for key, v in standing.items() if not key[0].startswith(("train_", "total_"))}
    assert stored_values(lab, "metrics", training) == pytest.approx(standing, rel=1e-6)


@each_training
def test_only_what_a_resume_undid_is_superseded(lab, training):
    _, undone = logged_values(lab, training)
    stored = stored_values(lab, SUPERSEDED, training)
    # A killed trainer may not have written its last values, and a console rounds them.
    assert stored == pytest.approx({key: undone.get(key) for key in stored}, rel=1e-3)
    assert bool(undone) == training.is_killed
    attempts = lab.scalar("select n_attempts from runs where run_id = ?", run_of(lab, training))
    assert attempts == 2 if stored else attempts <= 1 + training.is_killed


@each_training
def test_every_epoch_is_there(lab, training):
    epochs = lab.column("select nth_epoch from epochs where run_id = ? order by 1", run_of(lab, training))
    assert epochs == list(range(1, N_EPOCHS + 1))


@each_training
def test_the_checkpoints_are_those_that_rotation_left(lab, training):
    directories = {event["directory"] for event in events(lab, training, "directory")}
    patterns = ("checkpoint-*", "checkpoints/*.ckpt")
    left = {
        str(path) for d, pattern in itertools.product(directories, patterns) for path in Path(d).glob(pattern)
    }
    found = lab.column(
        "select checkpoint_path from checkpoints where run_id = ? and checkpoint_status = 'on_disk'",
        run_of(lab, training),
    )
    assert {path for path in found if not path.endswith(".safetensors")} == left


@each_training
def test_the_selected_checkpoint_is_the_trainers_best(lab, training):
    # A resumed Lightning run forgets its earlier bests, so each launch's claim is weighed.
    claims = [(event["best"], event["score"]) for event in events(lab, training, "best")]
    path, score = (max if training.selects_on == "accuracy" else min)(claims, key=lambda claim: claim[1])
    assert lab.query(
        "select metric, checkpoint_path, checkpoint_status, value from best_checkpoints "
        "where run_id = ? and is_selected",
        run_of(lab, training),
    ) == [(training.selects_on, path, "on_disk", pytest.approx(score, rel=1e-6))]


def test_seeds_are_grouped(lab):
    groups = lab.column("select list(run_id order by run_id) from derived.run_groups group by run_group")
    by_setup = itertools.groupby(TRAININGS, lambda training: (training.framework, training.setup))
    assert sorted(groups) == sorted(sorted(run_of(lab, t) for t in seeds) for _, seeds in by_setup)
    sizes = lab.column("select n_runs from group_leaderboard where split = 'valid' and metric = 'loss'")
    assert set(sizes) == {len(SEEDS)}


def test_a_warehouse_built_afterwards_selects_the_same(lab, tmp_path):
    (later := Lab(tmp_path)).refresh(lab.root)
    selected = "from best_checkpoints where is_selected and run_id != ? order by run_id"
    overwritten = run_of(lab, Training("lightning", "named", KILLED_SEED))
    assert later.query(selected, overwritten) == lab.query(selected, overwritten)
