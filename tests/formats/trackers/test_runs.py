"""Trackers' files through a whole refresh: which of them make one run, and what counts."""

import json
import sqlite3
from contextlib import closing

from tensorboard.compat.proto.event_pb2 import Event

from tests.samples.trackers import (
    EVENT_FILE,
    MLFLOW_RUN,
    SAMPLES,
    START,
    WANDB_RUN,
    event_file,
    wandb_exit,
    wandb_file,
    wandb_rows,
    wandb_start,
)
from tests.support.stories import ALONE, Stories

story = Stories()
LATER = START + 1000
LATER_FILE = f"events.out.tfevents.{LATER}.node.2.0"


def curve(lab, split, metric, axis="step"):
    sql = f"select {axis}, value from metrics where split = ? and metric = ? and variant = '' order by seq"
    return lab.query(sql, split, metric)


@story
def test_a_run_that_only_tests_is_ranked_by_all_its_scores(stage):
    scores = {"test_acc": 0.75, "accuracy_of_cats": 0.5, "epoch": 0}
    stage.write(f"tested/version_0/{EVENT_FILE}", event_file((0, scores)))
    stage.write(f"begun/version_0/{EVENT_FILE}", event_file((0, {"accuracy_of_cats": 0.25, "loss": 2.0})))
    stage.write(f"begun/version_0/{LATER_FILE}", event_file((0, {"test_acc": 0.125})))
    yield
    assert stage.rows("split, value", "leaderboard", "rank is not null") == [("test", 0.5), ("test", 0.75)]


@story
def test_keras_folders_are_one_run_and_its_first_epoch_can_win(stage):
    for folder, values in (("train", (4, 3, 2)), ("validation", (1, 2, 3))):
        stage.write(f"fit/{folder}/{EVENT_FILE}", event_file(*enumerate({"epoch_loss": v} for v in values)))
    yield
    assert stage.query("select run_id, framework, n_epochs, best_value from runs") == [("fit", "keras", 3, 1)]


@story
def test_step_0_can_win_only_if_it_follows_training(stage):
    by_epoch = [(epoch, {"Loss/train": 5 - epoch, "Loss/val": 1 + epoch}) for epoch in range(3)]
    stage.write(f"by_epoch/{EVENT_FILE}", event_file(*by_epoch))
    stage.write(
        f"baseline/{EVENT_FILE}", event_file((0, {"Loss/val": 1}), (0, {"Loss/train": 9}), *by_epoch[1:])
    )
    yield
    assert dict(stage.query("select run_id, best_value from runs")) == {"by_epoch": 1, "baseline": 2}


@story
def test_a_resume_supersedes_from_its_purge_step_in_every_tag(stage):
    first = [(step, {"loss": 100 / step, "val_loss": 200 / step}) for step in (10, 20, 25, 40, 50)]
    stage.write(f"run/{EVENT_FILE}", event_file(*first))
    marker = Event(step=21, session_log={"status": 1})
    stage.write(f"run/{LATER_FILE}", event_file(marker, (40, {"loss": 3}), start=LATER))
    yield
    assert curve(stage, "train", "loss") == [(10, 10), (20, 5), (40, 3)]
    assert curve(stage, "valid", "loss") == [(10, 20), (20, 10)]


@story
def test_series_on_other_axes_start_no_attempt(stage):
    calls = [
        call
        for epoch in (1, 2, 3)
        for call in (
            *((epoch * 100 + batch, {"loss": 9 - epoch - batch / 8}) for batch in range(4)),
            (epoch, {"val_acc": epoch / 4}),
            (0, {"temperature": epoch}),
        )
    ]
    stage.write(f"run/{EVENT_FILE}", event_file(*calls))
    yield
    assert stage.query("select n_attempts, (select count(*) from metrics) from runs") == [(1, 18)]


@story
def test_the_trainers_event_files_and_state_are_one_run(stage):
    history, calls = [], []
    for step in (10, 20, 30):
        loss, score, epoch = 7 / step, 11 / step, step / 30
        history += [{"loss": loss, "epoch": epoch, "step": step}]
        history += [{"eval_loss": score, "eval_samples_per_second": 5.0, "epoch": epoch, "step": step}]
        calls += [(step, {"train/loss": loss, "train/epoch": epoch})]
        calls += [(step, {"eval/loss": score, "eval/samples_per_second": 5, "train/epoch": epoch})]
    stage.write(f"out/runs/Jan02_03-04-05_node/{EVENT_FILE}", event_file(*calls[:2]))
    stage.write(f"out/runs/Jan02_04-04-05_node/{LATER_FILE}", event_file(*calls[2:], start=LATER))
    yield
    assert stage.query("select run_id, framework, last_step from runs") == [("out", "huggingface", 30)]
    stage.write("out/trainer_state.json", json.dumps({"global_step": 30, "log_history": history}))
    yield
    assert stage.column("select run_id from runs") == ["out"]
    assert curve(stage, "valid", "loss") == [(step, 11 / step) for step in (10, 20, 30)]


@story
def test_an_mlflow_directory_is_one_run(stage):
    stage.write_all(SAMPLES["mlflow"]())
    stage.write(
        f"{MLFLOW_RUN}/metrics/epoch", "".join(f"{START}000 {i // 2} {i * 10 + 10}\n" for i in range(4))
    )
    stage.write(f"{MLFLOW_RUN}/metrics/stepless", f"{START}000 2 0\n{LATER}000 1 0\n")
    stage.write(f"{MLFLOW_RUN}/artifacts/tensorboard_logs/{EVENT_FILE}", event_file((10, {"grad_norm": 2})))
    yield
    runs = stage.query("select run_id, experiment, status, n_attempts, best_value from runs")
    assert runs == [(MLFLOW_RUN, "birds", "finished", 1, 1.5)]
    assert curve(stage, "valid", "loss", "epoch") == [(0, 2.75), (0, 1.75), (1, 1.5), (1, 1.625)]
    assert (curve(stage, "train", "stepless"), curve(stage, "train", "grad_norm")) == (
        [(None, 2), (None, 1)],
        [(10, 2)],
    )
    assert dict(stage.query("select name, value from params")) == {
        "lr": "0.01",
        "mlflow.runName": "bold-owl-5",
    }


@story
def test_a_deleted_mlflow_run_is_skipped_until_it_is_restored(stage):
    files, meta = SAMPLES["mlflow"](), f"{MLFLOW_RUN}/meta.yaml"
    stage.write_all(files | {meta: files[meta].replace(b"active", b"deleted")})
    yield
    assert stage.column("select run_id from runs") == []
    yield ALONE
    stage.write(meta, files[meta])
    yield
    assert len(curve(stage, "train", "loss")) == 4


@story
def test_runs_in_an_mlflow_database_are_labelled(stage):
    stage.write_all(SAMPLES["mlflow-sqlite"](), under="project")
    yield
    assert stage.query("select run_id, experiment, status from runs") == [
        ("project#bold-owl-5", "birds", "finished")
    ]


@story
def test_a_tracker_has_one_name_whichever_of_its_files_was_read(stage):
    for name in ("mlflow", "mlflow-sqlite"):
        stage.write_all(SAMPLES[name](), under=name)
    stage.write(f"summary/{WANDB_RUN}/files/wandb-summary.json", '{"val_loss": 0.5, "_step": 3}')
    yield
    assert stage.column("select framework from runs order by 1") == ["mlflow", "mlflow", "wandb"]


@story
def test_wandb_folders_with_one_id_are_one_run(stage):
    def log(steps, start, *ending, run_id="abc123"):
        rows = wandb_rows([{"iter": step, "loss": 8 / step} for step in steps], start)
        return wandb_file(wandb_start(run_id), *rows, *ending)

    stage.write(f"{WANDB_RUN}/run-abc123.wandb", log((1, 2), START, wandb_exit(1)))
    stage.write_all(SAMPLES["wandb-config"]())
    for folder in ("run-20240103_030405-abc123", "latest-run"):
        stage.write(f"wandb/{folder}/run-abc123.wandb", log((4, 8), LATER, wandb_exit(0)))
    yield
    assert stage.query("select run_id, status, n_attempts from runs") == [
        ("wandb#calm-lake-3", "finished", 1)
    ]
    assert curve(stage, "train", "loss") == [(1, 8), (2, 4), (4, 2), (8, 1)]
    stage.write("wandb/run-20240104_030405-xyz/run-xyz.wandb", log((1, 2), LATER + 99, run_id="xyz"))
    yield
    assert stage.scalar("select count(*) from runs") == 2


@story
def test_rows_that_reach_only_the_write_ahead_log_are_noticed(stage):
    path = stage.write("mlflow.db", SAMPLES["mlflow-sqlite"]()["mlflow.db"])
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("pragma journal_mode = wal")
        yield
        yield ALONE
        writer.execute(f"insert into metrics values ('loss', 1, {LATER}000, 'r1', 8, 0)")
        yield
    assert curve(stage, "train", "loss") == [(1, 8), (2, 4), (4, 2), (8, 1)]


@story
def test_a_trackers_own_files_need_no_attention(stage):
    echo = "".join(f"{{'loss': 0.{n}, 'learning_rate': 0.1, 'epoch': {n}.0}}\n" for n in (1, 2, 3))
    stage.write(f"board/{EVENT_FILE}", event_file())
    stage.write_all({"wandb/debug.log": "started\n", "wandb/debug-cli.me.log": "started\n"})
    files = {"run-abc123.wandb": wandb_file(wandb_start()), "logs/debug-internal.log": echo}
    stage.write_all(
        files | {"files/output.log": "hello\n", "files/wandb-summary.json": "{}"}, under=WANDB_RUN
    )
    settings = "a setting\n" * 5000
    stage.write("mine/debug.log", settings + "".join(f"Test: [{n}/3] loss 0.{n}\n" for n in (1, 2, 3)))
    yield
    assert stage.column("select run_id from runs") == []
    assert stage.query("select format, status, reason like '%[[formats]]%' from source_files order by 1") == [
        ("tensorboard", "loaded", None),
        ("wandb", "loaded", None),
        ("wandb-summary", "loaded", None),
        (None, "unrecognised", True),
    ]


@story
def test_zeros_logged_for_epochs_without_validation_cannot_win(stage):
    for name, losses in {"skips": (0, 0, 5, 0, 0, 4, 0), "perfect": (5, 4, 0, 0, 0)}.items():
        stage.write(f"{name}/{EVENT_FILE}", event_file(*enumerate(({"val_loss": v} for v in losses), 1)))
    yield
    assert dict(stage.query("select run_id, best_value from runs")) == {"skips": 4, "perfect": 0}
    assert stage.scalar("select count(*) from rejected_records") == 5


@story
def test_early_yolov8_counts_epochs_from_0_in_its_table_and_from_1_in_its_events(stage):
    rows = [(1.5, 0.25), (1.25, 0.5), (1.125, 0.75), (1.0, 0.625)]
    table = "".join(f"{epoch},{loss},{score}\n" for epoch, (loss, score) in enumerate(rows))
    stage.write("yolo/results.csv", "epoch,train/dfl_loss,metrics/mAP50-95(B)\n" + table)
    calls = []
    for epoch, (loss, score) in enumerate(rows, 1):
        calls += [(epoch, {"train/dfl_loss": running}) for running in (loss + 1, loss)]
        calls += [(epoch, {"metrics/mAP50-95(B)": score})]
    stage.write(f"yolo/{EVENT_FILE}", event_file(*calls))
    yield
    assert curve(stage, "train", "dfl_loss", "epoch") == [(n, loss) for n, (loss, _) in enumerate(rows)]
    assert stage.query("select epoch, nth_epoch from epochs order by 1") == [(n, n + 1) for n in range(4)]


@story
def test_an_estimators_shards_are_one_checkpoint(stage):
    stage.write(f"model/{EVENT_FILE}", event_file(*((step, {"loss": 9 / step}) for step in (1, 101, 201))))
    stage.write(f"model/eval/{EVENT_FILE}", event_file((150, {"loss": 1}), (300, {"loss": 2})))
    parts = ("index", "data-00000-of-00002", "data-00001-of-00002")
    stage.write_all({f"model/model.ckpt-{step}.{part}": "0123" for step in (150, 300) for part in parts})
    yield
    assert stage.column("select checkpoint_path from best_checkpoints where is_selected") == [
        str(stage.root / "model/model.ckpt-150")
    ]
    assert stage.column("select size_bytes from checkpoints") == [12, 12]


@story
def test_a_wandb_folder_with_only_the_trainers_console_and_summary(stage):
    console = "".join(f"{{'loss': 0.{9 - n}, 'learning_rate': 0.1, 'epoch': {n}.0}}\n" for n in (1, 2, 3))
    summary = json.dumps({"train/train_loss": 0.7, "train/loss": 0.6})
    stage.write_all({"output.log": console, "wandb-summary.json": summary}, under=f"{WANDB_RUN}/files")
    yield
    assert stage.column("select run_id from runs") == ["wandb#abc123"]
    figures = dict(stage.query("select metric, value from metrics where raw_name like 'train/%'"))
    assert figures == {"run_mean_loss": 0.7, "last_loss": 0.6}
