"""The results.csv of Ultralytics YOLO and of YOLOv5."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from pipeline.formats.trackers.convention import Clues, Convention, Placed
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.columns import Column, role_of, series_named
from pipeline.reading.format import Format, Probe
from pipeline.reading.layout import Folder, History, Layout
from pipeline.reading.output import Output
from pipeline.reading.placing import best_by
from pipeline.reading.settings import settings_files, settings_if_readable
from pipeline.reading.table_rows import Rows
from pipeline.reading.table_shape import Shape, column_names
from pipeline.reading.tables import TableReader
from pipeline.records import AFTER_TRAINING, Checkpoint, Claim, Points, Series, Track
from pipeline.regexes import Regex

FITNESS = "fitness"
"""What chooses best.pt today: mAP50-95, summed over boxes and masks or poses, or the task's own score."""
WEIGHTED_FITNESS = "weighted_fitness"
"""What chose it until 2025, and in YOLOv5: a tenth of mAP50 and nine tenths of mAP50-95."""

_MAP50 = Regex(r"metrics/map(?:50|_0\.5)(?:\(\w\))?")
_MAP50_95 = Regex(r"metrics/map(?:50-95|_0\.5:0\.95)(?:\(\w\))?")
_TOP1, _TOP5 = "metrics/accuracy_top1", "metrics/accuracy_top5"
# Group 0 holds the biases, whose warm-up runs downwards. YOLOv5's classifier logs one group only.
_WEIGHTS_LR = ("lr/pg1", "x/lr1", "lr/0")
_OTHER_FITNESS = ("metrics/miou", "metrics/delta1")
"""Of semantic segmentation, and of depth."""
_HEADS = {"b": "", "m": "mask ", "p": "pose "}
# MLflow allows no brackets in a name.
_WITH_HEAD = Regex(r"(.+)\(([bmp])\)|(precision|recall|map[-\d]+)([bmp])")
_is_validation_loss = re.compile(r"(val|test)/.+").fullmatch
_PERIODIC = Regex(r"epoch(\d{1,8})\.pt")
_read_parameters = settings_files("hyp.yaml", "opt.yaml", "args.yaml")


def _recognise(probe: Probe) -> bool:
    names = column_names(probe)
    has_scores = "lr/pg0" in names and any(name.startswith("metrics/") for name in names)
    return "epoch" in names and (has_scores or _TOP1 in names or any(map(_MAP50_95.fullmatch, names)))


def yolo_series(raw_name: str) -> Series:
    name = raw_name.lower()
    if name.startswith("metrics/"):
        name = name.removeprefix("metrics/")
        if found := _WITH_HEAD.fullmatch(name):
            name = _HEADS[found[2] or found[4]] + (found[1] or found[3])
        return Series("valid", raw_name, name, unit="fraction")
    series = series_named(name)
    if series.split != "train":
        # YOLOv5's classifier validates on the folder `test` if there is one, and names the loss so.
        return Series("valid", raw_name, series.name)
    name = "elapsed_time" if name == "time" else "lr" if name in _WEIGHTS_LR else series.name
    return Series("train", raw_name, name, grain="epoch")


def _fitness(columns: dict[str, Column]) -> dict[str, Column]:
    """The scores that may have chosen best.pt, which the file leaves out."""

    def total(parts: list[tuple[float, Column]]) -> Column:
        values = np.sum([weight * column.values for weight, column in parts], axis=0)
        return Column(values, np.all([column.filled for _, column in parts], axis=0))

    if _TOP1 in columns:
        is_top1_alone = "lr/0" in columns or _TOP5 not in columns
        parts = [(1.0, columns[_TOP1])] if is_top1_alone else [(0.5, columns[_TOP1]), (0.5, columns[_TOP5])]
        return {FITNESS: total(parts)}
    loose = [column for name, column in columns.items() if _MAP50.fullmatch(name)]
    strict = [column for name, column in columns.items() if _MAP50_95.fullmatch(name)]
    if not strict:
        own = next((name for name in _OTHER_FITNESS if name in columns), None)
        return {FITNESS: columns[own]} if own else {}
    scores = {WEIGHTED_FITNESS: total([(0.1, c) for c in loose] + [(0.9, c) for c in strict])}
    # Only files with a time column are new enough for either.
    return scores | {FITNESS: total([(1.0, c) for c in strict])} if "time" in columns else scores


class UltralyticsReader(TableReader):
    def read_rows(self, rows: Rows, shape: Shape, out: Output) -> None:
        columns = {name.lower(): column for name, column in rows.numbers.items()}
        if "epoch" not in columns:
            return
        if "time" in columns:
            out.track().first_epoch = 1
        elif (columns["epoch"].values == 0).any():
            out.track().first_epoch = 0
        logged = {yolo_series(name): c for name, c in rows.numbers.items() if role_of(name) != "epoch"}
        derived = {Series("valid", name, name): column for name, column in _fitness(columns).items()}
        # An epoch that was not validated has zeros throughout, and a loss of zero would win.
        scores = [column.values != 0 for series, column in logged.items() if series.split == "valid"]
        is_validated = np.any(scores, axis=0)
        for series, column in (logged | derived).items():
            points = Points(rows.record, rows.line, column.values, epoch=columns["epoch"].values)
            out.add(series, points[column.filled & (is_validated | (series.split == "train"))])


def _is_before_compile(arguments: dict[Any, Any]) -> bool:
    """The arguments hold no version, but `compile` was added in September 2025."""
    return "close_mosaic" in arguments and "compile" not in arguments


def _predates_plain_fitness(arguments: dict[Any, Any]) -> bool:
    """Whether `weighted_fitness` chose best.pt. It was dropped within days of `compile` being added."""
    return _is_before_compile(arguments) and arguments.get("task") != "classify"


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    weights, evaluations = run / "weights", history.evaluations()
    counts_from_zero = "opt.yaml" in run.files or any(e.epoch == 0 for e in evaluations)
    for name in weights.files:
        if match := _PERIODIC.fullmatch(name):
            yield weights.checkpoint(name, epoch=int(match[1]) + (not counts_from_zero))

    scores = [FITNESS, WEIGHTED_FITNESS]
    if _predates_plain_fitness(settings_if_readable(run, "args.yaml")):
        scores.reverse()
    # An equal score overwrites best.pt, so ties go to the later epoch.
    best = next(filter(None, (best_by(score, "max", reversed(evaluations)) for score in scores)), None)
    yield weights.checkpoint("best.pt", epoch=best.epoch if best else None)
    last = evaluations[-1].epoch if evaluations else None
    is_best_too = best is not None and best.epoch == last and "best.pt" in weights.files
    yield weights.checkpoint("last.pt", epoch=None if is_best_too else last)


def _read_settings(run: Folder, track: Track) -> None:
    _read_parameters(run, track)
    if (epochs := track.params.get("epochs", "")).isdecimal():
        track.planned_epochs = float(epochs)
    if _predates_plain_fitness(track.params):
        track.claim = Claim(WEIGHTED_FITNESS)


class UltralyticsConvention(Convention):
    precedence = 4
    logs_once_an_epoch = True
    run_folders = (
        r"(?:detect|segment|semantic|depth|classify|pose|obb)/[^/]+",
    )  # Runs are named `train` and `val`.
    telltale_names = ("lr/pg0",)
    _SINCE_V8 = ("lr/pg0", "train/dfl_loss")

    def is_shown_by(self, clues: Clues) -> bool:
        return not clues.names.isdisjoint((*self._SINCE_V8, "x/lr0"))

    def describe(self, track: Track, by_name: Mapping[str, Points]) -> None:
        # Trackers got epochs from 1 even while results.csv counted from 0.
        track.framework = self.framework
        if any(name in by_name for name in self._SINCE_V8):
            track.first_epoch = 1

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        return None if name == "epoch" else yolo_series(name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        steps, is_final = steps_of(points), np.zeros(len(points), bool)
        if series.raw_name.startswith("metrics/"):
            # The closing evaluation, of the best weights, is the only one to report no losses.
            losses = scalars.after(_is_validation_loss, points, or_beside=True)
            is_final = np.isnan(losses.record) | (np.nan_to_num(losses.step) != np.nan_to_num(steps))
            # Older versions gave it the last epoch's step, and W&B keeps one value for a step.
            has_finished = scalars.tracker == "wandb" and scalars.track.outcome == "finished"
            is_final[-1] |= has_finished and _is_before_compile(scalars.track.params)
        if scalars.tracker == "mlflow":  # It alone is given the epoch's index.
            steps = np.nan_to_num(steps) + 1
        elif "epoch" in scalars.by_name:  # W&B's step then only counts the calls.
            steps = scalars.at_same_step("epoch", points)
        placed = replace(points, step=None, epoch=steps)
        yield series, placed[~is_final]
        yield msgspec.structs.replace(series, variant=AFTER_TRAINING), replace(placed, epoch=None)[is_final]


FORMATS = [
    Format(
        name="ultralytics",
        description="Ultralytics YOLO or YOLOv5 results.csv",
        framework="ultralytics",
        recognise=_recognise,
        reader=UltralyticsReader,
        convention=UltralyticsConvention,
        layout=Layout(
            find_checkpoints=_find_checkpoints,
            read_settings=_read_settings,
            # Trackers get no fitness, so there the score that weighs most in it stands in.
            selects_on=(FITNESS, WEIGHTED_FITNESS, "mAP50-95", "mAP_0.5:0.95", "accuracy_top1", "mIoU"),
        ),
    )
]
