"""What each framework means by the names and steps that it gives TensorBoard, MLflow or W&B.

Their series must come out as they do from the framework's own logs, so that a value counts once.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from pipeline.formats.huggingface.entries import SUMMARY_KEYS, scoring_series, summary_series, training_name
from pipeline.formats.lightning.convention import Lightning
from pipeline.formats.megatron import megatron_series
from pipeline.formats.mmengine.reader import mmengine_series, validation_position
from pipeline.formats.trackers.convention import (
    Clues,
    Convention,
    Placed,
    by_epoch,
    parted,
    scored_after_training,
    stands_alone,
)
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.formats.trackers.speech_conventions import SPEECH_CONVENTIONS
from pipeline.formats.ultralytics import yolo_series
from pipeline.reading.splits import split_name
from pipeline.records import Points, Series, Track


class HuggingFace(Convention):
    """TensorBoard and W&B get `eval/loss` and `train/loss`; MLflow, the Trainer's own keys."""

    framework = "huggingface"
    first_epoch = 1
    has_fractional_epochs = True
    _SETTINGS = ("learning_rate", "per_device_train_batch_size", "gradient_accumulation_steps", "seed")
    _EVALUATION_SPEED = re.compile(r"(eval|test)[/_](.+_)?(samples|steps)_per_second")

    def is_shown_by(self, clues: Clues) -> bool:
        return (
            "logging_first_step" in clues.params
            or not clues.names.isdisjoint(("total_flos", "train/total_flos"))
            or any(map(self._EVALUATION_SPEED.fullmatch, clues.names))
        )

    def describe(self, track: Track, by_name: Mapping[str, Points]) -> None:
        super().describe(track, by_name)
        track.settings = {name: track.params[name] for name in self._SETTINGS if name in track.params}

    @staticmethod
    def _key(name: str) -> str:
        return re.sub(r"^(eval|test)/", r"\1_", name.removeprefix("train/"))

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        if (key := self._key(name)) in ("epoch", "global_step"):
            return None
        # Only `eval_<set>_runtime` shows where the name of a set ends.
        runtimes = (f"{name[: word_end.start()]}_runtime" for word_end in re.finditer("_", name))
        nearby = [self._key(r) for r in runtimes if not np.isnan(scalars.at_same_step(r, points[:1])[0])]
        scored = () if key in SUMMARY_KEYS else scoring_series([key, *nearby])
        if scored and scored[0].raw_name == key:
            return msgspec.structs.replace(scored[0], raw_name=name)
        if split_name(key)[0] in ("valid", "test"):  # From a callback of the user's.
            return super().series(name, points, scalars)
        return Series("train", name, training_name(key))

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        name, steps = series.raw_name, steps_of(points)
        points = replace(points, epoch=self.epochs(points, scalars))
        ending = "train/total_flos" if "/" in name.partition("_")[0] else "total_flos"
        if (key := self._key(name)) in (*SUMMARY_KEYS, "total_flos"):
            # With token counting on, ordinary entries have some of the summary's keys too.
            is_last = scalars.after(name, points).step != steps
            is_summary = is_last & ~np.isnan(scalars.at_same_step(ending, points))
            yield from parted(series, points, is_summary, name=summary_series(key).name, is_summary=True)
        elif series.split == "train":
            yield series, points
        else:
            is_alone = stands_alone(name, points, scalars, lambda other: self._key(other) == "loss")
            has_ended = scalars.before(ending, points).step == steps
            yield from scored_after_training(series, points, has_ended | is_alone)


class Keras(Convention):
    framework = "keras"
    first_epoch = 0

    def is_shown_by(self, clues: Clues) -> bool:
        is_own = clues.folder in ("train", "validation") or "epoch_val_loss" in clues.names
        return is_own and not clues.names.isdisjoint(
            ("epoch_loss", "batch_loss", "evaluation_loss_vs_iterations")
        )

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        if name.endswith("_vs_iterations"):  # The `epoch_` values again, on another axis.
            return None
        split, plain = split_name(re.sub("^(epoch|batch)_", "", name))
        split = split or split_name(scalars.folder)[0] or "train"
        return Series(
            split, name, plain, grain="step" if split != "train" or name.startswith("batch_") else "epoch"
        )

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        yield series, points if series.raw_name.startswith("batch_") else by_epoch(points)


class Ultralytics(Convention):
    framework = "ultralytics"
    _SINCE_V8 = ("lr/pg0", "train/dfl_loss")

    def is_shown_by(self, clues: Clues) -> bool:
        return not clues.names.isdisjoint((*self._SINCE_V8, "x/lr0"))

    def describe(self, track: Track, by_name: Mapping[str, Points]) -> None:
        # Trackers got epochs from 1 even while results.csv counted from 0.
        track.framework = self.framework
        if not by_name.keys().isdisjoint(self._SINCE_V8):
            track.first_epoch = 1

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        return yolo_series(name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        is_final = np.zeros(len(points), bool)
        if series.raw_name.startswith("metrics/"):
            # The closing evaluation, of the best weights, is the only one to report no losses.
            losses = [scalars.after(n, points, or_beside=True) for n in ("val/box_loss", "val/loss")]
            is_final = np.all([loss.step != steps_of(points) for loss in losses], axis=0)
        yield from scored_after_training(series, by_epoch(points), is_final)


class Megatron(Convention):
    framework = "megatron"

    def is_shown_by(self, clues: Clues) -> bool:
        return any(name.endswith(("lm loss", "lm loss validation")) for name in clues.names)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        if " vs " in name:  # The same values against samples or tokens.
            return None
        key = name.rpartition("/")[2].replace(" validation", "")
        series = megatron_series(key, split_name(name)[0] or "train")
        return msgspec.structs.replace(
            series, raw_name=name, name="step_time" if key == "iteration-time" else series.name
        )


class MMEngine(Convention):
    framework = "mmengine"
    first_epoch = 1
    _SCORE = re.compile(r".*/.*|m[A-Z]\w+|aAcc|PSNR|SSIM")

    def is_shown_by(self, clues: Clues) -> bool:
        return "/vis_data/" in clues.path

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        # Training and validation log their timings under the same tags.
        if name in ("epoch", "iter", "time", "data_time"):
            return None
        return mmengine_series(name, "valid" if self._SCORE.fullmatch(name) else "train")

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        step, epoch = steps_of(points), scalars.at_same_step("epoch", points)
        if series.split == "valid":
            trained = scalars.before("loss", points).step, scalars.before("epoch", points).value
            step, epoch = validation_position(step, *trained)
        yield series, replace(points, step=step, epoch=epoch)


CONVENTIONS = {
    convention.framework: convention
    for convention in (
        HuggingFace(),
        Lightning(),
        Keras(),
        Ultralytics(),
        Megatron(),
        MMEngine(),
        *SPEECH_CONVENTIONS,
        Convention(),
    )
}


def convention_of(clues: Clues) -> Convention:
    return next(convention for convention in CONVENTIONS.values() if convention.is_shown_by(clues))
