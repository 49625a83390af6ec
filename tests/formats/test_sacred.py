"""Sacred's file storage."""

from tests.samples.histories import SACRED_RUN, SAMPLES, VALID_ACCURACY, as_json, sacred_metrics
from tests.support.reading import read_text


def test_a_run_has_its_curves_settings_experiment_and_ending(lab):
    failed = SACRED_RUN | {"status": "FAILED", "fail_trace": ["Traceback:\n", "ValueError: no data\n"]}
    other = sacred_metrics()
    other["train.loss"]["values"] = [value + 1 for value in other["train.loss"]["values"]]
    lab.write_all(SAMPLES["sacred"](), "1")
    lab.write_all({"metrics.json": as_json(other), "run.json": as_json(failed)}, "2")
    lab.write_all({"metrics.json": "{}", "run.json": as_json(failed)}, "3")
    lab.refresh()
    assert lab.query("select run_id, framework, experiment, status from runs order by run_id") == [
        ("1", "sacred", "digits", "finished"),
        ("2", "sacred", "digits", "crashed"),
        ("3", "sacred", "digits", "crashed"),
    ]
    assert read_text(as_json(failed), "run.json").track.error == "ValueError: no data"
    assert lab.query("select name, value from params order by name") == [("lr", "0.01"), ("seed", "7")]
    scores = lab.query(
        "select epoch, value from metrics where run_id = '1' and split = 'valid' order by epoch"
    )
    assert scores == list(enumerate(VALID_ACCURACY))


def test_only_the_value_that_is_no_number_is_rejected():
    metrics = sacred_metrics()
    metrics["val.accuracy"]["values"] = [0.5, "high", {"py/object": "numpy.float32", "value": 0.75}, 0.8]
    text = as_json(metrics).decode()
    found = read_text(text, "metrics.json")
    scores = found.series("val.accuracy")
    assert (scores.step, scores.value) == ([0, 2, 3], [0.5, 0.75, 0.8])
    assert text.split("\n")[scores.line[1] - 1].strip() == '"value": 0.75'
    assert [rejection.excerpt for rejection in found.rejections] == ["step 1: high"]
