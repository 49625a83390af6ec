"""Ways in which scripts print a training. Each must give the same curves."""

import pytest

from pipeline.formats.text.words import metric_of
from tests.samples.text_logs import CURVES, LAYOUTS, printed
from tests.support.reading import read_text

EPOCHS = [1, 2, 3, 4, 5]


def ranked(read):
    found = ((read.tracks[key].series[index], points) for (key, index), points in read.points.items())
    return {
        (series.split, metric_of(series.name), series.dataset): (points.value.tolist(), points.epoch.tolist())
        for series, points in found
        if series.name != "lr" and not series.variant and (series.split == "train" or not series.doubt)
    }


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_its_curves_and_no_others(layout):
    text = f"Loading 500 samples\n{printed(layout)}Best val loss: 0.74\nFinal validation accuracy: 0.75\n"
    read = read_text(text, "notes.txt")
    expected = {
        (split, metric, ""): (values, EPOCHS)
        for key, (split, metric, values) in CURVES.items()
        if f"{{{key}}}" in layout
    }
    assert ranked(read) == expected


def test_an_iteration_in_which_the_steps_start_again_is_an_epoch():
    lines = (f"iteration:{e} step:{s}/90, loss: {9 - e}.{s}\n" for e in (1, 2, 3) for s in (40, 80))
    loss = read_text("".join(lines)).series("loss")
    assert (loss.epoch, loss.batch) == ([1, 1, 2, 2, 3, 3], [40, 80] * 3)


@pytest.mark.parametrize(
    "line",
    [
        "images/train/cat_{n}.jpg {n}",
        "Collecting torchmetrics==2.{n}.1 (from accelerate>=0.{n})",
        "Test: [{n}/20] Loss 0.{m}1 (0.45) Acc@1 9{m}.0 (93.1)",
        "Mean IoU of room_{n}: 0.{m}5",
        "sample {n}: PSNR 3{m}.25 SSIM 0.9{m}",
        "  (layer{n}): BatchNorm2d(64, eps=1e-05, momentum=0.1)",
        "print('epoch {n} loss 0.5')",
        "{n} 0.5{m} 0.25 0.1 0.{n}",
        "Step {n}/20 : RUN pip install accelerate==0.{n}",
        "Epoch {n} loss 0,{m}5",
        "layers={m}, epochs={n}0 -> F1=0.{m}5",
        "layers={n}, hidden=32 -> MAE={m}.5, val F1=0.{m}5",
        "C=0.{n}1 | train acc=0.9{m} | val acc=0.{m}5",
        "Epochs = {n}5\nValidation AUC: 0.{m}5",
    ],
)
def test_other_text_gives_no_run(line):
    with pytest.raises(AssertionError, match="not recognised"):
        read_text("".join(line.format(n=n, m=n * 7 % 10) + "\n" for n in range(1, 21)))
