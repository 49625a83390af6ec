from datetime import UTC, datetime

import pytest

from tests.samples.json_logs import SAMPLES, json_lines
from tests.support.reading import assert_streams, read, read_text, write


def test_a_header_gives_params_and_a_field_gives_the_split(tmp_path):
    found = read(write(tmp_path, SAMPLES["jsonl"]()))
    assert found.track.params == {"lr": "0.01", "seed": "3"}
    assert found.series("loss", "valid").value == [1.8, 0.9, 0.6]
    assert found.series("loss", "train").time[0] == datetime(2025, 3, 1, 8, 0, 10, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "values",
    [
        {"val_loss": 0.5},
        {"val/loss": "0.5"},
        {"valid": {"loss": 0.5}},
        {"metrics": {"eval_loss": 0.5}},
        {"phase": "validation", "loss": 0.5},
        {"event": "eval_end", "loss": 0.5},
        {"name": "val/loss", "value": 0.5},
    ],
)
def test_ways_to_log_a_validation_loss(values):
    found = read_text(json_lines({"step": 10, **values}, {"step": 20, **values}))
    (series,) = found.track.series
    assert (series.split, series.name, series.dataset) == ("valid", "loss", "")
    assert found.series(series.raw_name).step == [10, 20]


def test_one_entry_an_epoch_sums_it_up_and_may_count_out_of_a_total():
    found = read_text(json_lines(*({"epoch": f"{n}/3", "loss": 1 / n} for n in (1, 2, 3))))
    assert (found.series("loss").epoch, found.series("loss").grain) == ([1, 2, 3], "epoch")


def test_a_sweep_in_one_file_is_several_runs(tmp_path):
    rows = []
    for seed in (0, 1):
        for step in (1, 2):
            rows += [{"seed": seed, "step": step, "loss": 0.5}, {"step": step, "val_loss": seed + 0.5}]
    path = write(tmp_path, {"sweep.jsonl": json_lines(*rows)})
    assert [track.label for track in read(path).tracks.values()] == ["seed0", "seed1"]
    assert read(path).series("val_loss", track="seed1").value == [1.5, 1.5]
    assert_streams(path)


def test_a_closing_score_needs_no_position_and_chatter_is_passed_over():
    text = json_lines({"step": 1, "loss": 0.5}, {"step": 2, "loss": 0.25}, {"test_acc": 0.75, "n_gpus": 8})
    found = read_text(text + b"Done!\n" + b'{"step": 3, "lo\n')
    assert [series.raw_name for series in found.track.series] == ["loss", "test_acc"]
    assert [rejection.line for rejection in found.rejections] == [5]


def test_ambiguous_dates_are_noted_once_and_cost_only_the_time(tmp_path):
    rows = ({"step": step, "loss": 0.5, "time": "01/03/2025 08:00:00"} for step in (1, 2))
    path = write(tmp_path, {"log.jsonl": json_lines(*rows)})
    (rejection,) = read(path).rejections
    assert "day or its month first" in rejection.reason
    assert (read(path).series("loss").step, read(path).series("loss").time) == ([1, 2], [None, None])
    assert_streams(path)


@pytest.mark.parametrize("models", [("step_1.pt", "step_2.pt"), (None, "ema")])
def test_a_model_key_that_names_no_run_parts_nothing(models):
    rows = ({"step": step, "loss": 0.5, "model": model} for step, model in enumerate(models))
    assert list(read_text(json_lines(*rows)).tracks) == [""]


def test_labels_that_mean_one_split_keep_file_order():
    rows = ({"step": n, "loss": 0.5, "split": label} for n, label in enumerate(("val", "valid", "val")))
    assert read_text(json_lines(*rows)).series("loss").step == [0, 1, 2]


def test_a_mode_that_is_no_split_names_a_run():
    entries = [{"mode": mode, "step": step, "val_loss": 0.5} for mode in ("wide", "deep") for step in (1, 2)]
    tracks = read_text(json_lines(*entries)).tracks
    assert {run: [series.dataset for series in tracks[run].series] for run in tracks} == {
        "wide": [""],
        "deep": [""],
    }
