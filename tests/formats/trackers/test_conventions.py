import json

from tests.samples.trackers import EVENT_FILE, event_file, text_event
from tests.support.reading import read_text


def events(*calls, folder="run"):
    return read_text(event_file(*calls), f"{folder}/{EVENT_FILE}")


def trainer_arguments(**arguments):
    return text_event("args", json.dumps({"logging_first_step": False} | arguments))


def meanings(found):
    return {s.raw_name: (s.split, s.dataset, s.name) for s in found.track.series}


def test_hugging_face():
    found = events(
        trainer_arguments(learning_rate=0.001),
        (10, {"train/loss": 2, "train/learning_rate": 0.5, "train/epoch": 0.5}),
        (10, {"eval/dev_clean_macro_f1": 0.5, "eval/dev_clean_runtime": 3, "train/epoch": 0.5}),
        (10, {"train/train_runtime": 9, "train/total_flos": 1, "train/train_loss": 3, "train/epoch": 0.5}),
        (10, {"eval/loss": 1, "train/epoch": 0.5}),
        folder="out/runs/Jan02_03-04-05_node",
    )
    assert (
        meanings(found).items()
        >= {
            "train/loss": ("train", "", "loss"),
            "eval/dev_clean_macro_f1": ("valid", "dev_clean", "macro_f1"),
        }.items()
    )
    assert (found.series("train/train_loss").name, found.series("train/loss").epoch) == (
        "run_mean_loss",
        [0.5],
    )
    assert found.series("eval/loss").variant == "after_training"
    track = found.track
    assert (track.framework, track.levels_up, track.settings) == (
        "huggingface",
        2,
        {"learning_rate": "0.001"},
    )


def test_hugging_face_evaluating_in_a_file_of_its_own():
    scores = {"eval/loss": 1, "eval/samples_per_second": 8}
    assert events((90, scores)).series("eval/loss").variant == "after_training"
    assert events((0, scores)).series("eval/loss").variant == ""
    assert events((90, scores), (180, scores)).series("eval/loss").step == [90, 180]


def test_a_script_with_the_trainers_tags_is_not_taken_for_it():
    found = events((10, {"train/loss": 2, "train/epoch": 0}), folder="runs/Jan02_03-04-05_node")
    assert (found.track.framework, found.track.levels_up, found.series("train/loss").epoch) == ("", 0, [0])


def test_lightning():
    found = events(
        (0, {"hp_metric": -1}),
        (49, {"train_loss_step": 2, "acc": 0.25, "epoch": 0}),
        *((batch, {"val_loss_step": 3}) for batch in (0, 1)),
        (49, {"acc": 0.5, "val_loss_epoch": 3, "epoch": 0}),
        (49, {"train_loss_epoch": 2.5, "epoch": 0}),
    )
    assert "hp_metric" not in meanings(found)
    assert (found.series("acc", "train").value, found.series("acc", "valid").value) == ([0.25], [0.5])
    assert (found.series("train_loss_epoch").grain, found.series("val_loss_epoch").epoch) == ("epoch", [0])
    assert found.series("val_loss_step").step == [None, None]


def test_lightning_evaluating_after_fit():
    folder = "lightning_logs/version_3"
    assert (
        events((100, {"val_loss": 1, "epoch": 2}), folder=folder).series("val_loss").variant
        == "after_training"
    )
    assert events((49, {"val_loss": 1, "epoch": 0}), folder=folder).series("val_loss").variant == ""
    resumed = events((149, {"val_loss": 1, "epoch": 2}), (149, {"train_loss": 1, "epoch": 2}), folder=folder)
    assert resumed.series("val_loss").variant == ""


def test_keras_steps_are_epochs():
    calls = [(500, {"evaluation_loss_vs_iterations": 2}), (0, {"epoch_loss": 2}), (1, {"epoch_loss": 1})]
    found = events(*calls, folder="logs/validation")
    assert meanings(found) == {"epoch_loss": ("valid", "", "loss")}
    assert (found.series("epoch_loss").step, found.series("epoch_loss").epoch) == ([None, None], [0, 1])
    trained = events((7, {"batch_loss": 3}), (0, {"epoch_loss": 2}), folder="logs/train")
    assert (trained.series("batch_loss").step, trained.series("epoch_loss").grain) == ([7], "epoch")


def test_ultralytics_scores_its_best_weights_again_at_the_end():
    epoch = {"train/box_loss": 2, "lr/pg0": 0.5, "metrics/mAP50(B)": 0.25, "val/box_loss": 3}
    found = events((1, epoch), (2, epoch), (2, {"metrics/mAP50(B)": 0.5}))
    assert found.series("metrics/mAP50(B)", "valid", variant="").epoch == [1, 2]
    assert found.series("metrics/mAP50(B)", variant="after_training").value == [0.5]


def test_megatron_values_count_once():
    found = events(
        (5, {"lm loss": 7, "lm loss validation": 8, "lm loss validation ppl": 9}),
        (640, {"lm loss vs samples": 7}),
    )
    assert list(meanings(found).values()) == [
        ("train", "", "loss"),
        ("valid", "", "loss"),
        ("valid", "", "perplexity"),
    ]


def test_mmengine_validation_is_logged_by_epoch():
    found = events(
        (300, {"loss": 2, "epoch": 1}), (1, {"accuracy/top1": 70}), folder="w/20240102_030405/vis_data"
    )
    score = found.series("accuracy/top1", "valid")
    assert (score.step, score.epoch) == ([None], [1])


def test_icefall_validates_the_epoch_before_at_batch_0():
    found = events(
        (0, {"train/epoch": 1}),
        (1, {"train/current_loss": 9, "train/tot_loss": 9, "train/valid_loss": 8}),
        (31, {"train/valid_loss": 5}),
        (40, {"train/epoch": 2}),
        (41, {"train/tot_loss": 3, "train/valid_loss": 4}),
    )
    valid = found.series("train/valid_loss", "valid", name="loss")
    assert (valid.step, valid.epoch, valid.batch) == ([0, 31, 41], [1, 1, 1], [0, 30, None])
    assert found.series("train/tot_loss", name="loss").epoch == [1, 2]


def test_espnet_windows_and_epoch_means_share_a_tag():
    calls = [(5, {"loss": 9}), (10, {"loss": 7}), (10, {"iter_epoch": 1, "loss": 8}), (15, {"loss": 6})]
    found = events(*calls, folder="exp/tensorboard/train")
    assert found.series("loss", grain="step").epoch == [1, 1, 2]
    assert found.series("loss", grain="epoch").value == [8]
    assert (
        events((10, {"cer_ctc": 0.5}), folder="exp/tensorboard/valid").series("cer_ctc", "valid").unit
        == "fraction"
    )


def test_fairseq_folders_name_the_subset():
    def loss(folder):
        series = events((9, {"loss": 1, "wpb": 2, "bsz": 3}), folder=f"exp/tb/{folder}").series("loss")
        return series.split, series.dataset, series.grain

    assert [loss("train"), loss("train_inner")] == [("train", "", "epoch"), ("train", "", "step")]
    assert [loss("valid"), loss("dev_other")] == [("valid", "", "step"), ("valid", "dev_other", "step")]


def test_fairseq2_uses_display_names():
    scores = {"CTC Loss": 80, "Word Error Rate (WER)": 40, "Wall Time": 5}
    found = events((0, scores | {"Word Error Rate (WER)": -1}), (500, scores), folder="out/tb/valid/fleurs")
    assert meanings(found)["CTC Loss"] == ("valid", "fleurs", "loss")
    assert found.series("Word Error Rate (WER)", name="wer").step == [500]


def test_speechbrain_counts_calls_rather_than_steps():
    found = events((1, {"Epoch": 7, "loss/train": 2, "loss/valid": 3, "WER/valid": 30}))
    wer = found.series("WER/valid", "valid")
    assert (wer.step, wer.epoch, found.series("loss/train").grain) == ([None], [7], "epoch")
