import pytest

from pipeline.formats.ultralytics import FORMATS
from tests.samples.tables import ULTRALYTICS
from tests.support.layouts import placed
from tests.support.reading import assert_streams, read, read_text


def padded(*rows):
    return "".join(",".join(f"{cell:>22}" for cell in row.split(",")) + "\n" for row in rows)


def test_current_files_have_both_fitness_scores(tmp_path):
    (path := tmp_path / "results.csv").write_text(ULTRALYTICS)
    result = read(path)
    assert result.series("fitness", "valid").value == [0.2, 0.4, 0.41, 0.35]
    assert result.series("weighted_fitness").value == pytest.approx([0.21, 0.44, 0.429, 0.37])
    assert result.series("time", name="elapsed_time").value[0] == 10.5
    assert result.series("metrics/mAP50(B)", "valid", unit="fraction").epoch == [1, 2, 3, 4]
    assert_streams(path)


def test_yolov5_is_padded_and_has_only_the_weighted_score():
    result = read_text(
        padded("epoch,train/obj_loss,metrics/mAP_0.5,metrics/mAP_0.5:0.95,x/lr1", "0,1,0.5,0.25,0.1")
    )
    assert result.series("weighted_fitness").value == pytest.approx([0.275])
    assert {series.name for series in result.track.series}.isdisjoint({"fitness", "loss"})


@pytest.mark.parametrize(
    ("header", "row", "fitness"),
    [
        ("time,metrics/mAP50-95(B),metrics/mAP50-95(M)", "9,0.75,0.5", 1.25),
        ("metrics/accuracy_top1,metrics/accuracy_top5,lr/pg0", "0.5,1,0.1", 0.75),
        ("metrics/accuracy_top1,metrics/accuracy_top5,lr/0", "0.5,1,0.1", 0.5),
    ],
)
def test_fitness_of_other_tasks(header, row, fitness):
    assert read_text(f"epoch,{header}\n1,{row}\n").series("fitness").value == [fitness]


def test_an_epoch_without_validation_has_no_scores():
    result = read_text("epoch,train/box_loss,metrics/mAP50-95(B),val/box_loss\n1,2,0,0\n2,1,0,1.5\n")
    assert (result.series("val/box_loss").epoch, result.series("train/box_loss").epoch) == ([2], [1, 2])


@pytest.mark.parametrize(("arguments", "best_epoch"), [("compile: false", 3), ("", 1)])
def test_best_follows_the_fitness_of_its_version_and_ties_go_to_the_later(arguments, best_epoch, tmp_path):
    (tmp_path / "args.yaml").write_text(f"close_mosaic: 10\n{arguments}\n")
    scores = [(0.3, 0.5), (0.4, 0.45), (0.4, 0.45), (0.2, 0.3)]
    evaluations = [(None, n, {"fitness": a, "weighted_fitness": b}) for n, (a, b) in enumerate(scores, 1)]
    names = [f"weights/{name}.pt" for name in ("epoch0", "best", "last")]
    found = placed(FORMATS[0].layout, tmp_path, names, evaluations)
    assert [found[name][1] for name in names] == [1, best_epoch, 4]
