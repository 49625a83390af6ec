import math
from datetime import UTC, datetime

import pytest
import yaml

from pipeline.errors import BadFile
from pipeline.formats.wenet.directory import LAYOUT
from pipeline.records import Track
from tests.samples.wenet import CONFIG, sidecar
from tests.support.reading import folder_of, format_of, read_text


@pytest.mark.parametrize(
    ("text", "raw_name", "step", "saved_with"),
    [
        ("cv_loss: 8.5\nepoch: 3\nlr: 1.0e-03\nstep: 399\n", "cv_loss", 400, "3.pt"),
        ("cv_loss: 8.5\nepoch: 3\nlr: 1.0e-03\n", "cv_loss", None, "3.pt"),
        (sidecar(3, 399, 8.5, lr=0.001), "loss", 400, "epoch_3.pt"),
        (sidecar(3, 400, 8.5), "loss", 400, "epoch_3.pt"),
        (sidecar(3, 399, 8.5, tag="step_399"), "loss", 400, "step_399.pt"),
    ],
    ids=["2.x", "wekws", "3.0", "3.1", "save_interval"],
)
def test_a_sidecar_gives_the_updates_made(text, raw_name, step, saved_with):
    found = read_text(text, "renamed.txt")
    loss = found.series(raw_name, "valid")
    assert (loss.name, loss.value, loss.step, loss.epoch) == ("loss", [8.5], [step], [3])
    assert "8.5" in text.splitlines()[loss.line[0] - 1]
    assert found.track.saved_with == saved_with


def test_the_time_is_day_first_and_nan_is_a_value():
    loss = read_text(sidecar(0, 4, math.nan)).series("loss")
    assert loss.time == [datetime(2026, 5, 4, 10, 30, tzinfo=UTC).timestamp()]
    assert math.isnan(loss.value[0])


def test_damage_is_named():
    assert [r.line for r in read_text("epoch: 3\ncv_loss: oops\nstep: 9\n").rejections] == [2]
    with pytest.raises(BadFile, match="`step` is missing"):
        read_text("epoch: 3\nloss_dict:\n  loss: 8")


@pytest.mark.parametrize("more", [{}, {"tag": "init", "init_infos": yaml.safe_load(sidecar(3, 400, 8.5))}])
def test_train_yaml_and_the_init_yaml_of_a_resume_are_no_logs(tmp_path, more):
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(CONFIG | more))
    assert format_of(tmp_path / "a.yaml") is None


def test_checkpoints_on_disk(tmp_path):
    (tmp_path / "epoch_9").mkdir()
    for name in ("init", "final", "7", "epoch_8", "step_999", "avg_30", "epoch_9/model_states"):
        (tmp_path / f"{name}.pt").write_text("weights")
    found = LAYOUT.find_checkpoints(folder_of(tmp_path), None)
    assert {c.path.rpartition("/")[2]: (c.kind, c.epoch, c.step) for c in found} == {
        "7.pt": ("snapshot", 7, None),
        "epoch_8.pt": ("snapshot", 8, None),
        "epoch_9": ("snapshot", 9, None),
        "step_999.pt": ("snapshot", None, 1000),
        "avg_30.pt": ("average", None, None),
    }


@pytest.mark.parametrize(("epoch", "outcome"), [(0, None), (1, "finished")])
def test_without_train_yaml_a_sidecar_gives_the_settings(tmp_path, epoch, outcome):
    (tmp_path / f"epoch_{epoch}.yaml").write_text(sidecar(epoch, 4, 8.5))
    LAYOUT.read_settings(folder_of(tmp_path), track := Track("wenet"))
    assert track.params.keys() == {"encoder_conf.num_blocks", "optim_conf.lr", "accum_grad", "max_epoch"}
    assert track.outcome == outcome
