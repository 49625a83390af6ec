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


def test_an_upper_tier_of_the_heading_names_the_splits():
    heading = "  |- VALID -|- TRAIN -|- Accuracy -|--|\nepoch | loss acc | loss acc | Best | time |\n"
    rows = "".join(f"{e} | 0.{9 - e}5 0.{e}1 | 0.{9 - e} 0.{e}2 | 0.{e}1 | 0 hr {e} min\n" for e in EPOCHS)
    assert ranked(read_text(heading + rows)) == {
        ("valid", "loss", ""): ([0.85, 0.75, 0.65, 0.55, 0.45], EPOCHS),
        ("valid", "accuracy", ""): ([0.11, 0.21, 0.31, 0.41, 0.51], EPOCHS),
        ("train", "loss", ""): ([0.8, 0.7, 0.6, 0.5, 0.4], EPOCHS),
        ("train", "accuracy", ""): ([0.12, 0.22, 0.32, 0.42, 0.52], EPOCHS),
    }


def test_a_heading_may_start_with_a_dimension():
    rows = "".join(f"{e}\t0.{9 - e}\t{e}.5\n" for e in EPOCHS)
    assert ranked(read_text(f"epoch\t2d_loss\t3D_loss\n{rows}"))["train", "2d_loss", ""] == (
        [0.8, 0.7, 0.6, 0.5, 0.4],
        EPOCHS,
    )


def test_a_cut_off_between_blanks_belongs_to_its_label():
    lines = (f"epoch {e} loss 0.{9 - e}\nval Recall @ 5: 0.{e}; Recall @ 10: 0.{e}5\n" for e in EPOCHS)
    found = ranked(read_text("".join(lines)))
    assert found["valid", "recall_at_5", ""] == ([0.1, 0.2, 0.3, 0.4, 0.5], EPOCHS)
    assert found["valid", "recall_at_10", ""] == ([0.15, 0.25, 0.35, 0.45, 0.55], EPOCHS)
