import pytest

from pipeline.reading.settings import BadSettings
from pipeline.records import Track
from tests.samples.json_logs import SAMPLES, json_lines, mmcv_row, mmengine_trained, mmengine_validated
from tests.support.reading import assert_streams, folder_of, format_of, read, read_text, write

CONFIG = "20250301_080000/vis_data/config.py"


@pytest.mark.parametrize(
    ("logged", "step"), [(3, None), (510, 510), (0, 500)], ids=["epoch", "iteration", "0"]
)
def test_validation_is_placed_by_the_training_line_before_it(logged, step):
    found = read_text(json_lines(mmengine_trained(500, 3, 1.0), mmengine_validated(logged, 70.0)))
    top1 = found.series("accuracy/top1")
    assert (top1.split, top1.step, top1.epoch, top1.unit) == ("valid", [step], [3], "percent")


def test_a_size_with_no_objects_has_no_score():
    scores = {"coco/bbox_mAP": 0.25, "coco/bbox_mAP_s": -1.0, "data_time": 0.1, "time": 0.2, "step": 1}
    found = read_text(json_lines(mmengine_trained(50, 1, 1.0), scores))
    assert found.series("coco/bbox_mAP").name == "mAP50-95"
    assert "coco/bbox_mAP_s" not in [series.raw_name for series in found.track.series]


def settings_with(directory, config):
    path = write(directory, SAMPLES["mmengine"]() | {CONFIG: config})
    assert format_of(path).run_dir(str(path)) == str(directory)
    format_of(path).layout.read_settings(folder_of(directory), track := Track("mmengine"))
    return track


def test_settings_are_read_and_never_run(tmp_path):
    config = f"train_cfg = dict(max_epochs=12)\nshift = [-1, 2]\nmark = open(r'{tmp_path}/ran', 'w')\n"
    track = settings_with(tmp_path, config.encode())
    assert (track.planned_epochs, track.claim.name, track.params["shift"]) == (12, "accuracy_top1", "[-1, 2]")
    assert not (tmp_path / "ran").exists()


def test_damaged_settings_are_named(tmp_path):
    with pytest.raises(BadSettings, match=r"config\.py"):
        settings_with(tmp_path, b"model = dict(")


def test_mmcv_counts_batches_within_an_epoch(tmp_path):
    found = read(write(tmp_path, SAMPLES["mmcv"]()))
    assert (found.series("loss").batch, found.series("loss").step) == ([50, 100, 50, 100], [None] * 4)
    assert (found.series("bbox_mAP").epoch, found.series("bbox_mAP").batch) == ([1, 2], [None, None])


def test_mmcv_validation_takes_the_iteration_that_training_reached(tmp_path):
    rows = [{"env_info": "made up", "config": "runner = dict(type='IterBasedRunner')"}]
    for step in (400, 800):
        rows += [mmcv_row("train", 1, step, loss=0.5), mmcv_row("val", 1, 30, mIoU=step / 1000)]
    path = write(tmp_path, {"run.log.json": json_lines(*rows)})
    assert read(path).series("mIoU").step == [400, 800]
    assert_streams(path)
