import math
import random

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary import Writer
from tensorboard.util.tensor_util import make_ndarray, make_tensor_proto
from tensorboardX import SummaryWriter

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.formats.tensorboard import reader
from pipeline.formats.tensorboard.folders import place_of
from tests.samples.trackers import EVENT_FILE, START, event_file, framed
from tests.support.reading import assert_streams, format_of, read, read_text


def only_file(directory):
    (path,) = directory.glob("*tfevents*")
    return path


def losses(steps):
    return [(step, {"loss": 1 / step}) for step in steps]


def test_tensorboardx_scalars_read_as_in_tensorboard(tmp_path):
    rng = random.Random(0)
    with SummaryWriter(str(tmp_path)) as writer:
        for step in range(0, 40_000, 50):
            writer.add_scalar("Loss/train", rng.random(), step)
            writer.add_scalar("Accuracy/val", rng.choice([0.0, 0.88, math.inf]), step)
            if step % 5000 == 0:
                writer.add_histogram("weights", np.arange(50), step)
                writer.add_text("note", "so far so good", step)
    found = read(only_file(tmp_path))
    theirs = EventAccumulator(str(tmp_path), size_guidance={"scalars": 0}).Reload()
    assert [series.raw_name for series in found.track.series] == theirs.Tags()["scalars"]
    for tag, split in (("Loss/train", "train"), ("Accuracy/val", "valid")):
        ours = found.series(tag, split)
        expected = [(event.step, event.value, event.wall_time) for event in theirs.Scalars(tag)]
        assert list(zip(ours.step, ours.value, ours.time, strict=True)) == expected
    assert not found.rejections


def test_tensor_scalars_read_as_in_tensorboard(tmp_path):
    writer = Writer(str(tmp_path))
    for step in range(300):
        writer.add_scalar("loss", 1 / (step + 1), step)
    writer.close()
    events = [e for e in EventFileLoader(str(only_file(tmp_path))).Load() if e.HasField("summary")]
    ours = read(only_file(tmp_path)).series("loss")
    assert ours.value == [make_ndarray(event.summary.value[0].tensor).item() for event in events]
    assert (ours.step, ours.line) == (list(range(300)), list(range(2, 302)))


def test_a_tag_keeps_the_plugin_of_its_first_value():
    value = {"tag": "mesh", "tensor": make_tensor_proto(1.0)}
    first = Event(summary={"value": [value | {"metadata": {"plugin_data": {"plugin_name": "mesh"}}}]})
    found = read_text(event_file(first, Event(step=1, summary={"value": [value]}), *losses([1])), EVENT_FILE)
    assert [series.raw_name for series in found.track.series] == ["loss"]


def test_hyperparameters_become_params():
    settings = hparams_pb({"lr": 0.01, "layers": 4, "norm": "batch", "amp": False}).SerializeToString()
    event = Event()
    event.summary.ParseFromString(settings)
    params = read_text(event_file(event), EVENT_FILE).track.params
    assert params == {"lr": "0.01", "layers": "4", "norm": "batch", "amp": "false"}


def test_results_given_with_hyperparameters_join_no_curve(tmp_path):
    with SummaryWriter(str(tmp_path)) as writer:
        writer.add_hparams({"lr": 0.5}, {"hparam/loss": 0.25, "val_loss": 0.5})
    (path,) = tmp_path.glob("*/*tfevents*")
    found = read(path)
    assert place_of(str(path)).run_dir == str(tmp_path)
    assert found.series("hparam/loss").is_summary
    assert (found.series("val_loss").variant, found.series("val_loss").step) == ("hparams", [None])


def test_a_purge_step_is_a_restart(tmp_path):
    with SummaryWriter(str(tmp_path), purge_step=30) as writer:
        writer.add_scalar("loss", 1, 35)
    assert [restart.step for path in tmp_path.iterdir() for restart in read(path).track.restarts] == [30]


def test_files_are_ordered_by_the_time_in_their_names():
    names = [f"events.out.tfevents.{rest}" for rest in ("999.z", "1000.a.b.77.2.v2", "1000.a.b.77.10.v2")]
    orders = [read_text(event_file(), name).track.order for name in names]
    assert orders[0] < orders[1] < orders[2]


@pytest.mark.parametrize("content", [b"", event_file(), event_file()[:9]])
def test_a_file_with_no_data_is_merely_empty(content):
    found = read_text(content, EVENT_FILE)
    assert (found.format, found.points, found.rejections) == ("tensorboard", {}, [])


def test_it_is_recognised_by_content(tmp_path):
    contents = {"renamed": event_file(), "a.profile-empty": event_file(), "examples": framed([b"\n\x02ab"])}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    assert [name for name in contents if format_of(tmp_path / name)] == ["renamed"]


def test_a_cut_tail_is_normal():
    found = read_text(event_file(*losses([1, 2, 4]))[:-5], EVENT_FILE)
    assert (found.series("loss").value, found.rejections) == ([1, 0.5], [])


def test_damage_is_rejected_and_reading_goes_on():
    data = bytearray(event_file(*losses(range(1, 21))))
    data[len(event_file(*losses(range(1, 10)))) + 37] ^= 0x40
    data[-6] ^= 1
    found = read_text(bytes(data), EVENT_FILE)
    assert found.series("loss").step == [*range(1, 10), *range(11, 20)]
    assert [rejection.line for rejection in found.rejections] == [11, 21]


def test_endless_damage_refuses_the_file(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(BadFile, match="no whole record"):
        read_text(event_file() + b"junk" * 20_000, EVENT_FILE)


def test_a_series_logged_without_steps_has_none():
    calls = [(0, {"loss": value}) for value in (3, 2, 1)] + [(step, {"acc": 0.5}) for step in (0, 0, 5)]
    found = read_text(event_file(*calls), EVENT_FILE)
    assert (found.series("loss").step, found.series("acc").step) == ([None] * 3, [0, 0, 5])


def test_an_epoch_scalar_gives_the_epoch_at_its_step_only():
    calls = [(5, {"epoch": 1, "loss": 3}), (7, {"loss": 2}), (9, {"loss": 1, "epoch": 2})]
    found = read_text(event_file(*calls), EVENT_FILE)
    assert (found.series("loss").epoch, len(found.track.series)) == ([1, None, 2], 1)


@pytest.mark.parametrize(
    "opening", [{"hp_metric": -1}, {"train/tot_loss": 1, "train/current_loss": 1}, {"total_flos": 1}, {}]
)
def test_it_streams(tmp_path, monkeypatch, opening):
    monkeypatch.setattr(reader, "LOOKAHEAD_BYTES", 250)
    calls = [(0, opening)]
    for step in range(1, 13):
        calls += [(step * 9, {"loss": 1 / step, "epoch": step // 4}), (0, {"stepless": step})]
        calls += [(step * 9, {"val_loss": 2 / step, "f1": 0.5, "epoch": step // 4})] * (step % 4 == 3)
    data = bytearray(event_file(*calls, Event(step=50, session_log={"status": 1}), *losses([50, 60])))
    data[900:1000] = bytes(100)
    (path := tmp_path / EVENT_FILE).write_bytes(data)
    assert len(read(path).rejections) == 1
    assert_streams(path, n_cuts=12)


@pytest.mark.parametrize(
    ("folder", "run_dir", "label"),
    [
        ("logs/fit/validation", "logs/fit", "validation"),
        ("model/eval", "model", "eval"),
        ("exp/tensorboard", "exp", ""),
        ("exp/tensorboard/valid", "exp", "valid"),
        ("exp/tb/train_inner", "exp", "train_inner"),
        ("exp/tb/dev_noisy", "exp", "dev_noisy"),
        ("exp/logs/dev_other", "exp/logs", "dev_other"),
        ("exp/tb/valid/fleurs", "exp", "valid/fleurs"),
        ("runs/a/Loss_val", "runs/a", "val"),
        ("runs/a/Training vs. Validation Loss_Training", "runs/a", "Training"),
        ("runs/a/Loss/train", "runs/a", "train"),
        ("runs/a/1700000000.123456", "runs/a", ""),
        (f"mlruns/1/{'ab' * 16}/artifacts/tensorboard_logs/train", f"mlruns/1/{'ab' * 16}", "train"),
        ("work/20240102_030405/vis_data", "work", ""),
        *[
            (folder, folder, "")
            for folder in (
                *("runs/Jan02_03-04-05_node", "runs/detect/train", "runs/train_lr3", "runs/resnet_train"),
                *("runs/focal_loss", "runs/eval_sweep", "tensorboard/conformer", "logs/1700000000"),
            )
        ],
    ],
)
def test_the_run_is_found_from_the_path(folder, run_dir, label):
    assert place_of(f"/r/{folder}/{EVENT_FILE}")[:2] == (f"/r/{run_dir}", label)


def test_the_folder_gives_the_split_where_the_tag_does_not():
    data = event_file((1, {"Loss": 1, "train/acc": 0.5}))
    found = read_text(data, f"run/Loss_val/{EVENT_FILE}")
    assert [series.split for series in found.track.series] == ["valid", "train"]
    assert (found.series("Loss").dataset, found.series("Loss").time) == ("", [START + 1])
    assert read_text(data, f"run/dev_other/{EVENT_FILE}").series("Loss").dataset == "dev_other"


def test_epochs_with_fractions_are_noticed():
    assert read_text(event_file((5, {"loss": 1, "epoch": 0.5})), EVENT_FILE).track.has_fractional_epochs
