"""Scripts that give a tracker the step for some series and the epoch for others."""

import duckdb
import pytest

from pipeline.validation import epoch_axis
from tests.samples.trackers import EVENT_FILE, MLFLOW_RUN, START, event_file
from tests.support.stories import Stories

story = Stories()
LOSSES = (3, 1, 2, 4)
POINTS = "select split, metric, grain, seq, step, epoch, value from metrics order by all"


def calls(first=0, n_epochs=4):
    for n, loss in enumerate(LOSSES[:n_epochs]):
        yield from ((n * 40 + batch, {"Loss/train": 9 - n - batch / 64}) for batch in (10, 20, 30))
        yield first + n, {"Loss/train_epoch": 8 - n, "Loss/val": loss}


def write_events(lab, logged):
    lab.write(f"run/{EVENT_FILE}", event_file(*logged))
    return "run"


def write_mlflow(lab, logged):
    lines = {}
    for second, (step, values) in enumerate(logged, START):
        for name, value in values.items():
            lines[name] = lines.get(name, "") + f"{second * 1000} {value} {step}\n"
    lab.write_all(lines, under=f"{MLFLOW_RUN}/metrics")
    return MLFLOW_RUN


@pytest.mark.parametrize(("write", "first"), [(write_events, 0), (write_mlflow, 1)])
@story
def test_series_logged_by_epoch_get_epochs_and_give_them_to_training(stage, write, first):
    run = write(stage, calls(first))
    stage.write_all({f"epoch_{first + n}.pt": "weights" for n in range(4)}, under=run)
    yield
    assert stage.query("select epoch, train_loss, valid_loss from epochs order by epoch") == [
        (first + n, 8 - n, loss) for n, loss in enumerate(LOSSES)
    ]
    assert stage.query("select step, epoch from metrics where raw_name = 'Loss/train' order by seq")[2:4] == [
        (30, first),
        (50, first + 1),
    ]
    best = "select step, epoch, parse_filename(checkpoint_path) from best_checkpoints where is_selected"
    assert stage.query(best) == [(None, first + 1, f"epoch_{first + 1}.pt")]


@story
def test_a_score_logged_by_step_after_an_epochs_end_belongs_to_that_epoch(stage):
    logged = []
    for step, values in calls():
        logged += [(step, values)] + [(step * 40 + 40, {"wer/val": 50 - step})] * ("Loss/val" in values)
    write_events(stage, logged)
    yield
    found = stage.query("select step, epoch from metrics where metric = 'wer' order by seq")
    assert found == [(40, 0), (80, 1), (120, 2), (160, 3)]


@story
def test_a_growing_log_gives_what_a_whole_one_does(stage):
    for n_epochs in (1, 2, 4):
        write_mlflow(stage, calls(n_epochs=n_epochs))
        yield
    grown = stage.query(POINTS)
    stage.lab.warehouse.unlink()
    yield
    assert stage.query(POINTS) == grown != []


def test_a_purged_log_is_judged_again_from_the_steps_that_it_logged(lab, monkeypatch):
    write_events(lab, [(0, {"Loss/val": 0.5}), *calls(first=1)])
    lab.refresh()
    before = lab.query(POINTS)
    marked = "select raw_name from ingested.series where has_steps_as_epochs order by all"
    assert lab.column(marked) == ["Loss/train_epoch", "Loss/val"]

    (lab.root / "run" / EVENT_FILE).unlink()
    monkeypatch.setattr(epoch_axis, "FEWEST_STEPS_IN_AN_EPOCH", 1000)
    lab.refresh()
    valid = "select step, epoch from metrics where split = 'valid' order by seq"
    assert (lab.column(marked), lab.query(valid)) == ([], [(step, None) for step in range(5)])

    monkeypatch.undo()
    lab.configure('[metrics.unused]\ndirection = "min"')
    lab.refresh()
    assert lab.query(POINTS) == before


def test_purged_runs_of_format_version_1_have_no_mark_and_keep_their_epochs(lab):
    write_events(lab, calls())
    lab.write("table/log.jsonl", [{"epoch": n, "train_loss": 1 / n} for n in (1, 2, 3)])
    lab.refresh()
    before = lab.query(POINTS)
    with duckdb.connect(lab.warehouse) as connection:
        connection.execute("update ingested.series set has_steps_as_epochs = null")
    for name in (f"run/{EVENT_FILE}", "table/log.jsonl"):
        (lab.root / name).unlink()
    lab.refresh()
    assert lab.query(POINTS) == before
    assert lab.scalar("select count(*) from ingested.series where has_steps_as_epochs") == 2


@story
def test_other_counters_stay_steps_and_a_baseline_cannot_win(stage):
    training = [(step, {"loss": 1 / step}) for step in range(10, 130, 10)]
    batches = [(batch, {"val_loss": 1 + batch}) for batch in range(6)]
    samples = [(n * 3200, {"loss": 1 / n}) for n in (1, 2, 3)]
    steps = [(n * 100, {"val_loss": 1 / n}) for n in (1, 2, 3)]
    runs = {
        "validation_batches": [*training[:6], *batches[:3], *training[6:], *batches[3:]],
        "training_samples": [call for pair in zip(samples, steps, strict=True) for call in pair],
        "baseline": [(0, {"Loss/val": 0.5}), *calls(first=1)],
    }
    for name, logged in runs.items():
        stage.write(f"{name}/{EVENT_FILE}", event_file(*logged))
    yield
    assert stage.column("select distinct run_id from metrics where epoch is not null") == ["baseline"]
    assert stage.scalar("select best_value from runs where run_id = 'baseline'") == 1


@story
def test_epochs_in_checkpoint_names_match_a_script_that_logs_only_by_epoch(stage):
    for name, numbers in {"alike": range(4), "from_one": range(1, 5)}.items():
        stage.write(
            f"{name}/{EVENT_FILE}", event_file(*enumerate({"loss": 9, "val_loss": v} for v in LOSSES))
        )
        stage.write_all({f"epoch_{n}.pt": "weights" for n in numbers}, under=name)
    yield
    best = "select run_id, parse_filename(checkpoint_path) from best_checkpoints where is_selected"
    assert dict(stage.query(best)) == {"alike": "epoch_1.pt", "from_one": "epoch_2.pt"}
