"""What a framework logs after training, or on an axis of its own, reads alike in every tracker."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from pipeline import filesystem
from pipeline.formats.trackers.scalars import Scalars
from pipeline.records import Points
from tests.samples.trackers import (
    EVENT_FILE,
    MLFLOW_RUN,
    SAMPLES,
    START,
    WANDB_RUN,
    event_file,
    field,
    text_event,
    wandb_exit,
    wandb_file,
    wandb_rows,
    wandb_start,
    wandb_summary,
)
from tests.support.reading import assert_streams, read, read_text, write


def curves(*files):
    """Each series' (step, epoch, value), by its split, dataset, variant and name."""
    found = {}
    for file in files:
        for series in file.track.series:
            own = file.series(
                series.raw_name,
                series.split,
                dataset=series.dataset,
                variant=series.variant,
                name=series.name,
            )
            points = list(zip(own.step, own.epoch, own.value, strict=True))
            found[series.split, series.dataset, series.variant, series.name] = points
    return found


def in_tensorboard(calls, *_):
    return curves(read_text(event_file(*calls), f"run/{EVENT_FILE}"))


def in_wandb(*records, config=None):
    return curves(
        read_text(wandb_file(wandb_start(config=config), *records), f"{WANDB_RUN}/run-abc123.wandb")
    )


def logged_to_mlflow(calls):
    for second, (step, scalars) in enumerate(calls):
        yield from ((key, value, (START + second) * 1000, step) for key, value in scalars.items())


def metric_files(calls, params, directory):
    files = {f"params/{name}": "1" for name in params}
    for key, value, time, step in logged_to_mlflow(calls):
        files[f"metrics/{key}"] = files.get(f"metrics/{key}", "") + f"{time} {value} {step}\n"
    write(directory / MLFLOW_RUN, files)
    return [directory / MLFLOW_RUN / name for name in files if name.startswith("metrics/")]


def in_mlflow_files(calls, params, directory):
    return curves(*map(read, metric_files(calls, params, directory)))


def in_mlflow_database(calls, params, directory):
    path = write(directory, SAMPLES["mlflow-sqlite"]())
    with closing(sqlite3.connect(path)) as database:
        database.execute("delete from metrics")
        database.executemany("insert into metrics values (?, ?, ?, 'r1', ?, 0)", logged_to_mlflow(calls))
        database.executemany("insert into params values (?, '1', 'r1')", ([name] for name in params))
        database.commit()
    return curves(read(path))


in_both_stores = pytest.mark.parametrize("store", [in_mlflow_files, in_mlflow_database])


def trl_calls(train, evaluation):
    def scores(step, name, accuracy):
        timings = {f"{evaluation}{name}_runtime": 2, f"{evaluation}{name}_samples_per_second": 4}
        own = {f"{evaluation}mean_token_accuracy": accuracy, f"{train}epoch": step / 10}
        return step, {f"{evaluation}{name}_loss": 1 - accuracy} | timings | own

    return [
        (10, {f"{train}loss": 3, f"{train}epoch": 1}),
        scores(10, "math", 0.25),
        scores(10, "law_2", 0.5),
        (10, {f"{train}total_flos": 9, f"{train}epoch": 1}),
        scores(10, "math", 0.625),
        scores(10, "law_2", 0.75),
        scores(10, "math", 0.875),
    ]


@pytest.mark.parametrize("store", [in_tensorboard, in_mlflow_files, in_mlflow_database])
def test_trl_sets_and_closing_evaluations_stay_apart(store, tmp_path):
    calls = trl_calls("train/", "eval/") if store is in_tensorboard else trl_calls("", "eval_")
    found = store(calls, ["logging_first_step"], tmp_path)
    expected = {
        ("math", ""): 0.25,
        ("law_2", ""): 0.5,
        ("math", "after_training"): 0.625,
        ("law_2", "after_training"): 0.75,
        ("math", "after_training_2"): 0.875,
    }
    for name, value_of in (("mean_token_accuracy", float), ("loss", lambda accuracy: 1 - accuracy)):
        scores = {key[1:3]: points for key, points in found.items() if key[::3] == ("valid", name)}
        assert scores == {key: [(10, 1, value_of(value))] for key, value in expected.items()}


def test_the_trainers_evaluate_in_wandb_at_a_step_that_was_not_validated():
    def rows(step, scalars):
        return wandb_rows([scalars | {"train/epoch": step / 25, "train/global_step": step}])

    found = in_wandb(
        *rows(20, {"train/loss": 2}),
        *rows(20, {"eval/loss": 3}),
        wandb_summary({"total_flos": 9}),
        *rows(25, {}),
        *rows(25, {"eval/loss": 1}),
        config={"logging_first_step": False},
    )
    assert found["valid", "", "", "loss"] == [(20, 0.8, 3)]
    assert found["valid", "", "after_training", "loss"] == [(25, 1, 1)]


def yolo_epoch(score, name="metrics/mAP50-95(B)"):
    return {"lr/pg0": 0.5, "train/cls_loss": 2, name: score, "val/cls_loss": 3}


@in_both_stores
def test_ultralytics_gives_mlflow_the_epochs_index(store, tmp_path):
    name = "metrics/mAP50-95M"
    found = store([(0, yolo_epoch(0.5, name)), (1, yolo_epoch(0.25, name)), (2, {name: 0.5})], [], tmp_path)
    assert found["valid", "", "", "mask map50-95"] == [(None, 1, 0.5), (None, 2, 0.25)]
    assert found["valid", "", "after_training", "mask map50-95"] == [(None, None, 0.5)]
    assert found["train", "", "", "cls_loss"] == [(None, 1, 2), (None, 2, 2)]


def test_ultralytics_gives_wandb_an_epoch_or_a_step():
    new = in_wandb(*wandb_rows(yolo_epoch(1 / epoch) | {"epoch": epoch} for epoch in (1, 2)))
    assert new["valid", "", "", "map50-95"] == [(None, 1, 1), (None, 2, 0.5)]
    rows = wandb_rows(yolo_epoch(1 / epoch) | {"_step": epoch} for epoch in (1, 2))
    assert in_wandb(*rows, config={"close_mosaic": 10}) == new
    # The closing evaluation has overwritten the last epoch's.
    ended = in_wandb(*rows, wandb_exit(0), config={"close_mosaic": 10})
    assert ended["valid", "", "", "map50-95"] == [(None, 1, 1)]


@in_both_stores
def test_mlflows_own_metrics_join_no_curve(store, tmp_path):
    epochs = [(epoch, {"loss": 4 - epoch, "val_loss": 1 + epoch}) for epoch in range(3)]
    samples = [(n, {"system/gpu_0_utilization_percentage": 50}) for n in range(2)]
    closing = [(0, {"stopped_epoch": 2, "restored_epoch": 0}), (3, epochs[0][1]), (0, {"validation_loss": 9})]
    found = store(samples + epochs + closing, [], tmp_path)
    assert found["valid", "", "", "loss"] == [(0, None, 1), (1, None, 2), (2, None, 3)]
    assert found["train", "", "", "restored_loss"] == [(None, None, 4)]
    assert found["valid", "", "evaluate", "loss"] == [(None, None, 9)]
    assert found["train", "", "", "system/gpu_0_utilization_percentage"] == [(None, None, 50)] * 2


@in_both_stores
def test_lightnings_early_stopping_repeats_nothing(store, tmp_path):
    steps = [(step, {"loss": 1}) for step in range(5)]
    found = store([*steps, (0, {"stopped_epoch": 2, "restored_epoch": 1})], [], tmp_path)
    assert len(found["train", "", "", "loss"]) == 5


def test_a_metric_file_that_needs_its_neighbours_streams(tmp_path):
    files = metric_files(trl_calls("", "eval_"), ["logging_first_step"], tmp_path)
    assert_streams(next(path for path in files if path.name == "eval_math_loss"))


def test_a_remote_store_is_listed_like_a_local_one(tmp_path):
    metric_files([(0, yolo_epoch(0.5, "metrics/mAP50B"))], ["imgsz"], tmp_path)
    remote, local = f"memory://{tmp_path.name}", str(tmp_path / MLFLOW_RUN)
    filesystem.backend("memory").put(local, remote, recursive=True)
    for run_dir in (remote, local):
        assert filesystem.names_in(run_dir) == ["metrics", "params"]
        assert filesystem.names_in(f"{run_dir}/metrics", is_deep=True)[:2] == ["lr/pg0", "metrics/mAP50B"]
        assert filesystem.names_in(f"{run_dir}/tags") == []


def test_the_names_are_not_gone_through_again_for_each_tag():
    asked = []
    points = Points(np.arange(3), np.arange(3), np.ones(3), np.arange(3.0))
    scalars = Scalars({f"layer{i}": points for i in range(50)})
    for own in scalars.by_name.values():
        scalars.before(asked.append, own)
    assert len(asked) == 50


def test_megatrons_closing_validation_and_test_are_logged_as_validation():
    def scores(*values):
        return [(8, {"lm loss validation-0": value, "lm loss validation-1": 9}) for value in values]

    found = in_tensorboard([(8, {"lm loss": 7}), *scores(4, 3, 2)])
    assert found["valid", "validation-0", "", "loss"] == [(8, None, 4)]
    assert found["valid", "validation-0", "after_training", "loss"] == [(8, None, 3)]
    assert found["test", "validation-0", "", "loss"] == [(8, None, 2)]
    assert found["valid", "validation-1", "", "loss"] == [(8, None, 9)]
    assert all(split == "test" or variant for split, _, variant, _ in in_tensorboard(scores(3, 2)))


def scores_by_kind(found):
    """Each step and value, by the variant or else the split."""
    return {
        variant or split: [(step, value) for step, _, value in points]
        for (split, _, variant, name), points in found.items()
        if split != "train" and name == "loss"
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            {"eval_interval": 4, "split": "98,1,1"},
            {"valid": [(8, 4)], "after_training": [(8, 3)], "test": [(8, 2)]},
        ),
        ({"eval_interval": 4, "split": "98,2,0"}, {"valid": [(8, 4)], "after_training": [(8, 3)]}),
        ({"eval_interval": 5, "split": "98,1,1"}, {"valid": [(8, 4)], "test": [(8, 3)]}),
        ({"eval_interval": None, "split": "98,1,1"}, {"valid": [(8, 4)], "test": [(8, 3)]}),
        ({"eval_interval": 4, "split": "99,0,1"}, {"test": [(8, 4)]}),
        ({"train_data_path": ["a"], "valid_data_path": None, "split": "969, 30, 1"}, {"test": [(8, 4)]}),
    ],
)
def test_megatrons_arguments_tell_its_last_evaluations_apart(arguments, expected):
    texts = [text_event(name, value) for name, value in (arguments | {"train_iters": 8}).items()]
    scores = [(8, {"lm loss validation": value}) for value in (4, 3, 2)[: len(expected)]]
    assert scores_by_kind(in_tensorboard([*texts, (8, {"lm loss": 7}), *scores])) == expected


@pytest.mark.parametrize("tag", ["lm loss value", "lm loss value-validation", "lm loss validation"])
def test_megatron_up_to_3_0_logs_its_test_at_iteration_0(tag):
    found = in_tensorboard([(8, {"lm loss": 7, tag: 4}), (8, {tag: 3}), (0, {tag: 2})])
    assert scores_by_kind(found) == {"valid": [(8, 4)], "after_training": [(8, 3)], "test": [(8, 2)]}
    assert found["train", "", "", "loss"] == [(8, None, 7)]


@pytest.mark.parametrize(
    ("config", "kind"),
    [
        ({"train_iters": 8, "split": "98,2,0"}, "after_training"),
        ({"train_iters": 8, "split": "98,1,1"}, "test"),
        ({"train_iters": None, "train_samples": 64, "split": "98,1,1"}, "test"),
    ],
)
def test_megatrons_closing_scores_overwrite_its_last_validation_in_wandb(config, kind):
    rows = wandb_rows({"_step": step, "lm loss": 7, "lm loss validation": 8 / step} for step in (4, 8))
    assert scores_by_kind(in_wandb(*rows, wandb_exit(0), config=config)) == {
        "valid": [(4, 2)],
        kind: [(8, 1)],
    }


@pytest.mark.parametrize(("opening", "steps"), [(0, [None, None]), (1, [3, 4])])
def test_a_resumed_wandb_run_keeps_the_axis_of_its_first_launch(tmp_path, opening, steps):
    def launch(calls):
        return wandb_file(wandb_start(), *wandb_rows({"_step": call, "loss": 1} for call in calls))

    later = "wandb/run-20240103_000000-abc123/run-abc123.wandb"
    path = write(
        tmp_path, {later: launch((3, 4)), f"{WANDB_RUN}/run-abc123.wandb": launch(range(opening, 3))}
    )
    assert read(path).series("loss").step == steps


@pytest.mark.parametrize(("runtime", "steps"), [(900, [None, None]), (1, [3, 4])])
def test_a_wandb_runs_clock_shows_a_resume_whose_first_launch_is_elsewhere(runtime, steps):
    rows = wandb_rows({"_step": call, "_runtime": runtime, "loss": 1} for call in (3, 4))
    found = in_wandb(field(17, field(17, field(1, START))), *rows)
    assert [step for step, _, _ in found["train", "", "", "loss"]] == steps
