from datetime import UTC, datetime

import pytest

from pipeline.formats.fairseq2.metrics import FORMATS
from pipeline.records import Claim, Track
from tests.samples.json_logs import (
    SAMPLES,
    WEIGHTS,
    fairseq2_record,
    fairseq2_trained,
    fairseq2_validated,
    json_lines,
)
from tests.support.reading import assert_streams, folder_of, read, read_text, write

(FORMAT,) = FORMATS
WER = "Word Error Rate (WER)"
START = datetime(2025, 3, 1, 8, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("record", "split", "variant"),
    [
        (fairseq2_trained(100, 9.0), "train", ""),
        (fairseq2_validated(100, 40.0), "valid", ""),
        (fairseq2_validated(None, 40.0), "test", "after_training"),
    ],
)
def test_a_renamed_file_shows_its_split_and_its_launch(record, split, variant):
    found = read_text(json_lines(record), "notes.txt")
    loss = found.series("CTC Loss")
    assert (loss.name, loss.split, loss.variant) == ("loss", split, variant)
    assert found.series("Number of Examples").name == "n_examples"
    assert found.track.launches == [START]


@pytest.mark.parametrize("time", ["2025-03-01T08:00:00", "2025-03-01T08:00:00+00:00", "1 Mar 2025 08:00:00"])
def test_time_is_utc(time):
    assert read_text(json_lines(fairseq2_trained(1, 9.0) | {"Time": time})).series("CTC Loss").time == [START]


def test_each_relaunch_is_noted_once():
    later = [fairseq2_trained(step, 9.0, start="2025-03-01T09:00:00") for step in (1, 2)]
    found = read_text(json_lines(fairseq2_trained(1, 9.0), fairseq2_trained(2, 9.0), *later))
    assert found.track.launches == [START, START + 3600]


def test_unnamed_sets_at_one_step_are_not_repeats(tmp_path):
    rows = [
        (100, 40.0, 64),
        (100, 60.0, 32),
        (200, 30.0, 64),
        (200, 50.0, 32),
        (200, 31.0, 64),
        (200, 51.0, 32),
    ]
    path = write(tmp_path, {"metrics/valid.jsonl": json_lines(*(fairseq2_validated(*row) for row in rows))})
    assert read(path).series(WER, dataset="").value == [40.0, 30.0, 31.0]
    assert read(path).series(WER, dataset="set_2").value == [60.0, 50.0, 51.0]
    assert_streams(path)


def test_a_named_set_takes_its_files_name():
    found = read_text(json_lines(fairseq2_validated(100, 40.0)), "metrics/valid/dev-other.jsonl")
    assert found.series(WER).dataset == "dev-other"
    assert found.series("Lapse Time").name == "runtime"


@pytest.mark.parametrize("name", ["metrics/train.jsonl", "metrics/valid/dev.jsonl", "train.jsonl"])
def test_the_run_is_the_directory_above_metrics(name):
    assert FORMAT.run_dir(f"/metrics/eval/run/{name}") == "/metrics/eval/run"


def test_nothing_to_score_is_no_point():
    found = read_text(json_lines(fairseq2_validated(100, -1.0), fairseq2_validated(200, 40.0)))
    assert (found.series(WER).step, found.series(WER).unit) == ([200], "percent")


def test_names_keep_different_quantities_apart():
    values = {"DPO Loss": 0.5, "NLL Loss": 2.0, "Learning Rate": [1e-4, 1e-5]}
    values |= {"Peak Active Device Memory": 9e9, "Peak Active Device Memory (%)": 0.4}
    found = read_text(json_lines(fairseq2_record(1, 1.0, **values)))
    names = [series.name for series in found.track.series]
    assert len(set(names)) == len(names)
    assert (found.series("DPO Loss").name, found.series("Learning Rate[0]").name) == ("loss", "lr")


def test_the_directory_gives_checkpoints_settings_and_the_trainers_pick(tmp_path):
    more = {"checkpoints/step_400.tmp/model.pt": WEIGHTS, "checkpoints/step_100/score.txt": b"-55.0"}
    write(tmp_path, SAMPLES["fairseq2-jsonl"]() | more)
    run = folder_of(tmp_path)
    assert [found.step for found in FORMAT.layout.find_checkpoints(run, None) if found] == [200]
    FORMAT.layout.read_settings(run, track := Track("fairseq2"))
    assert (track.claim, track.planned_steps) == (Claim("wer", step=200), 400)
    assert track.params["optimizer.config.lr"] == "1e-05"
