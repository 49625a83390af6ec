"""The outputs of notebooks."""

import json

import pytest

from pipeline.errors import BadFile
from tests.samples.histories import (
    OWN_LOOP,
    SAMPLES,
    TRAIN_LOSS,
    TRAINER_TABLE,
    VALID_LOSS,
    as_json,
    notebook,
    printed,
    shown_table,
)
from tests.support.reading import read_text


def read_cells(*cells, **options):
    return read_text(as_json(notebook(*cells, **options)), "tuning.ipynb")


def scores(found, track):
    series = next(s for s in found.tracks[track].series if s.split == "valid" and "loss" in s.name.lower())
    return found.series(series.raw_name, "valid", track)


def test_each_training_is_a_run_whose_lines_point_into_the_file(lab):
    lab.write_all(files := SAMPLES["notebook"]())
    lab.refresh()
    points = lab.query(
        "select run_id, epoch, value, source_line from metrics where split = 'valid' and metric = 'loss' "
        "order by all"
    )
    assert [point[:3] for point in points] == [
        *(("exp#tuning", epoch, value) for epoch, value in enumerate(VALID_LOSS[:3], 1)),
        *(("exp#tuning-2", epoch, value) for epoch, value in enumerate(VALID_LOSS, 1)),
    ]
    lines = files["tuning.ipynb"].decode().split("\n")
    assert all(str(value) in lines[line - 1] for _, _, value, line in points)


def test_the_trainers_table():
    found = read_cells([printed("{'loss': 0.6, 'learning_rate': 0.001, 'epoch': 2.0}\n"), TRAINER_TABLE])
    assert (found.track.framework, found.track.outcome) == ("huggingface", "finished")
    assert found.series("Training Loss", "train").epoch == [2, 3]
    assert found.series("Accuracy", "valid").value == [0.6, 0.75, 0.8]
    by_step = read_cells([shown_table(["Step", "Training Loss"], [(500, 0.7), (1000, 0.6)])])
    assert by_step.series("Training Loss").step == [500, 1000]


def test_fastais_table():
    rows = [(0, 0.9, 0.8, 0.25, "00:09"), (1, 0.7, 0.6, 0.125, "00:08")]
    found = read_cells([shown_table(["epoch", "train_loss", "valid_loss", "error_rate", "time"], rows)])
    error_rate = found.series("error_rate", "valid")
    assert (error_rate.epoch, error_rate.value) == ([0, 1], [0.25, 0.125])


def test_a_known_console_is_read_by_its_own_format():
    entries = "".join(
        f"{{'loss': {v}, 'learning_rate': 0.001, 'epoch': {n}.0}}\n" for n, v in enumerate(TRAIN_LOSS, 1)
    )
    found = read_cells([printed(entries)])
    assert (found.track.framework, found.series("loss").value) == ("huggingface", TRAIN_LOSS)


def test_a_cell_that_carries_on_joins_the_training_before():
    later = "".join(f"Epoch {n}/8, train loss: 0.{9 - n}, val loss: 0.{n}\n" for n in range(5, 9))
    far = "".join(f"Epoch {n}/200, train loss: 0.{400 - n}, val loss: 0.{n}\n" for n in range(50, 201, 50))
    found = read_cells([printed(OWN_LOOP)], [printed("Saved.\n")], [printed(later)], [printed(far)])
    assert [scores(found, key).epoch for key in found.tracks] == [list(range(1, 9)), [50, 100, 150, 200]]


def test_a_line_is_whole_though_another_stream_cut_it():
    cut = OWN_LOOP.index("0.55") + 3
    interrupted = {"output_type": "error", "ename": "RuntimeError", "evalue": "CUDA out of memory"}
    outputs = [printed(OWN_LOOP[:cut]), printed("1 warning\n", "stderr"), printed(OWN_LOOP[cut:])]
    found = read_cells([printed(OWN_LOOP.replace("/4", "/9"))], [*outputs])
    assert scores(found, "tuning-2").value == VALID_LOSS
    found = read_cells([printed(OWN_LOOP.replace("/4", "/9")), interrupted])
    assert (found.track.outcome, found.track.error) == ("crashed", "RuntimeError: CUDA out of memory")


def test_code_and_data_frames_are_no_training():
    frame = shown_table(["", "Epoch", "Training Loss"], [(0, 1, 0.5), (1, 2, 0.4)])
    result = {"output_type": "execute_result", "data": {"text/plain": OWN_LOOP}}
    assert read_cells([frame, result], source=OWN_LOOP).points == {}


def test_a_notebook_on_one_line_with_whole_strings_is_read():
    document = notebook([printed(OWN_LOOP) | {"text": OWN_LOOP}])
    found = scores(read_text(json.dumps(document), "kaggle.ipynb"), "kaggle")
    assert (found.value, found.line) == (VALID_LOSS, [1] * 4)


def test_a_damaged_notebook_names_the_line():
    lines = as_json(notebook([printed(OWN_LOOP)])).decode().split("\n")
    lines.insert(12, "<<<<<<< HEAD")
    with pytest.raises(BadFile, match=r"not a whole notebook \(line 13"):
        read_text("\n".join(lines), "tuning.ipynb")


def test_what_is_left_of_an_earlier_frame_of_keras_bar_is_not_read():
    bar = "9/9 [==========] - 3s 4ms/step - loss: "
    text = f"Epoch 1/2\n{bar}0.9000\nEpoch 2/2\n{bar}0.71250s - loss: 0.73 - ETA: 0s - l\n"
    assert read_cells([printed(text)]).series("loss").value == [0.9, 0.7125]


@pytest.mark.parametrize("name", ["left-head_loss", "head/loss", "head loss"])
def test_any_name_in_the_last_frame_of_keras_bar_is_read(name):
    bar = "9/9 [==========] - 3s 4ms/step - loss: "
    text = "".join(f"Epoch {e}/2\n{bar}0.{9 - e}000 - {name}: 0.{5 - e}000\n" for e in (1, 2))
    assert read_cells([printed(text)]).series(name).value == [0.4, 0.3]


def test_a_warning_between_two_frames_of_a_bar_does_not_glue_them():
    outputs = []
    for e in (1, 2, 3):
        outputs += [
            printed(f"Epoch {e}/3\n80/90 ━━━━ 0s 3ms/step - loss: 0.{9 - e}111"),
            printed("WARNING: this file format is legacy\n", "stderr") if e < 3 else printed("\r"),
            printed(f"90/90 ━━━━ 1s 5ms/step - loss: 0.{9 - e}222 - val_loss: 0.{9 - e}333\n"),
        ]
    assert read_cells(outputs).series("loss").value == [0.8222, 0.7222, 0.6222]
