"""MMEngine's `vis_data/scalars.json`, and MMCV's `*.log.json` before it. Both are JSON lines."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import msgspec
import numpy as np

from pipeline import filesystem
from pipeline.formats.mmengine.python_settings import load_python_settings
from pipeline.formats.trackers.convention import Clues, Convention, Placed
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.entries import Entry, Group, add_in_order, having
from pipeline.reading.format import Format, Precision, Probe, outside
from pipeline.reading.json_lines import JsonLinesReader, entries_if
from pipeline.reading.layout import Folder, History, Layout, checkpoints_named
from pipeline.reading.output import Output
from pipeline.reading.pairs import count
from pipeline.reading.settings import flatten
from pipeline.records import Checkpoint, Claim, Floats, Points, Series, Split, Track
from pipeline.regexes import Regex

_POSITION_KEYS = ("step", "epoch", "iter")
_LEARNING_RATE = Regex(r"(.*[/._])?lr(_\d+)?")
_LAUNCH_NAME = Regex(r"(\d{8})_(\d{6})")
_VIS_DATA = Regex("vis_data")
_POSITION_IN_NAME = r"(?:epoch_(?P<epoch>\d{1,8})|iter_(?P<step>\d{1,15}))\.pth"
_BEST_CHECKPOINT = Regex(rf"best_(?P<metric>.+)_{_POSITION_IN_NAME}")
_NAMES = {
    **dict.fromkeys(("coco_bbox_mAP", "bbox_mAP"), "mAP50-95"),
    **dict.fromkeys(("coco_bbox_mAP_50", "bbox_mAP_50"), "mAP50"),
}
_SEGMENTATION_SCORE = r"aAcc|m(?:IoU|Acc|Dice|Fscore|Precision|Recall)"
_WITH_SET = (
    Regex(r"(?P<set>\d{1,2})_(?P<name>[A-Za-z].*)"),  # A concatenated set's index.
    Regex(r"(?P<set>[^/]+?)[/_](?P<name>(?:coco|accuracy|pascal_voc)[/_].+)"),  # Before an evaluator.
    Regex(rf"(?P<set>.+?)[/_.]+(?P<name>{_SEGMENTATION_SCORE})"),
    Regex(rf"(?P<name>{_SEGMENTATION_SCORE})[/_.](?P<set>.+)"),
)
# A head's own figures in training, such as `decode.mIoU` or `loss_mDice`, are no scores.
_is_score = re.compile(
    rf"(?!.*(?:loss|train))(?:.*[/_])?(?:{_SEGMENTATION_SCORE}|mAP)(?:[/_.].*)?"
    r"|(?:\d+_)?(?:IoU|Acc|Dice|Fscore|Precision|Recall)\..+"
).fullmatch
_EVALUATION_SETTINGS = Regex(r"^evaluation = dict\(.*(?:\n .*)*", re.M)
_AVERAGE_PRECISION = Regex(r"(?<![a-zA-Z])m?A[PR](?![a-z])")
_NO_OBJECTS = -1
_PARAM_SECTIONS_LEFT_OUT = ("work_dir", "launcher", "resume", "log_level", "visualizer", "vis_backends")

_periodic_checkpoints = checkpoints_named(_POSITION_IN_NAME)


def _name_and_set(key: str) -> tuple[str, str]:
    """The series' name, with underscores for slashes as in checkpoints' names, and its evaluation set."""
    dataset = ""
    if found := next(filter(None, (pattern.fullmatch(key) for pattern in _WITH_SET)), None):
        key, dataset = found["name"], found["set"]
    spelt = key.replace("/", "_")
    return _NAMES.get(spelt, spelt), dataset


@lru_cache(maxsize=4096)
def mmengine_series(key: str, split: Split) -> Series:
    if key == "time":
        return Series(split, key, "step_time" if split == "train" else "batch_time")
    name, dataset = (key.replace("/", "_"), "") if split == "train" else _name_and_set(key)
    return Series(split, key, name, dataset, unit="percent" if "accuracy/top" in key else None)


def _is_training(group: Group) -> bool:
    return any(key in ("iter", "epoch") or _LEARNING_RATE.fullmatch(key) for key in group.numbers)


def _column(group: Group, key: str) -> Floats:
    return group.numbers.get(key, np.full(len(group), np.nan))


def _points(
    group: Group, split: Split, step: Floats | None, epoch: Floats, batch: Floats | None = None
) -> Iterator[tuple[Series, Points]]:
    for key in group.numbers:
        if key not in _POSITION_KEYS:
            points = group.points(key, step=step, epoch=epoch, batch=batch)
            if _AVERAGE_PRECISION.search(key):
                points = points[points.value != _NO_OBJECTS]
            yield mmengine_series(key, split), points


def validation_position(logged: Floats, step: Floats, epoch: Floats) -> tuple[Floats, Floats]:
    """A validation's step and epoch. It logs the iteration, the epoch or 0; training before tells which."""
    is_iteration = (logged >= step) | (np.isnan(step) & (logged == 0))
    is_epoch = (logged == epoch) & (logged > 0)
    return np.where(is_iteration, logged, np.where(is_epoch, np.nan, step)), epoch


class _LaunchReader(JsonLinesReader, kw_only=True):
    last_step: float = math.nan
    last_epoch: float = math.nan

    def follow_training(self, training: list[Group], others: list[Group], step_key: str) -> list[Floats]:
        """For each of `others`, the steps and epochs of the training lines before it, in any block."""
        columns = (np.stack([g.records, _column(g, step_key), _column(g, "epoch")]) for g in training)
        trained = np.hstack([np.array([[0], [self.last_step], [self.last_epoch]]), *columns])
        trained = trained[:, np.argsort(trained[0], kind="stable")]
        self.last_step, self.last_epoch = trained[1:, -1].tolist()
        return [trained[1:, np.searchsorted(trained[0], group.records) - 1] for group in others]


class MMEngineReader(_LaunchReader, kw_only=True):
    def read_groups(self, groups: list[Group], out: Output) -> None:
        _describe(out, filesystem.basename(outside(filesystem.parent(out.path), _VIS_DATA)))
        training = having("step", filter(_is_training, groups), out)
        found = [p for g in training for p in _points(g, "train", g.numbers["step"], _column(g, "epoch"))]
        others = [group for group in groups if not _is_training(group)]
        for group, trained in zip(others, self.follow_training(training, others, "step"), strict=True):
            found += _points(group, "valid", *validation_position(_column(group, "step"), *trained))
        add_in_order(found, out)


class MMCVReader(_LaunchReader, kw_only=True):
    """`iter` restarts each epoch unless the runner counts iterations. In validation it counts batches."""

    counts_iterations: bool = False
    evaluation_interval: int | None = None

    def screen(self, entry: Entry, out: Output) -> bool:
        if isinstance(config := entry.get("config"), str):
            self.counts_iterations = "IterBasedRunner" in config or "total_iters" in config
            settings = found[0] if (found := _EVALUATION_SETTINGS.search(config)) else ""
            interval = re.search(r"\binterval=([1-9]\d{0,14})", settings)
            is_regular = not re.search(r"start=\d|dynamic_intervals|by_epoch=True", settings)
            self.evaluation_interval = int(interval[1]) if interval and is_regular else None
        return "mode" in entry

    def read_groups(self, groups: list[Group], out: Output) -> None:
        _describe(out, filesystem.basename(out.path).partition(".")[0])
        # The mode of an evaluation is `train` if the logger still holds anything of the last batches.
        masks = [
            (group, (np.array(group.texts["mode"]) == "train") & (not any(map(_is_score, group.numbers))))
            for group in groups
            if "mode" in group.texts
        ]
        training = [group[is_training] for group, is_training in masks]
        others = [group[~is_training] for group, is_training in masks]
        found: list[tuple[Series, Points]] = []
        for group in training:
            logged = _column(group, "iter")
            step, batch = (logged, None) if self.counts_iterations else (None, logged)
            found += _points(group, "train", step, _column(group, "epoch"), batch)
        for group, trained in zip(others, self.follow_training(training, others, "iter"), strict=True):
            is_mixed = "loss" in group.numbers and "train" in group.texts["mode"]
            step = self._evaluated_step(trained[0], group, is_mixed) if self.counts_iterations else None
            own = {key: c for key, c in group.numbers.items() if _is_score(key) or not is_mixed}
            rest = {key: c for key, c in group.numbers.items() if key not in own}
            own.pop("lr", None)
            found += _points(replace(group, numbers=own), "valid", step, _column(group, "epoch"))
            found += _points(replace(group, numbers=rest), "train", step, _column(group, "epoch"))
        add_in_order(found, out)

    def _evaluated_step(self, trained: Floats, group: Group, is_mixed: bool) -> Floats:
        """Older versions drop the training line of an evaluated iteration, or make one line of the two."""
        # The losses of a `val` workflow keep to no interval.
        if (interval := self.evaluation_interval) and (is_mixed or "loss" not in group.numbers):
            return np.ceil(trained / interval) * interval
        return np.fmax(trained, _column(group, "iter")) if is_mixed else trained


def _describe(out: Output, launch_name: str) -> None:
    out.track().first_epoch = 1
    if launch := _LAUNCH_NAME.fullmatch(launch_name):
        out.track().order = float(launch[1] + launch[2])


def _is_mmcv(probe: Probe) -> bool:
    # The first line holds the whole configuration, and may be longer than the first look.
    if probe.head.startswith(b'{"env_info": "') and b'"config": "' in probe.head:
        return True
    keys = {"mode", "epoch", "iter", "lr", "data_time"}
    return any(entry.keys() >= keys for entry in entries_if(probe, b'"data_time"'))


def _is_mmengine(probe: Probe) -> bool:
    entries = entries_if(probe, b'"data_time"')
    # The visualiser puts the step last, which tells its lines from a script's that has the same keys.
    is_placed_so = "/vis_data/" in probe.path or all(list(entry)[-1:] == ["step"] for entry in entries)
    return is_placed_so and any(entry.keys() >= {"data_time", "time", "step"} for entry in entries)


def work_dir_of(path: str) -> str:
    return outside(outside(filesystem.parent(path), _VIS_DATA), _LAUNCH_NAME)


def _best_checkpoints(run: Folder) -> Iterator[tuple[Folder, str, re.Match[str]]]:
    """The `best_*` files. Older versions kept a metric's slash, as in `best_coco/bbox_mAP_epoch_3.pth`."""
    for folder in (run, *run.folders()):
        for name in sorted(folder.files):
            if best := _BEST_CHECKPOINT.fullmatch(name if folder is run else f"{folder.name}_{name}"):
                yield folder, name, best


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    yield from _periodic_checkpoints(run, history)
    for folder, name, best in _best_checkpoints(run):
        yield folder.checkpoint(name, count(best["step"]), count(best["epoch"]))


def _read_settings(run: Folder, track: Track) -> None:
    bests = [best for _, _, best in _best_checkpoints(run)]
    if len({best["metric"] for best in bests}) == 1:
        name, dataset = _name_and_set(bests[0]["metric"])
        track.claim = Claim(name, dataset or None)
    launches = sorted(run.folders(), key=lambda folder: folder.name, reverse=True)
    trainings = (launch / "vis_data" for launch in (*launches, run))
    logs = next((f for f in trainings if f.files.keys() >= {"config.py", "scalars.json"}), None)
    if logs:
        settings = load_python_settings(logs, "config.py")
        track.params = flatten({k: v for k, v in settings.items() if k not in _PARAM_SECTIONS_LEFT_OUT})
        track.planned_epochs = count(track.params.get("train_cfg.max_epochs"))
        track.planned_steps = count(track.params.get("train_cfg.max_iters"))


class MMEngineConvention(Convention):
    precedence = 6
    first_epoch = 1
    _SCORE = Regex(r".*/.*|m[A-Z]\w+|PSNR|SSIM")

    def is_shown_by(self, clues: Clues) -> bool:
        is_mmcv = "/tf_logs/" in clues.path and clues.names >= {"learning_rate", "momentum"}
        return is_mmcv or "/vis_data/" in clues.path

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        # Training and validation log their timings under the same tags.
        if name in ("epoch", "iter", "time", "data_time"):
            return None
        if "/vis_data/" in scalars.path:
            key, is_score = name, bool(self._SCORE.fullmatch(name))
        else:  # MMCV puts the mode first.
            key, is_score = re.sub("^(train|val)/", "", name), name.startswith("val/")
        series = mmengine_series(key, "valid" if is_score or _is_score(key) else "train")
        return msgspec.structs.replace(series, raw_name=name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        step, epoch = steps_of(points), scalars.at_same_step("epoch", points)
        if series.split == "valid" and "/vis_data/" in scalars.path:
            trained = scalars.before("loss", points).step, scalars.before("epoch", points).value
            step, epoch = validation_position(step, *trained)
        yield series, replace(points, step=step, epoch=epoch)

    def levels_up(self, run_dir: str) -> int:
        return int(run_dir.endswith("/tf_logs"))

    def run_dir(self, path: str) -> str | None:
        return work_dir_of(path) if filesystem.parent(path).endswith("/vis_data") else None


FORMATS = [
    Format(
        name="mmcv",
        description="MMCV's <time>.log.json (OpenMMLab before MMEngine)",
        framework="mmengine",
        recognise=_is_mmcv,
        reader=MMCVReader,
        precision=Precision.ROUNDED,
        has_file_per_launch=True,
    ),
    Format(
        name="mmengine",
        description="MMEngine's scalars.json (MMDetection, MMSegmentation, MMPreTrain and others)",
        framework="mmengine",
        recognise=_is_mmengine,
        reader=MMEngineReader,
        convention=MMEngineConvention,
        run_dir=work_dir_of,
        has_file_per_launch=True,
        layout=Layout(
            find_checkpoints=_find_checkpoints,
            read_settings=_read_settings,
            selects_on=("mAP50-95", "coco_segm_mAP", "pascal_voc_mAP", "coco_AP", "mIoU", "accuracy", "PSNR"),
        ),
    ),
]
