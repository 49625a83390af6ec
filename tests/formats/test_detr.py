import os
from types import SimpleNamespace

import pytest

from pipeline.reading.layout import Evaluation
from tests.samples.json_logs import SAMPLES, WEIGHTS, detr_row, json_lines
from tests.support.reading import folder_of, format_of, read_text, write


def test_test_means_validation_and_training_figures_sum_up_an_epoch():
    found = read_text(b"Namespace(lr=0.1)\n" + json_lines(detr_row(0, 3.0, test_acc1=0.5)))
    assert (found.series("test_acc1").split, found.series("test_acc1").unit) == ("valid", "percent")
    assert (found.series("train_loss").grain, found.series("train_loss").epoch) == ("epoch", [0])
    assert not found.rejections


def test_test_means_test_where_a_fork_also_validates():
    found = read_text(json_lines(detr_row(0, 3.0, val_acc1=60.0, test_acc1=50.0)))
    assert (found.series("val_acc1").split, found.series("test_acc1").split) == ("valid", "test")


def test_the_coco_list_is_named_and_its_placeholders_skipped():
    found = read_text(json_lines(detr_row(0, 3.0, test_coco_eval_bbox=[0.25, 0.5, *[-1.0] * 10])))
    assert [s.name for s in found.track.series if s.split == "valid"] == ["mAP50-95", "mAP50"]


@pytest.mark.parametrize(("newer_by_s", "latest_epoch"), [(0, 2), (3600, None)])
def test_checkpoints_are_placed_by_name_or_by_the_history(tmp_path, newer_by_s, latest_epoch):
    log = write(tmp_path, SAMPLES["detr-jsonl"]() | {"checkpoint0000.pth": WEIGHTS})
    os.utime(tmp_path / "checkpoint.pth", (0, log.stat().st_mtime + newer_by_s))
    scores = [Evaluation(None, n, {"test_acc1": score}) for n, score in enumerate((50.5, 70.5, 70.5))]
    history = SimpleNamespace(evaluations=lambda: scores)
    found = format_of(log).layout.find_checkpoints(folder_of(tmp_path), history)
    assert {os.path.basename(c.path): c.epoch for c in found if c} == {
        "checkpoint0000.pth": 0,
        "best_checkpoint.pth": 1,
        "checkpoint.pth": latest_epoch,
    }
