import pytest

from tests.samples.json_logs import HISTORY, evaluated, json_lines, summary, trained, trainer_state
from tests.support.reading import assert_streams, read, read_text, write


def history_of(*entries):
    return read_text(trainer_state(list(entries)), "trainer_state.json")


def test_the_summary_joins_no_curve():
    found = history_of(*HISTORY)
    assert found.series("loss").value == [2.0, 1.0, 0.75]
    assert (found.series("train_loss").name, found.series("train_loss").is_summary) == ("run_mean_loss", True)
    assert found.track.outcome == "finished"


def test_token_counting_makes_no_entry_a_summary():
    counted = {"train_runtime": 5.0, "num_input_tokens_seen": 640}
    found = history_of(trained(100, 2.0, **counted), evaluated(100, loss=1.8) | counted)
    assert found.series("train_runtime").name == "elapsed_time"
    assert found.series("eval_loss").variant == ""
    assert found.track.outcome is None


@pytest.mark.parametrize(
    ("entry", "key", "expected"),
    [
        (evaluated(1, overall_f1=0.5), "eval_overall_f1", ("valid", "", "overall_f1")),
        (evaluated(1, "eval_dev_clean", wer=9.0), "eval_dev_clean_wer", ("valid", "dev_clean", "wer")),
        (evaluated(1, "eval_a", loss=1.0) | {"eval_entropy": 1.0}, "eval_entropy", ("valid", "a", "entropy")),
        (evaluated(1, "test", wer=9.0), "test_wer", ("test", "", "wer")),
        (evaluated(1, "predict", bleu=9.0), "predict_bleu", ("test", "", "bleu")),
        (evaluated(1, "noisy", wer=9.0), "noisy_wer", ("valid", "noisy", "wer")),
        (evaluated(1, "eval_train", loss=1.0), "eval_train_loss", ("train", "", "train_set_loss")),
        ({"objective/kl": 1.0, "val/ratio": 1.0, "step": 1}, "val/ratio", ("train", "", "val/ratio")),
        (evaluated(1, f1={"f1": 0.5}), "eval_f1/f1", ("valid", "", "f1")),
        ({"eval_loss": 1.0, "epoch": 1.0, "step": 1}, "eval_loss", ("valid", "", "loss")),
        (
            trained(1, 0.0, **{"rewards/form/mean": 1.0}),
            "rewards/form/mean",
            ("train", "", "rewards/form/mean"),
        ),
    ],
)
def test_keys_give_split_dataset_and_name(entry, key, expected):
    series = history_of(entry).series(key)
    assert (series.split, series.dataset, series.name) == expected


def test_scoring_the_training_set_does_not_end_the_training():
    history = []
    for step in (100, 200):
        history += [trained(step, 2.0), evaluated(step, "train", loss=1.5), evaluated(step, loss=1.8)]
    found = history_of(*history, summary(200))
    assert found.series("eval_loss").step == [100, 200]
    assert found.series("train_loss", name="train_set_loss").step == [100, 200]
    assert found.series("train_loss", is_summary=True).value == [1.25]


def test_evaluations_after_training_replace_nothing(tmp_path):
    late = [evaluated(300, loss=1.1, wer=31.0), evaluated(300, loss=1.4, wer=38.0)]
    path = write(tmp_path, {"log.jsonl": json_lines(*HISTORY, *late)})
    found = read(path)
    assert found.series("eval_wer", variant="").value == [44.0, 31.0, 35.0]
    assert found.series("eval_wer", variant="after_training").value == [31.0]
    assert found.series("eval_wer", variant="after_training_2").value == [38.0]
    assert_streams(path)


def test_training_that_goes_on_after_a_summary_has_its_own_curve_again(tmp_path):
    path = write(tmp_path, {"log.jsonl": json_lines(*HISTORY, trained(400, 0.5), evaluated(400, wer=30.0))})
    assert read(path).series("eval_wer").step == [100, 200, 300, 400]
    assert read(path).track.outcome is None
    assert_streams(path)


def test_a_null_is_no_point():
    found = history_of(trained(1, 0.0, kl=0.5), trained(2, 0.0, kl=None), trained(3, 0.0, kl=0.25))
    assert (found.series("kl").step, found.series("loss").step) == ([1, 3], [1, 2, 3])
