import pytest

from pipeline.formats.keras import FORMATS
from tests.samples.tables import KERAS
from tests.support.layouts import placed
from tests.support.reading import assert_streams, read, read_text

EVALUATIONS = [(None, epoch, {"val_loss": loss}) for epoch, loss in enumerate((1.1, 0.64, 0.69))]


def test_unprefixed_columns_summarise_training(tmp_path):
    (path := tmp_path / "training.log").write_text(KERAS)
    result = read(path)
    assert result.track.framework == "keras"
    assert result.series("loss", "train", grain="epoch").epoch == [0, 1, 2]
    assert result.series("val_accuracy", "valid").value == [0.55, 0.72, 0.71]
    assert_streams(path)


def test_empty_twins_and_vectors_are_neither_points_nor_faults():
    result = read_text(
        'epoch,f1,loss,val_f1,val_loss\n0,"""[0.1, 0.2]""",0.9,NA,NA\n1,"[0.3, 0.4]",0.8,NA,NA\n'
    )
    assert ([series.raw_name for series in result.track.series], result.rejections) == (["loss"], [])


def test_rows_appended_with_other_columns_are_rejected_rather_than_misread():
    result = read_text("epoch,loss,val_loss\n0,0.9,1.0\n1,0.8,0.9\n0,0.6,0.7,0.5,0.8\n")
    assert (result.series("loss").value, [r.line for r in result.rejections]) == ([0.9, 0.8], [4])


def test_a_history_saved_through_pandas_has_its_epochs_in_the_index():
    result = read_text(",loss,acc,val_loss,val_acc\n0,0.9,0.5,1.0,0.4\n1,0.8,0.6,0.9,0.5\n")
    assert (result.format, result.series("val_acc").epoch) == ("keras-csv", [0, 1])


def test_a_script_that_counts_from_one_is_not_keras():
    assert read_text("epoch,loss,val_loss\n1,0.9,1.0\n2,0.8,0.9\n").format == "table"


@pytest.mark.parametrize(
    "epochs",
    [
        {"weights.02-0.64.h5": 1},
        {"checkpoints/model_epoch_3.keras": 2},
        {"cp-0002.weights.h5": 1},
        {"model_1.h5": 0, "model_2.h5": 1},
        {"model_0.h5": 0, "model_1.h5": 1},
        {"own-1-0.64.h5": 1},
        {"best-0.640.keras": 1},
        {"resnet_2.h5": None},
        {"epoch_2.pt": 2},
    ],
)
def test_checkpoint_names_count_from_one_unless_they_show_otherwise(epochs, tmp_path):
    found = placed(FORMATS[0].layout, tmp_path, epochs, EVALUATIONS)
    assert found == {name: (None, epoch) for name, epoch in epochs.items()}
