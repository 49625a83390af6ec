import json
import math
import random

import pytest

from pipeline.errors import BadFile
from pipeline.reading.json_lines import MIN_UNIFORM_LINES
from tests.samples.json_logs import SAMPLES, fairseq2_trained, json_lines
from tests.support.reading import assert_streams, format_of, read, read_text, write

DOCUMENTS = ("hf-trainer-state", "hf-results")


def lines_with(middle):
    return json_lines(fairseq2_trained(1, 9.0)) + middle + json_lines(fairseq2_trained(3, 7.0))


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_is_read_by_its_own_format_without_rejections(tmp_path, name):
    found = read(write(tmp_path, SAMPLES[name]()))
    assert (found.format, found.rejections) == (name, [])
    assert found.points


@pytest.mark.parametrize("name", [name for name in SAMPLES if name not in DOCUMENTS])
def test_each_line_format_streams(tmp_path, name):
    assert_streams(write(tmp_path, SAMPLES[name]()))


def test_bare_nan_and_infinity_are_values():
    found = read_text(
        json_lines(*(fairseq2_trained(n + 1, v) for n, v in enumerate((math.nan, -math.inf, 1))))
    )
    assert str(found.series("CTC Loss").value) == "[nan, -inf, 1.0]"
    assert not found.rejections


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"Time": "2025-03-01T08:00:03", "Step": 2, "CTC Lo\n', "not a whole JSON object"),
        (b"[1, 2]\n", "not a whole JSON object"),
        (json_lines(fairseq2_trained(2, "high")), "CTC Loss is not a number"),
        (json_lines(fairseq2_trained(2, "8,125")), "CTC Loss is not a number"),
        (json_lines(fairseq2_trained(2, True)), "CTC Loss is not a number"),
        (json_lines(fairseq2_trained(2, 8.0, **{"Gradient Norm": "?"})), "Gradient Norm is not a number"),
        (json_lines(fairseq2_trained(2, 8.0) | {"Step": "two"}), "Step is not a number"),
        (json_lines(fairseq2_trained(2, 8.0) | {"Step": None}), "no Step"),
        (json_lines(fairseq2_trained(2, 8.0) | {"Step": -2}), "not a possible step"),
        (json_lines(fairseq2_trained(2, 8.0) | {"Step": 10**400}), "not a possible step"),
        (json_lines(fairseq2_trained(2, 8.0) | {"Time": "noon"}), "Time is not a date"),
    ],
)
def test_a_bad_line_costs_that_line(line, reason):
    found = read_text(lines_with(line))
    (rejection,) = found.rejections
    assert rejection.line == 2
    assert reason in rejection.reason
    assert found.series("Learning Rate").step == [1, 3]


@pytest.mark.parametrize(
    ("logged", "values"),
    [("8.5", [8.5]), ("tensor(8.5, device='cuda:0')", [8.5]), ([8.5], [8.5]), (None, []), ("N/A", [])],
)
def test_numbers_in_other_clothes(logged, values):
    found = read_text(lines_with(json_lines(fairseq2_trained(2, logged))))
    assert found.series("CTC Loss").value == [9.0, *values, 7.0]
    assert not found.rejections


def test_a_record_glued_to_a_cut_one_is_kept():
    found = read_text(lines_with(b'{"Time": "2025-03-01T08:0' + json_lines(fairseq2_trained(2, 8.0))))
    assert found.series("CTC Loss").value == [9.0, 8.0, 7.0]
    assert [rejection.line for rejection in found.rejections] == [2]


def test_a_cut_tail_waits_and_a_whole_one_is_read():
    text = lines_with(b"\n")
    assert read_text(text[:-1]).series("CTC Loss").line == [1, 3]
    cut = read_text(text[:-3])
    assert (cut.series("CTC Loss").line, cut.rejections) == ([1], [])


@pytest.mark.parametrize("depth", [150, 100_000])
def test_deep_nesting_refuses_the_file(depth):
    with pytest.raises(BadFile, match="nests deeper"):
        read_text(lines_with(b'{"Step": 2, "x": ' + b"[" * depth + b"1" + b"]" * depth + b"}\n"))


@pytest.mark.parametrize("odd_value", [1, math.nan, "2.5", "high", None, [1.0, 2.0], {"a": 1.0}])
def test_the_quick_way_agrees_with_the_general_one(tmp_path, odd_value):
    rng = random.Random(1)
    rows = [fairseq2_trained(step, rng.random()) for step in range(1, 4 * MIN_UNIFORM_LINES)]
    rows[-10]["CTC Loss"] = odd_value
    assert_streams(write(tmp_path, {"train.jsonl": json_lines(*rows)}), n_cuts=2)


@pytest.mark.parametrize("makes_up_for_it", [b"", b"\n"], ids=["alone", "with a blank line"])
def test_two_records_on_a_line_do_not_shift_the_lines_of_a_uniform_block(makes_up_for_it):
    rows = [json_lines(fairseq2_trained(step, 1.0)) for step in range(1, 2 * MIN_UNIFORM_LINES)]
    found = read_text(rows[0] + rows[1].rstrip() + b"".join(rows[2:-1]) + makes_up_for_it + rows[-1])
    assert found.series("CTC Loss").line[:4] == [1, 2, 2, 3]


@pytest.mark.parametrize(
    "rows",
    [
        [{"audio_filepath": f"{n}.wav", "duration": 1.5, "text": "a b"} for n in range(3)],
        [{"id": n, "epoch": 3, "prediction": "a", "reference": "b", "wer": 0.5} for n in range(3)],
        [{"step": n, "prompt": "a", "completion": "b", "reward": 0.5} for n in range(3)],
        [{"step": n, "shard": n} for n in range(3)],
        [{"epoch": 5, "val_loss": 0.5}],
    ],
)
def test_data_and_notes_are_not_logs(tmp_path, rows):
    assert format_of(write(tmp_path, {"data.json": json_lines(*rows)})) is None


def test_unrelated_results_are_not_the_trainers(tmp_path):
    results = json.dumps({"epoch": 3, "accuracy": 0.9, "runtime": 4.0}, indent=2).encode()
    assert format_of(write(tmp_path, {"all_results.json": results})) is None


def test_half_a_surrogate_pair_becomes_text_that_can_be_stored():
    found = read_text(json_lines(fairseq2_trained(1, math.nan, **{"a\ud83d \U0001f600 \\ud83d": 1.0})))
    assert found.series("a\ufffd \U0001f600 \\ud83d").value == [1.0]
