"""MMEngine's `vis_data/scalars.json`, which is JSON lines."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from pipeline import storage
from pipeline.reading.entries import Group, add_in_order
from pipeline.reading.format import Format, Probe
from pipeline.reading.json_lines import JsonLinesReader, first_entries
from pipeline.reading.layout import Folder, Layout, checkpoints_named
from pipeline.reading.output import Output
from pipeline.reading.python_settings import load_python_settings
from pipeline.reading.settings import flatten
from pipeline.records import Claim, Floats, Points, Series, Split, Track

_POSITION_KEYS = ("step", "epoch", "iter")
_LEARNING_RATE = re.compile(r"(.*[/._])?lr(_\d+)?")
_LAUNCH_FOLDER = re.compile(r"(\d{8})_(\d{6})")
_BEST_CHECKPOINT = r"best_(?P<metric>.+)_(?:epoch_(?P<epoch>\d{1,8})|iter_(?P<step>\d{1,15}))\.pth"
_NAMES = {"coco_bbox_mAP": "mAP50-95", "coco_bbox_mAP_50": "mAP50"}
_AVERAGE_PRECISION = re.compile(r"(?<![a-zA-Z])m?A[PR](?![a-z])")
_NO_OBJECTS = -1
_PARAM_SECTIONS_LEFT_OUT = ("work_dir", "launcher", "resume", "log_level", "visualizer", "vis_backends")


def _name(key: str) -> str:
    """Checkpoint names spell a key with underscores for its slashes."""
    spelt = key.replace("/", "_")
    return _NAMES.get(spelt, spelt)


@lru_cache(maxsize=4096)
def _series(key: str, split: Split) -> Series:
    if key == "time":
        return Series(split, key, "step_time" if split == "train" else "batch_time")
    return Series(split, key, _name(key), unit="percent" if "accuracy/top" in key else None)


def _is_training(group: Group) -> bool:
    return any(key in ("iter", "epoch") or _LEARNING_RATE.fullmatch(key) for key in group.numbers)


def _column(group: Group, key: str) -> Floats:
    return group.numbers.get(key, np.full(len(group), np.nan))


def _points(group: Group, split: Split, step: Floats, epoch: Floats) -> Iterator[tuple[Series, Points]]:
    for key in group.numbers:
        if key not in _POSITION_KEYS:
            points = group.points(key, step=step, epoch=epoch)
            yield (
                _series(key, split),
                points[points.value != _NO_OBJECTS] if _AVERAGE_PRECISION.search(key) else points,
            )


def _validation_position(logged: Floats, step: Floats, epoch: Floats) -> tuple[Floats, Floats]:
    """A validation line's `step` is the iteration, the epoch or 0; the training line before tells which."""
    is_iteration = (logged >= step) | (np.isnan(step) & (logged == 0))
    is_epoch = (logged == epoch) & (logged > 0)
    return np.where(is_iteration, logged, np.where(is_epoch, np.nan, step)), epoch


class MMEngineReader(JsonLinesReader, kw_only=True):
    last_step: float = math.nan
    last_epoch: float = math.nan

    def read_groups(self, groups: list[Group], out: Output) -> None:
        track = out.track()
        track.first_epoch = 1
        if launch := _LAUNCH_FOLDER.fullmatch(storage.basename(_launch_dir(out.path))):
            track.order = float(launch[1] + launch[2])
        training, found = [], []
        for group in filter(_is_training, groups):
            if "step" not in group.numbers:
                group.reject(out, "the record has no step; add it, or delete the record")
                continue
            training.append(np.stack([group.records, group.numbers["step"], _column(group, "epoch")]))
            found += _points(group, "train", group.numbers["step"], _column(group, "epoch"))
        trained = np.hstack([np.array([[0], [self.last_step], [self.last_epoch]]), *training])
        records, steps, epochs = trained[:, np.argsort(trained[0], kind="stable")]
        for group in groups:
            if not _is_training(group):
                before = np.searchsorted(records, group.records) - 1
                position = _validation_position(_column(group, "step"), steps[before], epochs[before])
                found += _points(group, "valid", *position)
        self.last_step, self.last_epoch = float(steps[-1]), float(epochs[-1])
        add_in_order(found, out)


def _recognise(probe: Probe) -> bool:
    if b'"data_time"' not in probe.head or b'"step"' not in probe.head:
        return False
    entries = first_entries(probe)
    # The visualiser puts the step last, which tells its lines from a script's that has the same keys.
    is_placed_so = "/vis_data/" in probe.path or all(list(entry)[-1:] == ["step"] for entry in entries)
    return is_placed_so and any(entry.keys() >= {"data_time", "time", "step"} for entry in entries)


def _launch_dir(path: str) -> str:
    folder = storage.parent(path)
    return storage.parent(folder) if storage.basename(folder) == "vis_data" else folder


def _run_dir(path: str) -> str:
    folder = _launch_dir(path)
    return storage.parent(folder) if _LAUNCH_FOLDER.fullmatch(storage.basename(folder)) else folder


def _read_settings(run: Folder, track: Track) -> None:
    bests = [best for name in sorted(run.files) if (best := re.fullmatch(_BEST_CHECKPOINT, name))]
    if len({best["metric"] for best in bests}) == 1:
        track.claim = Claim(_name(bests[0]["metric"]))
    launches = sorted(run.folders(), key=lambda folder: folder.name, reverse=True)
    trainings = (launch / "vis_data" for launch in (*launches, run))
    logs = next((f for f in trainings if f.files.keys() >= {"config.py", "scalars.json"}), None)
    if logs:
        settings = load_python_settings(logs, "config.py")
        track.params = flatten({k: v for k, v in settings.items() if k not in _PARAM_SECTIONS_LEFT_OUT})
        epochs, steps = (track.params.get(f"train_cfg.max_{unit}", "")[:15] for unit in ("epochs", "iters"))
        track.planned_epochs = int(epochs) if epochs.isdecimal() else None
        track.planned_steps = int(steps) if steps.isdecimal() else None


FORMATS = [
    Format(
        name="mmengine",
        description="MMEngine's scalars.json (MMDetection, MMSegmentation, MMPreTrain and others)",
        framework="mmengine",
        recognise=_recognise,
        reader=MMEngineReader,
        run_dir=_run_dir,
        has_file_per_launch=True,
        layout=Layout(
            find_checkpoints=checkpoints_named(
                r"epoch_(?P<epoch>\d{1,8})\.pth", r"iter_(?P<step>\d{1,15})\.pth", _BEST_CHECKPOINT
            ),
            read_settings=_read_settings,
            selects_on=("mAP50-95", "coco_segm_mAP", "pascal_voc_mAP", "coco_AP", "mIoU", "accuracy", "PSNR"),
        ),
    )
]
