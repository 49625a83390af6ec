"""Whole directories of frameworks that write several files: one run each, with the right checkpoint."""

import pytest

from tests.samples import frameworks
from tests.samples.frameworks import json_lines, table
from tests.samples.trackers import EVENT_FILE, event_file
from tests.support.reading import assert_streams, write
from tests.support.stories import Stories

story = Stories()


def write_all(stage, files):
    for name, content in files.items():
        stage.write(name, content)


def curve(stage, split, metric, columns="step, value", dataset=""):
    where = f"split = '{split}' and metric = '{metric}' and dataset = '{dataset}' and variant = ''"
    return stage.rows(columns, "metrics", where, "grain, seq")


def params(stage):
    return dict(stage.rows("name, value", "params"))


@story
def test_detectron2(stage):
    write_all(stage, frameworks.detectron2())
    yield
    assert stage.rows("framework, primary_metric", "runs") == [("detectron2", "map50_95")]
    # An AP below 1 is still in percent.
    assert curve(stage, "valid", "map50_95", dataset="birds_val") == [(19, 0.0025), (39, 0.005), (60, 0.0075)]
    assert stage.rows("distinct metric", "metrics", "split = 'valid'") == ["map50_95"]
    assert curve(stage, "train", "loss", "step") == [19, 39, 59]
    saved = stage.rows("step, parse_filename(checkpoint_path)", "checkpoints")
    assert saved == [(39, "model_0000039.pth"), (60, "model_final.pth")]


@story
def test_dvclive(stage):
    write_all(stage, frameworks.dvclive())
    for layer in range(30):
        stage.write(f"dvclive/plots/metrics/norm/l{layer}.tsv", f"step\tl{layer}\n9\t1.5\n19\t{layer}.5\n")
    yield
    assert stage.rows("best_value, n_epochs", "runs") == [(0.75, 3)]
    assert curve(stage, "valid", "f1", "step, epoch") == [(19, 0), (39, 1), (59, 2)]
    assert curve(stage, "train", "f1", "grain") == ["epoch"] * 3 + ["step"] * 6
    assert params(stage) == {"width": "64"}


@story
def test_catboost_selects_on_its_last_evaluation_set(stage):
    write_all(stage, frameworks.catboost())
    yield
    assert stage.rows("framework", "runs") == ["catboost"]
    assert stage.rows("step, value", "best_checkpoints", "is_selected") == [(2, 0.4375)]
    assert curve(stage, "train", "quantile_alpha_0_3", "step") == [0, 1, 2, 3]
    assert curve(stage, "valid", "quantile_alpha_0_3", "value", "eval_set_0") == [0.875, 0.25, 0.5, 0.625]


@story
def test_a_training_that_overwrites_catboosts_folder_is_another_run(stage):
    stage.write("catboost_training.json", '{\n"meta":{"learn_metrics":[],"iteration_count":3},\n')
    bests = []
    for modified_at in (1.7e9, 1.8e9):
        for name in ("learn", "test"):
            values = stage.values(3)
            rows = [{"iter": step, "RMSE": value} for step, value in enumerate(values)]
            stage.write(f"{name}_error.tsv", table(rows, "\t"), modified_at)
        bests.append(min(values))
        yield
    assert stage.rows("best_value", "runs", order="run_id") == bests


@story
def test_catboosts_first_tree_can_win(stage):
    stage.write("learn_error.tsv", "iter\tRMSE\n0\t2.5\n1\t1.5\n")
    stage.write("test_error.tsv", "iter\tRMSE\n0\t2.75\n1\t3.5\n")
    yield
    assert stage.rows("step, value", "best_checkpoints", "is_selected") == [(0, 2.75)]


@story
def test_ray_has_one_axis(stage):
    write_all(stage, frameworks.ray())
    yield
    assert stage.rows("framework, last_step", "runs") == [("ray", 8000)]
    assert curve(stage, "train", "episode_reward_mean", "step") == list(range(500, 8001, 500))
    assert stage.selected() == [(30, "checkpoint_000003", "on_disk")]
    assert params(stage) == {"env.size": "-1"}
    logged = ["elapsed_time", "episode_reward_mean", "info_learner_total_loss"]
    assert stage.rows("distinct metric", "metrics") == logged
    assert stage.rows("finding", "findings", "severity = 'error'") == []


@story
def test_stable_baselines(stage):
    write_all(stage, frameworks.stable_baselines())
    yield
    assert stage.selected() == [(40.5, "best_model.zip", "on_disk")]
    saved = stage.rows("step, parse_filename(checkpoint_path)", "checkpoints")
    assert saved == [(2000, "best_model.zip"), (4000, "rl_model_4000_steps.zip")]
    assert params(stage) == {"algo": "ppo", "seed": "7"}


@story
def test_add_scalars_with_any_title(stage):
    folders = {
        "tutorial": ("Training vs. Validation Loss", "{}_Training", "{}_Validation"),
        "joined": ("train_val_loss", "{}_train", "{}_val"),
        "nested": ("ctc/loss", "{}/train", "{}/valid"),
    }
    for run, (tag, *ends) in folders.items():
        for end, value in zip(ends, (1, 2), strict=True):
            calls = [(step, {tag: value + noise / 10}) for step, noise in enumerate(stage.values(3), 5)]
            stage.write(f"{run}/{end.format(tag)}/{EVENT_FILE}", event_file(*calls))
    yield
    found = stage.rows("distinct parse_filename(run_id), metric, split, floor(value)", "metrics")
    named = [("joined", "loss"), ("nested", "ctc_loss"), ("tutorial", "loss")]
    assert found == [(*run, *rest) for run in named for rest in (("train", 1), ("valid", 2))]


@story
def test_add_scalars_with_curves_that_are_no_splits(stage):
    for folder, tag in (
        *(("gan", "lr"), ("gan/Loss_critic", "Loss"), ("gan/Loss_generator", "Loss")),
        *(("shop/tb", "lr"), ("shop/tb/recall/hat", "recall"), ("shop/tb/recall/shirt/top", "recall")),
        *(("ablation/loss_focal", "loss"), ("ablation/val_loss_hinge", "val_loss")),
    ):
        calls = [(step, {tag: value / 10}) for step, value in enumerate(stage.values(3), 5)]
        stage.write(f"{folder}/{EVENT_FILE}", event_file(*calls))
    yield
    assert stage.rows("distinct parse_filename(run_id), metric", "metrics") == [
        *(("gan", metric) for metric in ("loss_critic", "loss_generator", "lr")),
        ("loss_focal", "loss_focal"),
        *(("shop", metric) for metric in ("lr", "recall_hat", "recall_shirt_top")),
        ("val_loss_hinge", "loss"),
    ]


@story
def test_checkpoints_named_by_step_epoch_and_score(stage):
    calls = [(step, {"train/loss": 9 / step, "eval/wer": wer}) for step, wer in ((40, 9), (80, 7), (120, 8))]
    stage.write(f"speech_no_trainer/{EVENT_FILE}", event_file(*calls))
    for name in ("checkpoint-80-epoch-0-val-wer-7.000", "checkpoint-120-epoch-1"):
        stage.write(f"{name}/model.safetensors", b"weights")
    yield
    assert stage.selected() == [(7, "checkpoint-80-epoch-0-val-wer-7.000", "on_disk")]


@story
def test_keras_weights_under_other_names(stage):
    for run, name in (("file", "cnn-02-0.25.model"), ("folder", "cnn-02/saved_model.pb")):
        losses = zip(stage.values(3), (0.5, 0.25, 0.75), strict=True)
        rows = [{"epoch": epoch, "loss": loss, "val_loss": val} for epoch, (loss, val) in enumerate(losses)]
        write_all(stage, {f"{run}/log.csv": table(rows), f"{run}/{name}": b"\0", f"{run}/bpe.model": b"\0"})
    yield
    assert stage.selected() == [(0.25, "cnn-02", "on_disk"), (0.25, "cnn-02-0.25.model", "on_disk")]
    assert len(stage.rows("checkpoint_path", "checkpoints")) == 2


@story
def test_a_run_starts_at_the_first_time_of_events_that_only_repeat_its_table(stage):
    losses = [round(value, 4) for value in stage.values(4)]
    rows = "".join(f"{epoch},{loss},0.{epoch},0.01\n" for epoch, loss in enumerate(losses, 1))
    stage.write("results.csv", "epoch,train/box_loss,metrics/mAP50(B),lr/pg0\n" + rows)
    calls = [(epoch, {"train/box_loss": loss, "lr/pg0": 0.01}) for epoch, loss in enumerate(losses, 1)]
    stage.write(EVENT_FILE, event_file(*calls))
    yield
    assert stage.rows("count(logged_at)", "metrics") == [0]
    assert stage.rows("started_at is not null", "runs") == [True]


@story
def test_ultralytics_depth_has_no_map(stage):
    rows = [
        {
            "epoch": epoch,
            "time": epoch,
            "train/silog": 1 / epoch,
            "metrics/delta1": delta,
            "metrics/rmse": epoch,
        }
        | {"val/silog": epoch, "lr/pg0": 0.5}
        for epoch, delta in enumerate((0.25, 0.75, 0.5), 1)
    ]
    write_all(stage, {"depth/train/results.csv": table(rows), "depth/train/weights/best.pt": b"weights"})
    yield
    assert stage.selected() == [(0.75, "best.pt", "on_disk")]


@story
def test_mmsegmentation_evaluations_that_say_train(stage):
    """The evaluated iteration has no training line of its own, or shares one with the scores."""
    config = "runner = dict(type='IterBasedRunner')\nevaluation = dict(\n    interval=100, metric='mIoU')\n"
    common = {"mode": "train", "epoch": 1, "lr": 0.5}
    losses = stage.values(4)

    def trained(step):
        return common | {"iter": step, "data_time": 0.5, "decode.mIoU": 0.5, "loss": losses[step // 50 - 1]}

    scores = [{"iter": 7, "0_mIoU": value, "1_mIoU": 0.125} for value in (0.5, 0.25)]
    entries = [trained(50), common | scores[0], trained(150), trained(200) | scores[1]]
    stage.write("20240102_030405.log.json", json_lines([{"env_info": "linux", "config": config}, *entries]))
    tags = [
        (step, {f"train/{k}": v for k, v in entry.items() if k == "loss" or "IoU" in k})
        for step, entry in zip((50, 100, 150, 200), entries, strict=True)
    ]
    stage.write(f"tf_logs/{EVENT_FILE}", event_file(*tags, (200, {"learning_rate": 0.5, "momentum": 0.5})))
    stage.write("iter_100.pth", b"weights")
    yield
    assert stage.selected() == [(0.5, "iter_100.pth", "on_disk")]
    assert curve(stage, "valid", "miou", dataset="0") == [(100, 0.5), (200, 0.25)]
    assert curve(stage, "train", "loss", "step") == [50, 150, 200]
    assert stage.rows("count(*)", "superseded_metrics") == [0]


@story
def test_the_trainers_model_card_and_results(stage):
    history = [{"loss": loss, "epoch": 1.0, "step": step} for step, loss in enumerate(stage.values(2), 1)]
    stage.write("trainer_state.json", [{"global_step": 2, "log_history": history}])
    stage.write("all_results.json", [{"epoch": 1.0, "step": 2, "eval_loss": 0.5}])
    stage.write(
        "README.md",
        "It achieves:\n- Loss: 0.5\n\n### Training hyperparameters\n\nThese were used:\n"
        "- learning_rate: 3e-05\n- seed: 11\n\n### Framework versions\n\n- Tokenizers: 0.1\n",
    )
    yield
    assert params(stage) == {"learning_rate": "3e-05", "seed": "11"}
    assert stage.rows("variant, value", "metrics", "split = 'valid'") == [("after_training", 0.5)]


@story
def test_lightning_checkpoints_named_after_a_score_with_no_split(stage):
    def run(name, saved, is_on_training_row=False):
        rows = []
        for epoch, (loss, score) in enumerate(zip(stage.values(4), (0.5, 0.75, 0.25, 0.625), strict=True)):
            place = {"epoch": epoch, "step": 10 * epoch + 9}
            rows += [place | {"train_loss": loss}, place | {"glimmer": score}]
            rows[-1] |= {"train_loss_epoch": loss} if is_on_training_row else {}
        stage.write(f"{name}/version_0/metrics.csv", table(rows))
        write_all(stage, {f"{name}/version_0/checkpoints/{file}.ckpt": b"weights" for file in saved})

    run("highest", ["epoch=1-glimmer=0.750", "epoch=3-glimmer=0.625"])
    run("lowest", ["glimmer=0.25"])
    run("neither", ["epoch=3-glimmer=0.625"])
    run("trained", ["epoch=1-glimmer=0.75"], is_on_training_row=True)
    yield
    assert stage.selected() == [
        (0.25, "glimmer=0.25.ckpt", "on_disk"),
        (0.75, "epoch=1-glimmer=0.750.ckpt", "on_disk"),
    ]
    splits = stage.rows("any_value(split)", "metrics", "metric = 'glimmer' group by run_id", "run_id")
    assert splits == ["valid", "valid", "valid", "train"]


@story
def test_sets_in_a_scripts_own_names(stage):
    expected = {
        "val/night/wer": ("night", "wer"),
        "val/fog/wer": ("fog", "wer"),
        "cer/val/night": ("night", "cer"),
        "cer/val/fog": ("fog", "cer"),
        "val1/bleu": ("1", "bleu"),
        "val2/bleu": ("2", "bleu"),
        "val_ppl_0": ("0", "perplexity"),
        "val_ppl_1": ("1", "perplexity"),
        "dev_clean_mse": ("clean", "mse"),
        "dev_other_mse": ("other", "mse"),
        # Parts of the model, ways of averaging, classes and the k of top-k are no sets.
        "val/encoder/loss": ("", "encoder_loss"),
        "val/decoder/loss": ("", "decoder_loss"),
        "val/macro/f1": ("", "macro_f1"),
        "val/micro/f1": ("", "micro_f1"),
        "val/iou/cat": ("", "iou_cat"),
        "val/iou/dog": ("", "iou_dog"),
        "val_recall_1": ("", "recall_1"),
        "val_recall_5": ("", "recall_5"),
    }
    rows = [
        {"step": step, "losses/train.total_loss": loss, "train/encoder/loss": 1}
        | dict.fromkeys(expected, 0.5)
        for step, loss in enumerate(stage.values(2), 1)
    ]
    stage.write("metrics.jsonl", rows)
    yield
    found = stage.rows("distinct raw_name, dataset, metric", "metrics", "split = 'valid'")
    assert {raw_name: (dataset, metric) for raw_name, dataset, metric in found} == expected
    assert curve(stage, "train", "loss", "step") == [1, 2]


@pytest.mark.parametrize("name", ["detectron2", "dvclive", "catboost", "ray-progress", "ray-results"])
def test_it_streams(tmp_path, name):
    assert_streams(write(tmp_path, frameworks.SAMPLES[name]()), n_cuts=6)
