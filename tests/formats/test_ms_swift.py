from tests.samples.json_logs import SAMPLES, json_lines
from tests.support.reading import read, read_text, write


def test_the_step_is_inside_a_string_and_the_closing_line_is_no_point(tmp_path):
    found = read(write(tmp_path, SAMPLES["ms-swift"]()))
    assert found.series("loss").step == [5, 10, 20]
    assert found.series("elapsed_time").value == [65, 70, 80]
    assert (found.track.claim.name, found.track.claim.step) == ("loss", 20)
    assert [save.path for save in found.track.saves] == ["checkpoint-20"]
    assert (found.track.planned_steps, found.track.outcome) == (20, "finished")


def test_older_rows_have_a_plain_step_and_may_follow_a_description():
    row = {"loss": 2.0, "acc": 0.5, "train_speed(iter/s)": 0.5, "epoch": 0.1, "global_step": 5}
    found = read_text(json_lines({"model_parameter_info": "1M Params", "n_buffers": 3}, row))
    assert (found.format, found.series("acc").step, found.rejections) == ("ms-swift", [5], [])
