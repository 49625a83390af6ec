from tests.samples.json_logs import SAMPLES, json_lines, llamafactory_row
from tests.support.reading import assert_streams, read, read_text, write


def test_rows_become_the_trainers_series(tmp_path):
    found = read(write(tmp_path, SAMPLES["llamafactory"]()))
    assert found.series("loss").step == [10, 20, 30, 40]
    assert found.series("elapsed_time").value == [70, 80, 90, 100]
    assert found.series("eval_loss").split == "valid"
    assert (found.track.planned_steps, found.track.outcome) == (40, "finished")


def test_old_rows_list_every_key_and_score_the_final_model_after_the_closing_row(tmp_path):
    def row(step, **values):
        return llamafactory_row(step, **({"loss": None, "eval_loss": None, "learning_rate": None} | values))

    rows = row(10, loss=2.0, learning_rate=1e-4), row(10, eval_loss=1.5), row(10), row(10, eval_loss=1.25)
    path = write(tmp_path, {"trainer_log.jsonl": json_lines(*rows)})
    assert read(path).series("eval_loss", variant="").value == [1.5]
    assert read(path).series("eval_loss", variant="after_training").value == [1.25]
    assert_streams(path)


def test_a_bare_row_in_mid_training_ends_nothing():
    found = read_text(json_lines(llamafactory_row(10, loss=2.0), llamafactory_row(10)))
    assert found.track.outcome is None


def test_preference_accuracy_and_long_durations():
    found = read_text(
        json_lines(llamafactory_row(10, loss=0.5, accuracy=0.75) | {"elapsed_time": "2 days, 1:00:00"})
    )
    assert (found.series("accuracy").split, found.series("accuracy").name) == ("train", "rewards/accuracies")
    assert found.series("elapsed_time").value == [49 * 3600]
