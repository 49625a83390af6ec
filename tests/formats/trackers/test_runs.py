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
from tests.support.shared_root import ALONE, SharedRoot

shared = SharedRoot()
LATER = START + 1000
LATER_FILE = f"events.out.tfevents.{LATER}.node.2.0"


def curve(lab, split, metric, axis="step"):
    sql = f"select {axis}, value from metrics where split = ? and metric = ? and variant = '' order by seq"
    return lab.query(sql, split, metric)


@shared
def test_keras_folders_are_one_run_and_its_first_epoch_can_win(lab):
    for folder, values in (("train", (4, 3, 2)), ("validation", (1, 2, 3))):
        lab.write(f"fit/{folder}/{EVENT_FILE}", event_file(*enumerate({"epoch_loss": v} for v in values)))
    yield
    assert lab.query("select run_id, framework, n_epochs, best_value from runs") == [("fit", "keras", 3, 1)]


@shared
def test_step_0_can_win_only_if_it_follows_training(lab):
    by_epoch = [(epoch, {"Loss/train": 5 - epoch, "Loss/val": 1 + epoch}) for epoch in range(3)]
    lab.write(f"by_epoch/{EVENT_FILE}", event_file(*by_epoch))
    lab.write(
        f"baseline/{EVENT_FILE}", event_file((0, {"Loss/val": 1}), (0, {"Loss/train": 9}), *by_epoch[1:])
    )
    yield
    assert dict(lab.query("select run_id, best_value from runs")) == {"by_epoch": 1, "baseline": 2}


@shared
def test_a_resume_supersedes_from_its_purge_step_in_every_tag(lab):
    first = [(step, {"loss": 100 / step, "val_loss": 200 / step}) for step in (10, 20, 25, 40, 50)]
    lab.write(f"run/{EVENT_FILE}", event_file(*first))
    marker = Event(step=21, session_log={"status": 1})
    lab.write(f"run/{LATER_FILE}", event_file(marker, (40, {"loss": 3}), start=LATER))
    yield
    assert curve(lab, "train", "loss") == [(10, 10), (20, 5), (40, 3)]
    assert curve(lab, "valid", "loss") == [(10, 20), (20, 10)]


@shared
def test_series_on_other_axes_start_no_attempt(lab):
    calls = [
        call
        for epoch in (1, 2, 3)
        for call in (
            *((epoch * 100 + batch, {"loss": 9 - epoch - batch / 8}) for batch in range(4)),
            (epoch, {"val_acc": epoch / 4}),
            (0, {"temperature": epoch}),
        )
    ]
    lab.write(f"run/{EVENT_FILE}", event_file(*calls))
    yield
    assert lab.query("select n_attempts, (select count(*) from metrics) from runs") == [(1, 18)]


@shared
def test_the_trainers_event_files_and_state_are_one_run(lab):
    history, calls = [], []
    for step in (10, 20, 30):
        loss, score, epoch = 7 / step, 11 / step, step / 30
        history += [{"loss": loss, "epoch": epoch, "step": step}]
        history += [{"eval_loss": score, "eval_samples_per_second": 5.0, "epoch": epoch, "step": step}]
        calls += [(step, {"train/loss": loss, "train/epoch": epoch})]
        calls += [(step, {"eval/loss": score, "eval/samples_per_second": 5, "train/epoch": epoch})]
    lab.write(f"out/runs/Jan02_03-04-05_node/{EVENT_FILE}", event_file(*calls[:2]))
    lab.write(f"out/runs/Jan02_04-04-05_node/{LATER_FILE}", event_file(*calls[2:], start=LATER))
    yield
    assert lab.query("select run_id, framework, last_step from runs") == [("out", "huggingface", 30)]
    lab.write("out/trainer_state.json", json.dumps({"global_step": 30, "log_history": history}))
    yield
    assert lab.column("select run_id from runs") == ["out"]
    assert curve(lab, "valid", "loss") == [(step, 11 / step) for step in (10, 20, 30)]


@shared
def test_an_mlflow_directory_is_one_run(lab):
    lab.write_all(SAMPLES["mlflow"]())
    lab.write(
        f"{MLFLOW_RUN}/metrics/epoch", "".join(f"{START}000 {i // 2} {i * 10 + 10}\n" for i in range(4))
    )
    lab.write(f"{MLFLOW_RUN}/metrics/stepless", f"{START}000 2 0\n{LATER}000 1 0\n")
    lab.write(f"{MLFLOW_RUN}/artifacts/tensorboard_logs/{EVENT_FILE}", event_file((10, {"grad_norm": 2})))
    yield
    runs = lab.query("select run_id, experiment, status, n_attempts, best_value from runs")
    assert runs == [(MLFLOW_RUN, "birds", "finished", 1, 1.5)]
    assert curve(lab, "valid", "loss", "epoch") == [(0, 2.75), (0, 1.75), (1, 1.5), (1, 1.625)]
    assert (curve(lab, "train", "stepless"), curve(lab, "train", "grad_norm")) == (
        [(None, 2), (None, 1)],
        [(10, 2)],
    )
    assert dict(lab.query("select name, value from params")) == {"lr": "0.01", "mlflow.runName": "bold-owl-5"}


@shared
def test_a_deleted_mlflow_run_is_skipped_until_it_is_restored(lab):
    files, meta = SAMPLES["mlflow"](), f"{MLFLOW_RUN}/meta.yaml"
    lab.write_all(files | {meta: files[meta].replace(b"active", b"deleted")})
    yield
    assert lab.column("select run_id from runs") == []
    yield ALONE
    lab.write(meta, files[meta])
    yield
    assert len(curve(lab, "train", "loss")) == 4


@shared
def test_runs_in_an_mlflow_database_are_labelled(lab):
    lab.write_all(SAMPLES["mlflow-sqlite"](), under="project")
    yield
    assert lab.query("select run_id, experiment, status from runs") == [
        ("project#bold-owl-5", "birds", "finished")
    ]


@shared
def test_a_tracker_has_one_name_whichever_of_its_files_was_read(lab):
    for name in ("mlflow", "mlflow-sqlite"):
        lab.write_all(SAMPLES[name](), under=name)
    lab.write(f"summary/{WANDB_RUN}/files/wandb-summary.json", '{"val_loss": 0.5, "_step": 3}')
    yield
    assert lab.column("select framework from runs order by 1") == ["mlflow", "mlflow", "wandb"]


@shared
def test_wandb_folders_with_one_id_are_one_run(lab):
    def log(steps, start, *ending, run_id="abc123"):
        rows = wandb_rows([{"iter": step, "loss": 8 / step} for step in steps], start)
        return wandb_file(wandb_start(run_id), *rows, *ending)

    lab.write(f"{WANDB_RUN}/run-abc123.wandb", log((1, 2), START, wandb_exit(1)))
    lab.write_all(SAMPLES["wandb-config"]())
    for folder in ("run-20240103_030405-abc123", "latest-run"):
        lab.write(f"wandb/{folder}/run-abc123.wandb", log((4, 8), LATER, wandb_exit(0)))
    yield
    assert lab.query("select run_id, status, n_attempts from runs") == [("wandb#calm-lake-3", "finished", 1)]
    assert curve(lab, "train", "loss") == [(1, 8), (2, 4), (4, 2), (8, 1)]
    lab.write("wandb/run-20240104_030405-xyz/run-xyz.wandb", log((1, 2), LATER + 99, run_id="xyz"))
    yield
    assert lab.scalar("select count(*) from runs") == 2


@shared
def test_rows_that_reach_only_the_write_ahead_log_are_noticed(lab):
    path = lab.write("mlflow.db", SAMPLES["mlflow-sqlite"]()["mlflow.db"])
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("pragma journal_mode = wal")
        yield
        yield ALONE
        writer.execute(f"insert into metrics values ('loss', 1, {LATER}000, 'r1', 8, 0)")
        yield
    assert curve(lab, "train", "loss") == [(1, 8), (2, 4), (4, 2), (8, 1)]


@shared
def test_a_trackers_own_files_need_no_attention(lab):
    echo = "".join(f"{{'loss': 0.{n}, 'learning_rate': 0.1, 'epoch': {n}.0}}\n" for n in (1, 2, 3))
    lab.write(f"board/{EVENT_FILE}", event_file())
    lab.write_all({"wandb/debug.log": "started\n", "wandb/debug-cli.me.log": "started\n"})
    files = {"run-abc123.wandb": wandb_file(wandb_start()), "logs/debug-internal.log": echo}
    lab.write_all(files | {"files/output.log": "hello\n", "files/wandb-summary.json": "{}"}, under=WANDB_RUN)
    settings = "a setting\n" * 5000
    lab.write("mine/debug.log", settings + "".join(f"Test: [{n}/3] loss 0.{n}\n" for n in (1, 2, 3)))
    yield
    assert lab.column("select run_id from runs") == []
    assert lab.query("select format, status, reason like '%[[formats]]%' from source_files order by 1") == [
        ("tensorboard", "loaded", None),
        ("wandb", "loaded", None),
        ("wandb-summary", "loaded", None),
        (None, "unrecognised", True),
    ]


@shared
def test_zeros_logged_for_epochs_without_validation_cannot_win(lab):
    for name, losses in {"skips": (0, 0, 5, 0, 0, 4, 0), "perfect": (5, 4, 0, 0, 0)}.items():
        lab.write(f"{name}/{EVENT_FILE}", event_file(*enumerate(({"val_loss": v} for v in losses), 1)))
    yield
    assert dict(lab.query("select run_id, best_value from runs")) == {"skips": 4, "perfect": 0}
    assert lab.scalar("select count(*) from rejected_records") == 5


@shared
def test_early_yolov8_counts_epochs_from_0_in_its_table_and_from_1_in_its_events(lab):
    rows = [(1.5, 0.25), (1.25, 0.5), (1.125, 0.75), (1.0, 0.625)]
    table = "".join(f"{epoch},{loss},{score}\n" for epoch, (loss, score) in enumerate(rows))
    lab.write("yolo/results.csv", "epoch,train/dfl_loss,metrics/mAP50-95(B)\n" + table)
    calls = []
    for epoch, (loss, score) in enumerate(rows, 1):
        calls += [(epoch, {"train/dfl_loss": running}) for running in (loss + 1, loss)]
        calls += [(epoch, {"metrics/mAP50-95(B)": score})]
    lab.write(f"yolo/{EVENT_FILE}", event_file(*calls))
    yield
    assert curve(lab, "train", "dfl_loss", "epoch") == [(n, loss) for n, (loss, _) in enumerate(rows)]
    assert lab.query("select epoch, nth_epoch from epochs order by 1") == [(n, n + 1) for n in range(4)]


@shared
def test_an_estimators_shards_are_one_checkpoint(lab):
    lab.write(f"model/{EVENT_FILE}", event_file(*((step, {"loss": 9 / step}) for step in (1, 101, 201))))
    lab.write(f"model/eval/{EVENT_FILE}", event_file((150, {"loss": 1}), (300, {"loss": 2})))
    parts = ("index", "data-00000-of-00002", "data-00001-of-00002")
    lab.write_all({f"model/model.ckpt-{step}.{part}": "0123" for step in (150, 300) for part in parts})
    yield
    assert lab.column("select checkpoint_path from best_checkpoints where is_selected") == [
        str(lab.root / "model/model.ckpt-150")
    ]
    assert lab.column("select size_bytes from checkpoints") == [12, 12]


@shared
def test_a_wandb_folder_with_only_the_trainers_console_and_summary(lab):
    console = "".join(f"{{'loss': 0.{9 - n}, 'learning_rate': 0.1, 'epoch': {n}.0}}\n" for n in (1, 2, 3))
    summary = json.dumps({"train/train_loss": 0.7, "train/loss": 0.6})
    lab.write_all({"output.log": console, "wandb-summary.json": summary}, under=f"{WANDB_RUN}/files")
    yield
    assert lab.column("select run_id from runs") == ["wandb#abc123"]
    figures = dict(lab.query("select metric, value from metrics where raw_name like 'train/%'"))
    assert figures == {"run_mean_loss": 0.7, "last_loss": 0.6}
