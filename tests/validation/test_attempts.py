"""What starts an attempt, what does not, and which checkpoints it leaves behind."""

import pytest

from tests.support.logs import EPOCH_ZERO, fairseq2, losses, steps, train, trainer_state, valid
from tests.support.stories import Stories

story = Stories()
STEPS = "select step from metrics where split = 'train' and metric = 'loss' order by seq"
SUPERSEDED = "select step from superseded_metrics where split = 'train' and metric = 'loss' order by all"
SELECTED = "select step, value, checkpoint_status from best_checkpoints where is_selected"


@pytest.mark.parametrize(
    ("logged", "live", "superseded", "n_attempts"),
    [
        ([10, 20, 20, 30], [10, 20, 30], [20], 1),
        ([10, 20, 30, 40, 30, 40, 50], [10, 20, 30, 40, 50], [30, 40], 2),
        ([10, 20, 30, 40, 25, 35, 45], [10, 20, 25, 35, 45], [30, 40], 2),
        ([10, 20, 30, 20, 30, 20], [10, 20], [20, 20, 30, 30], 3),
        ([10, 20, 30, 10, 20], [10, 20], [10, 20, 30], 2),
        ([10, 20, 10, 30, 20, 40, 30, 50, 40, 50], [10, 20, 30, 40, 50], [10, 20, 30, 40, 50], 1),
        ([10, 20, 30, 40, 10, 50, 20, 60, 30], [10, 20, 30, 40, 50, 60], [10, 20, 30], 1),
        (
            [10, 20, 30, 40, 50, 30, 10, 60, 40, 20, 70, 50, 30],
            [10, 20, 30, 40, 50, 60, 70],
            [10, 20, 30, 30, 40, 50],
            1,
        ),
    ],
    ids=["repeat", "resume", "other grid", "twice", "afresh", "lagging", "far behind", "three writers"],
)
@story
def test_positions(stage, logged, live, superseded, n_attempts):
    stage.write("a/log.jsonl", [train(step, float(row)) for row, step in enumerate(logged, 1)])
    yield
    assert (stage.column(STEPS), stage.column(SUPERSEDED)) == (live, superseded)
    assert stage.scalar("select n_attempts from runs") == n_attempts


@story
def test_the_last_record_of_a_position_wins(stage):
    stage.write("a/log.jsonl", [train(10, 1.0), train(20, 2.0), train(20, 3.0)])
    yield
    assert stage.query("select value, source_line from metrics order by seq") == [(1.0, 1), (3.0, 3)]


@story
def test_an_evaluation_on_resuming_belongs_to_the_new_attempt(stage):
    first = [valid(0, loss=9.0), *steps(10, 40), valid(40, loss=0.1)]
    stage.write("a/log.jsonl", [*first, valid(0, loss=8.0), *steps(10, 20, loss=2.0), valid(20, loss=0.7)])
    yield
    assert stage.column("select value from metrics where split = 'valid' order by seq") == [8.0, 0.7]


@story
def test_a_validation_file_with_no_clock_follows_the_resume(stage):
    stage.write("a/train.jsonl", [*steps(100, 400, 100), train(300, 2.0)])
    stage.write("a/valid.jsonl", [valid(200, loss=0.8), valid(400, loss=0.5)])
    yield
    assert stage.query("select run_id, best_value from runs") == [("a", 0.8)]


@story
def test_validation_takes_the_epoch_that_training_was_in(stage):
    records = [*steps(10, 20, epoch=0), valid(25, loss=0.9), *steps(30, 40, epoch=1), valid(40, loss=0.8)]
    stage.write("a/log.jsonl", records)
    yield
    assert stage.query("select epoch, nth_epoch from metrics where split = 'valid' order by seq") == [
        (0, 1),
        (1, 2),
    ]


@story
def test_impossible_values_cost_only_themselves(stage):
    stage.write(
        "a/log.jsonl", [*steps(10, 20), valid(10, wer=-4.0, loss=0.5), valid(20, wer=30.0), train(-5, 1.0)]
    )
    assert (yield).n_rejected == 2
    assert stage.column("select source_line from rejected_records order by all") == [3, 5]
    assert stage.query("select best_value from runs") == [(30.0,)]
    assert stage.scalar("select count(*) from metrics") == 4


def save(lab, step, state, at):
    lab.write(f"a/checkpoint-{step}/trainer_state.json", state, EPOCH_ZERO + at)
    lab.write(f"a/checkpoint-{step}/model.safetensors", b"weights", EPOCH_ZERO + at)


@story
def test_checkpoints_of_an_abandoned_attempt_are_not_shipped(stage):
    first = [0.9, 0.8, 0.3, 0.2, 0.1]
    for n in range(1, 6):
        save(stage, n * 100, trainer_state(losses(*first[:n])), at=n * 60)
    save(stage, 300, trainer_state(losses(0.9, 0.8, 0.7)), at=1000)
    yield
    assert stage.query("select run_id, n_attempts, last_step from runs") == [("a", 2, 300)]
    assert stage.query(SELECTED) == [(300, 0.7, "on_disk")]
    assert stage.column("select value from superseded_metrics where split = 'valid' order by step") == [
        0.3,
        0.2,
        0.1,
    ]
    assert stage.column("select step from checkpoints where checkpoint_status = 'on_disk' order by all") == [
        100,
        200,
        300,
    ]


@story
def test_copies_that_differ_from_their_first_point_are_different_runs(stage):
    save(stage, 300, trainer_state(losses(0.9, 0.8, 0.1)), at=0)
    save(stage, 100, trainer_state(losses(0.6), first_loss=4.0), at=1000)
    yield
    assert sorted(stage.query(SELECTED)) == [(100, 0.6, "on_disk"), (300, 0.1, "on_disk")]
    assert stage.scalar("select count(*) from checkpoints where checkpoint_status = 'on_disk'") == 2


@story
def test_weights_that_a_resume_has_not_saved_again_are_not_shipped(stage):
    again = [fairseq2(step, at=5000 + step, launched=5000) for step in (200, 300)]
    stage.write("a/metrics/train.jsonl", [*(fairseq2(step, at=step) for step in (100, 200, 300)), *again])
    later = [fairseq2(200, 5205, 5000, wer=40.0), fairseq2(300, 5305, 5000, wer=20.0)]
    stage.write("a/metrics/valid.jsonl", [fairseq2(100, 105, wer=50.0), *later])
    for step, at in ((100, 110), (200, 5210), (300, 310)):
        stage.write(f"a/checkpoints/step_{step}/model/pp_00/tp_00/sdp_00.pt", b"weights", EPOCH_ZERO + at)
    yield
    assert stage.query(SELECTED) == [(200, 40.0, "on_disk")]
