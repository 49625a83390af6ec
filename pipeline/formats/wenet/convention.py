"""What WeNet means by its TensorBoard tags, in every version."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from pipeline import filesystem
from pipeline.formats.trackers.convention import (
    BOARD_FOLDER,
    Clues,
    Convention,
    Placed,
    with_zero_loss_as_nan,
)
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.formats.wenet.curves import series_for
from pipeline.records import Grain, Points, Series
from pipeline.regexes import Regex

_LOSS, _OLD_LOSS = "train/train_loss", "train_loss"
_OLD_RESULT = "epoch/cv_loss"
_OWN_TAGS = ("train/th_accuracy", "train/loss_att", "train/loss_ctc", "train/lr_0", _OLD_RESULT)
_closes_epoch = {_OLD_RESULT, "epoch/loss"}.__contains__
_RATE = Regex(r"lr(_\d+)?")
_IN_RECIPE = Regex(r"/s\d/tensorboard/[^/]+/[^/]+$")
_IN_EXPERIMENT = Regex(rf"/([^/]+)/{BOARD_FOLDER}/\1$")
# What to add to a logged step to count the updates made, as the console and the sidecars are read.
_LAG = {"train": 1, "cv": 1, "global_step": 0, _OLD_LOSS: 2}


class WenetConvention(Convention):
    precedence = 12
    first_epoch = 0
    late_names = (_OLD_RESULT,)

    def is_shown_by(self, clues: Clues) -> bool:
        if _LOSS in clues.names:
            return "train/grad_norm" in clues.names and not clues.names.isdisjoint(_OWN_TAGS)
        # Up to 2.x there is one common tag until the epoch ends, so its count or its place must tell.
        is_own = clues.first_step == -1 or _OLD_RESULT in clues.names or _IN_RECIPE.search(clues.path)
        return _OLD_LOSS in clues.names and bool(is_own)

    def levels_up(self, run_dir: str) -> int:
        return 2 if _IN_EXPERIMENT.search(run_dir) else 0

    def output_dir(self, run_dir: str) -> str | None:
        """The folder takes the experiment's name, and recipes keep their experiments in `exp`."""
        return f"exp/{filesystem.basename(run_dir)}"

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        if name == _OLD_LOSS:
            # The file does not say by how much, so this cannot stand in for the console's loss.
            return Series("train", name, "loss_over_accum_grad")
        group, _, key = name.partition("/")
        if not key or group not in (*_LAG, "epoch"):
            return super().series(name, points, scalars)
        if _RATE.fullmatch(key):
            grain: Grain = "epoch" if group == "epoch" else "step"
            return Series("train", name, "lr" if key == "lr_0" else key, grain=grain)
        series = series_for("train" if group == "train" else "valid", key.removeprefix("train_"))
        return structs.replace(series, raw_name=name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        """Tags under `epoch/` close an epoch and have it for their step. The others count updates."""
        group = series.raw_name.partition("/")[0]
        is_old = bool(scalars.names_by(points.record[0], [_OLD_LOSS]))
        if group == "epoch":
            trained = scalars.before(_OLD_LOSS if is_old else _LOSS, points).step
            step, epoch = trained + _LAG[_OLD_LOSS if is_old else "train"], steps_of(points)
        else:
            closed = scalars.before(_closes_epoch, points).step
            step = steps_of(points) + _LAG.get(group, 0)
            epoch = np.where(np.isnan(closed), scalars.after(_closes_epoch, points).step, closed + 1)
        is_midway = series.split == "valid" and group != "epoch"
        placed = replace(points, step=step, epoch=epoch, batch=step if is_midway else None)
        placed = with_zero_loss_as_nan(series, placed)
        is_accuracy = (series.split, series.name) == ("valid", "accuracy")
        yield series, placed[placed.value != 0] if is_accuracy else placed  # 0 stands for none.
