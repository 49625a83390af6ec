import json
from types import SimpleNamespace

import pytest

from pipeline.errors import BadFile
from pipeline.formats.huggingface.layout import LAYOUT
from pipeline.reading.layout import Evaluation
from pipeline.records import Claim, Track
from tests.samples.json_logs import HISTORY, SAMPLES, WEIGHTS, evaluated, trained, trainer_state
from tests.support.reading import folder_of, format_of, read, read_text, write

STATE = "trainer_state.json"


@pytest.mark.parametrize("note", [{}, {"note": "}{ ] {"}])
def test_a_value_is_traced_to_its_own_line(note):
    text = trainer_state([trained(50, 2.5, **note), trained(75, 2.25, kl=None), *HISTORY])
    loss = read_text(text, STATE).series("loss")
    lines = text.decode().split("\n")
    assert [lines[line - 1].strip() for line in loss.line] == [f'"loss": {value},' for value in loss.value]


def test_an_entry_with_nested_values_is_traced_to_its_opening_line():
    text = trainer_state([evaluated(50, per_class=[0.5, 0.25]), trained(75, 2.25)])
    found, lines = read_text(text, STATE), text.decode().split("\n")
    assert lines[found.series("eval_per_class[1]").line[0] - 1] == "    {"
    assert '"loss": 2.25' in lines[found.series("loss").line[0] - 1]


def test_one_line_documents_count_entries_under_any_name():
    found = read_text(json.dumps(json.loads(trainer_state(HISTORY))) + "\n", "whisper.txt")
    assert found.series("loss").line == [1, 3, 5]


def test_a_bare_list_is_a_history():
    found = read_text(json.dumps(HISTORY, indent=1), "history.json")
    assert (found.series("eval_wer").value, found.track.order) == ([44.0, 31.0, 35.0], 300.5)


def test_an_empty_history_gives_no_points():
    assert read_text(trainer_state([]), STATE).points == {}


@pytest.mark.parametrize("n_bytes", [0, 1, 30, 400])
def test_a_half_written_state_fails_as_a_state(n_bytes):
    with pytest.raises(BadFile, match="still writing"):
        read_text(trainer_state(HISTORY)[:n_bytes], STATE)


@pytest.mark.parametrize("bad", [trained(150, "oops"), {"loss": 1.5}, trained(-1, 1.5), "oops"])
def test_a_bad_entry_costs_that_entry(bad):
    found = read_text(trainer_state([HISTORY[0], bad, *HISTORY[1:]]), STATE)
    assert (found.series("loss").step, len(found.rejections)) == ([100, 200, 300], 1)


def test_copies_belong_to_the_directory_above_and_the_root_wins_a_tie(tmp_path):
    root, copy, unfinished = (
        write(tmp_path, {name + STATE: trainer_state(HISTORY)})
        for name in ("", "checkpoint-300/", "tmp-checkpoint-400/")
    )
    assert format_of(copy).run_dir(str(copy)) == format_of(root).run_dir(str(root)) == str(tmp_path)
    assert read(root).track.order > read(copy).track.order == 300
    assert read(copy).track.saved_with == "checkpoint-300"
    assert format_of(unfinished) is None


@pytest.mark.parametrize(
    ("fields", "claim"),
    [
        (
            {"best_metric": 31.0, "best_model_checkpoint": "C:\\out\\checkpoint-200"},
            Claim("wer", "", "min", 31.0, 200),
        ),
        (
            {"best_metric": 44.0, "best_model_checkpoint": "checkpoint-100"},
            Claim("wer", "", "max", 44.0, 100),
        ),
        (
            {"best_metric": 0.9, "best_global_step": 300, "best_model_checkpoint": "out/checkpoint-200"},
            Claim("loss", "", "min", 0.9, 300),
        ),
        ({"best_metric": 7.0}, Claim(raw_value=7.0)),
        ({"best_metric": float("nan")}, None),
        ({}, None),
    ],
)
def test_the_best_value_names_its_metric(fields, claim):
    assert read_text(trainer_state(HISTORY, **fields), STATE).track.claim == claim


def test_of_two_metrics_that_reach_the_best_value_the_one_that_peaks_there_is_claimed():
    history = [evaluated(100, f1=0.5, recall=0.25), evaluated(200, f1=0.75, recall=0.5)]
    history += [evaluated(300, f1=0.25, recall=0.25)]
    state = trainer_state(history, best_metric=0.5, best_model_checkpoint="checkpoint-200")
    assert read_text(state, STATE).track.claim.name == "recall"


def test_results_are_scores_after_training_and_summaries(tmp_path):
    found = read(write(tmp_path, SAMPLES["hf-results"]()))
    wer = found.series("predict_wer")
    assert (wer.split, wer.variant, wer.step, wer.line) == ("test", "after_training", [None], [6])
    assert found.series("train_loss").is_summary


def checkpoints_in(directory, files):
    write(directory, files)
    losses = [Evaluation(step, 1, {"eval_loss": loss}) for step, loss in ((200, 1.1), (300, 0.9))]
    found = LAYOUT.find_checkpoints(folder_of(directory), SimpleNamespace(evaluations=lambda: losses))
    return {c.path.removeprefix(f"{directory}/"): c.step for c in found if c}


def test_only_folders_with_weights_are_checkpoints(tmp_path):
    files = {
        "checkpoint-100/training_args.bin": WEIGHTS,
        "checkpoint-200/adapter_model.safetensors": WEIGHTS,
        "tmp-checkpoint-400/model.safetensors": WEIGHTS,
        "last-checkpoint/model.safetensors": WEIGHTS,
        f"last-checkpoint/{STATE}": trainer_state(HISTORY),
    }
    assert checkpoints_in(tmp_path, files) == {"checkpoint-200": 200, "last-checkpoint": 300}


@pytest.mark.parametrize(
    ("best", "results", "step"),
    [
        (None, {}, 300),
        ("checkpoint-300", {}, 300),
        ("checkpoint-200", {}, None),
        ("checkpoint-200", {"eval_loss": 1.1}, 200),
    ],
)
def test_the_final_model_is_placed_only_when_certain(tmp_path, best, results, step):
    files = {
        STATE: trainer_state(HISTORY, best_model_checkpoint=best),
        "model.safetensors": WEIGHTS,
        "eval_results.json": json.dumps(results).encode(),
    }
    assert checkpoints_in(tmp_path, files).get("model.safetensors") == step


def test_settings_come_from_the_newest_checkpoint_where_the_root_has_none(tmp_path):
    files = {
        "checkpoint-900/adapter_config.json": b'{"r": 4}',
        "checkpoint-1000/adapter_config.json": b'{"r": 8}',
        "config.json": b'{"_name_or_path": "base", "id2label": {"0": "a"}}',
        "args.json": b'{"seed": 7, "hub_token": "made-up"}',
    }
    write(tmp_path, files)
    LAYOUT.read_settings(folder_of(tmp_path), track := Track("huggingface"))
    assert track.params == {"adapter.r": "8", "model.name_or_path": "base", "seed": "7"}
