"""Wrong answers that users of other tools report."""

import math

import pytest

from tests.support.logs import fairseq2, losses, steps, train, trainer_state, valid
from tests.support.stories import Stories

pytestmark = pytest.mark.every_model
# Ranks are within a task, so each story that looks at a board has its own.
RANKED = ("runs_rank", "nan_and_infinity", "fractions_and_percentages")
story = Stories("".join(f'[[runs]]\nmatch = "{name}_*/*"\ntask = "{name}"\n' for name in RANKED))
SELECTED = "select step, value, checkpoint_status from best_checkpoints where is_selected"


def board(stage, metric, columns="run_id, rank, value"):
    return stage.query(f"select {columns} from leaderboard where metric = ? order by rank, run_id", metric)


@story
def test_runs_rank_by_their_best_value_not_their_last(stage):
    stage.write("a/trainer_state.json", trainer_state(losses(0.9, 0.4, 0.7)))
    stage.write("b/trainer_state.json", trainer_state(losses(0.8, 0.6, 0.5)))
    yield
    assert board(stage, "loss", "run_id, rank, value, last_value") == [("a", 1, 0.4, 0.7), ("b", 2, 0.5, 0.5)]


@story
def test_the_selected_checkpoint_shows_its_own_other_metrics(stage):
    pairs = [(0.6, 0.70), (0.4, 0.78), (0.5, 0.83)]
    stage.write("a/trainer_state.json", trainer_state([{"loss": x, "accuracy": y} for x, y in pairs]))
    yield
    step = stage.query(SELECTED)[0][0]
    found = stage.query("select metric, value from evaluations where step = ? order by metric", step)
    assert found == [("accuracy", 0.78), ("loss", 0.4)]


@story
def test_nan_and_infinity_are_stored_and_never_best(stage):
    runs = {"a": [0.70, 0.80, math.nan], "b": [math.nan] * 2, "c": [0.75, math.inf]}
    for name, values in runs.items():
        stage.write(f"{name}/trainer_state.json", trainer_state([{"accuracy": value} for value in values]))
    yield
    assert board(stage, "accuracy") == [("a", 1, 0.8), ("c", 2, 0.75), ("b", None, None)]
    assert "finite" in stage.scalar("select caveat from leaderboard where run_id = 'b'")
    assert stage.scalar("select count(*) from metrics where metric = 'accuracy'") == 7


@story
def test_the_trainers_own_pick_is_not_trusted(stage):
    claim = {"best_metric": 44.0, "best_model_checkpoint": "out/checkpoint-100"}
    stage.write("a/trainer_state.json", trainer_state([{"wer": x} for x in (44.0, 31.0, 35.0)], **claim))
    yield
    assert stage.query(SELECTED)[0][:2] == (200, 31.0)


@story
def test_the_best_checkpoint_on_disk_is_selected(stage):
    stage.write("a/trainer_state.json", trainer_state(losses(0.9, 0.6, 0.4, 0.5), every=50))
    for step in (100, 200):
        stage.write(f"a/checkpoint-{step}/model.safetensors", b"weights")
    yield
    assert stage.query("select step, checkpoint_status from best_checkpoints where rank = 1") == [
        (150, "missing")
    ]
    assert stage.query(SELECTED) == [(200, 0.5, "on_disk")]


@story
def test_fractions_and_percentages_share_a_board(stage):
    stage.write("a/trainer_state.json", trainer_state([{"wer": 0.62}, {"wer": 0.35}]))
    stage.write("b/trainer_state.json", trainer_state([{"wer": 40.0}, {"wer": 22.0}]))
    yield
    assert board(stage, "wer") == [("b", 1, 22.0), ("a", 2, pytest.approx(35.0))]


@story
def test_a_resume_supersedes_the_abandoned_evaluations(stage):
    stage.write("a/log.jsonl", [*steps(100, 200, 100), valid(200, loss=0.8), *steps(300, 400, 100)])
    stage.append("a/log.jsonl", [valid(400, loss=0.5), train(300, 0.9)])
    yield
    assert stage.query("select best_value, n_attempts from runs") == [(0.8, 2)]
    found = stage.query("select split, step, attempt from superseded_metrics order by all")
    assert found == [("train", 300, 1), ("train", 400, 1), ("valid", 400, 1)]


@story
def test_a_resume_reaches_into_the_separate_validation_file(stage):
    first = [fairseq2(step, at=step) for step in (100, 200, 300, 400)]
    stage.write("a/metrics/train.jsonl", [*first, fairseq2(300, at=1100, launched=1000)])
    stage.write("a/metrics/valid.jsonl", [fairseq2(200, at=205, wer=80.0), fairseq2(400, at=405, wer=50.0)])
    yield
    assert stage.scalar("select best_value from runs") == 80.0
    assert stage.column("select value from superseded_metrics where metric = 'wer'") == [50.0]


@story
def test_a_run_may_carry_on_in_another_file(stage):
    stage.write("a/part-2.jsonl", steps(40, 50))
    stage.write("a/part-1.jsonl", steps(10, 30))
    yield
    assert stage.query("select run_id, n_attempts from runs") == [("a", 1)]
    assert stage.query("select seq, step from metrics order by seq") == [(n, 10 * n) for n in range(1, 6)]
    assert stage.scalar("select count(*) from superseded_metrics") == 0


@story
def test_nothing_is_sampled(stage):
    stage.write("a/log.jsonl", [train(step, 75.0 if step == 12_345 else 1.0) for step in range(1, 20_001)])
    yield
    assert stage.query("select count(*), max(value) from metrics") == [(20_000, 75.0)]


@story
def test_a_whole_epoch_closes_that_epoch(stage):
    stage.write("a/trainer_state.json", trainer_state(losses(0.9, 0.8, 0.7), steps_per_epoch=100))
    yield
    assert stage.query("select epoch, valid_loss from epochs order by epoch") == [
        (1, 0.9),
        (2, 0.8),
        (3, 0.7),
    ]
