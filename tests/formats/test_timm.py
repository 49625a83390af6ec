import pytest

from pipeline.formats.timm import FORMATS
from tests.support.layouts import placed
from tests.support.reading import assert_streams, read

EVALUATIONS = [
    (None, epoch, {"eval_top1": top1, "eval_loss": loss})
    for epoch, (top1, loss) in enumerate([(10, 3.0), (50, 2.5), (50, 2.0), (45, 2.2)])
]


def test_a_resume_repeats_the_header_and_may_add_a_column(tmp_path):
    header = "epoch,train_loss,eval_loss,eval_top1,eval_top5"
    (path := tmp_path / "summary.csv").write_text(f"{header}\n0,6,6,0.1,0.5\n{header},lr\n1,5,5,0.9,3,0.01\n")
    result = read(path)
    assert (result.format, result.rejections) == ("timm", [])
    assert result.series("eval_top1", "valid", unit="percent").value == [0.1, 0.9]
    assert result.series("lr").epoch == [1]
    assert_streams(path)


@pytest.mark.parametrize(("metric", "best_epoch"), [("top1", 1), ("loss", 2)])
def test_the_best_model_follows_the_chosen_metric(metric, best_epoch, tmp_path):
    (tmp_path / "args.yaml").write_text(f"eval_metric: {metric}\n")
    found = placed(FORMATS[0].layout, tmp_path, ["model_best.pth.tar", "last.pth.tar"], EVALUATIONS)
    assert found == {"model_best.pth.tar": (None, best_epoch), "last.pth.tar": (None, 3)}


def test_a_numbered_checkpoint_stands_for_the_link_to_it(tmp_path):
    found = placed(FORMATS[0].layout, tmp_path, ["model_best.pth.tar", "checkpoint-1.pth.tar"], EVALUATIONS)
    assert found == {"checkpoint-1.pth.tar": (None, 1), "model_best.pth.tar": (None, None)}
