import pytest

from pipeline.formats.lightning.layout import LIGHTNING_LAYOUT
from pipeline.records import AFTER_TRAINING, Track
from tests.samples.tables import LIGHTNING
from tests.support.layouts import placed
from tests.support.reading import assert_streams, folder_of, read, read_text

IN_PLACE = "version_3/metrics.csv"
EVALUATIONS = [(99, 0, {"val_wer": 0.4}), (199, 1, {"val_wer": 0.31234}), (299, 2, {"val_wer": 0.35})]


def test_a_renamed_log_is_known_by_its_rows(tmp_path):
    (path := tmp_path / "copy.txt").write_text(LIGHTNING)
    result = read(path)
    assert result.format == "lightning-csv"
    assert result.series("train_loss_step", name="loss", grain="step").step == [49, 99, 149, 199, 249, 299]
    assert result.series("train_loss_epoch", name="loss", grain="epoch").value == [1.4, 0.8, 0.45]
    assert result.series("val_loss", variant="").value == [0.9, 0.5, 0.6]
    assert result.series("val_loss", variant=AFTER_TRAINING).value == [0.1]
    assert_streams(path)


def test_evaluation_after_fit_is_found_when_the_last_steps_were_not_logged():
    text = "epoch,step,loss,val_loss\n0,49,2,\n0,59,,1.5\n1,99,1,\n2,120,,0.5\n"
    assert read_text(text, IN_PLACE).series("val_loss", variant=AFTER_TRAINING).step == [120]


def test_one_step_an_epoch_is_not_taken_for_evaluation_after_fit():
    text = "epoch,step,loss,val_loss\n" + "".join(f"{n},{n},,0.5\n{n},{n},0.4,\n" for n in range(4))
    assert read_text(text, IN_PLACE).series("val_loss").step == [0, 1, 2, 3]


def test_single_validation_batches_stay_off_the_curve():
    text = "epoch,step,loss,val_loss_step,val_loss_epoch\n0,49,2,,\n,0,,0.1,\n,1,,0.9,\n0,49,,,0.5\n"
    result = read_text(text, IN_PLACE)
    assert result.series("val_loss_step", name="loss_step").step == [None, None]
    assert result.series("val_loss_epoch", name="loss").step == [49]


def test_a_name_without_a_split_takes_that_of_its_row():
    result = read_text("epoch,step,loss,val_loss,wer\n0,49,2,,\n0,49,,1.5,0.4\n", IN_PLACE)
    assert (result.series("loss").split, result.series("wer").split) == ("train", "valid")


@pytest.mark.parametrize(
    ("name", "position"),
    [
        ("epoch=1-step=200.ckpt", (199, 1)),
        ("epoch=1-step=199.ckpt", (199, 1)),
        ("epoch=1-step=400-v1.ckpt", (199, 1)),
        ("epoch=1-step=150.ckpt", (149, 1)),
        ("step=300.ckpt", (299, 2)),
        ("epoch=01.ckpt", (None, 1)),
        ("best-val_wer=0.31.ckpt", (199, 1)),
        ("Conformer--val_wer=0.3500-epoch=2-last.ckpt", (299, 2)),
        ("epoch=1-val/wer=0.31.ckpt", (199, 1)),
        ("Conformer.nemo", (None, None)),
        ("last.ckpt", (299, 2)),
    ],
)
def test_checkpoints_belong_to_the_evaluation_of_their_weights(name, position, tmp_path):
    name = f"checkpoints/{name}"
    assert placed(LIGHTNING_LAYOUT, tmp_path, [name], EVALUATIONS) == {name: position}


@pytest.mark.parametrize(("age_of_best", "position"), [(1, (None, None)), (3600, (299, 2))])
def test_last_is_placed_only_if_it_is_no_copy_of_the_best(age_of_best, position, tmp_path):
    best, last = "checkpoints/epoch=1-step=200.ckpt", "checkpoints/last.ckpt"
    assert (
        placed(LIGHTNING_LAYOUT, tmp_path, [best, last], EVALUATIONS, {best: age_of_best})[last] == position
    )


def test_last_does_not_outrank_a_best_that_cannot_be_placed(tmp_path):
    found = placed(LIGHTNING_LAYOUT, tmp_path, ["best.ckpt", "last.ckpt"], EVALUATIONS, {"best.ckpt": 3600})
    assert set(found.values()) == {(None, None)}


def test_nemo_names_its_metric_and_marks_unfinished_saves(tmp_path):
    stems = [f"checkpoints/asr--val_wer=0.{wer}-epoch={n}" for n, wer in ((1, 3123), (2, 3500))]
    names = [f"{stems[0]}.ckpt", f"{stems[1]}.ckpt", f"{stems[1]}-unfinished"]
    assert list(placed(LIGHTNING_LAYOUT, tmp_path, names, EVALUATIONS)) == names[:1]
    LIGHTNING_LAYOUT.read_settings(folder_of(tmp_path), track := Track(""))
    assert track.claim.name == "wer"
