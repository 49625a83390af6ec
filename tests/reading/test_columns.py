import numpy as np
import pytest

from pipeline.reading.columns import clock_seconds, names_for, role_of, series_named


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("Global Step", "step"),
        ("trainer/global_step", "step"),
        ("train/epoch", "epoch"),
        ("Epoch #", "epoch"),
        ("batch_idx", "batch"),
        ("Wall time", "time"),
        ("phase", "split"),
        ("val_step", None),
        ("step_time", None),
        ("total_steps", None),
        ("best_epoch", None),
    ],
)
def test_roles(name, role):
    assert role_of(name) == role


def test_the_global_step_beats_a_count_of_log_calls():
    names = ["_step", "loss", "iter", "train/global_step"]
    assert names_for("step", names) == ["train/global_step", "iter", "_step"]


@pytest.mark.parametrize(
    ("raw_name", "label", "expected"),
    [
        ("loss", "", ("train", "loss", "", "step")),
        ("loss/val", "", ("valid", "loss", "", "step")),
        ("head_val_loss", "", ("valid", "head_loss", "", "step")),
        ("train/valid_loss", "", ("valid", "loss", "", "step")),
        ("valLoss", "", ("valid", "Loss", "", "step")),
        ("testacc", "", ("test", "acc", "", "step")),
        ("Loss (Validation)", "", ("valid", "Loss", "", "step")),
        ("interval_value", "", ("train", "interval_value", "", "step")),
        ("train_loss_epoch", "", ("train", "loss", "", "epoch")),
        ("batch_loss", "", ("train", "loss", "", "step")),
        ("time_per_epoch", "", ("train", "time_per_epoch", "", "step")),
        ("val_loss_step", "", ("valid", "loss_step", "", "step")),
        ("val_loss_epoch/dataloader_idx_1", "", ("valid", "loss", "dataloader_idx_1", "step")),
        ("lr-AdamW", "", ("train", "lr", "", "step")),
        ("wer", "Val.", ("valid", "wer", "", "step")),
        ("wer", "dev_clean", ("valid", "wer", "dev_clean", "step")),
        ("train_loss", "dev_clean", ("train", "loss", "", "step")),
        ("loss", "warmup", ("train", "loss", "warmup", "step")),
    ],
)
def test_series_from_names_and_labels(raw_name, label, expected):
    series = series_named(raw_name, label)
    assert (series.split, series.name, series.dataset, series.grain) == expected


def test_clocks_in_any_unit_become_seconds_and_durations_do_not():
    seconds = clock_seconds(np.array([1.7e9, 1.7e12, 1.7e18, 3600.0]))
    np.testing.assert_array_equal(seconds, [1.7e9, 1.7e9, 1.7e9, np.nan])
