"""What the speech toolkits mean by their TensorBoard tags, folders and steps."""

import re
from dataclasses import replace

import msgspec
import numpy as np

from pipeline.formats.espnet2 import espnet_series
from pipeline.formats.fairseq import fairseq_series
from pipeline.formats.fairseq2.metrics import is_scored, series_displayed
from pipeline.formats.trackers.convention import Clues, Convention, Placed, parted
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.splits import split_name
from pipeline.records import AFTER_TRAINING, Points, Series, Split


class Icefall(Convention):
    framework = "icefall"

    def is_shown_by(self, clues: Clues) -> bool:
        return "train/current_loss" in clues.names and any(n.startswith("train/tot_") for n in clues.names)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        if name == "train/epoch" or not name.startswith("train/"):
            return super().series(name, points, scalars)
        key = name.removeprefix("train/")
        if key.startswith("valid_"):
            return Series("valid", name, key.removeprefix("valid_"))
        return Series("train", name, key.removeprefix("tot_"))

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        """`train/epoch` opens an epoch, at the step on which the one before ended."""
        step, opened = steps_of(points), scalars.before("train/epoch", points)
        epoch, batch = opened.value, step - opened.step - 1
        if series.split == "valid":
            # One batch into an epoch, the weights are in effect those that the last one ended with.
            is_late = (batch == 0) & (step > 1) & (epoch > 0)
            is_at_end = is_late | (scalars.after("train/epoch", points).step == step)
            points = replace(points, step=np.where(step == 1, 0, step))  # The starting weights: a baseline.
            epoch, batch = epoch - is_late, np.where(is_at_end, np.nan, batch)
        yield series, replace(points, epoch=epoch, batch=np.where(batch < 0, np.nan, batch))


class Espnet2(Convention):
    framework = "espnet2"
    first_epoch = 1
    _OWN_NAMES = ("iter_epoch", "gpu_max_cached_mem_GB", "optim0_lr0", "cer_ctc")

    def is_shown_by(self, clues: Clues) -> bool:
        return clues.folder in ("train", "valid") and not clues.names.isdisjoint(self._OWN_NAMES)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        split: Split = "valid" if scalars.folder == "valid" else "train"
        return None if name == "iter_epoch" else espnet_series(name, split, "step")

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        """`iter_epoch` closes an epoch, and that epoch's means follow it under the tags of the windows."""
        closed = scalars.before("iter_epoch", points)
        is_mean = closed.step == steps_of(points)
        epoch = np.where(
            np.isnan(closed.value), scalars.after("iter_epoch", points).value, closed.value + ~is_mean
        )
        yield from parted(series, replace(points, epoch=epoch), is_mean, grain="epoch")


class Fairseq(Convention):
    framework = "fairseq"
    first_epoch = 1

    def is_shown_by(self, clues: Clues) -> bool:
        return bool(clues.folder) and clues.names >= {"wpb", "bsz"}

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        kind = scalars.folder
        split = split_name(kind)[0] or "valid"
        return fairseq_series(name, name, kind, split, "" if split in ("train", kind) else kind)


class Fairseq2(Convention):
    framework = "fairseq2"
    first_epoch = 1

    def is_shown_by(self, clues: Clues) -> bool:
        return "Wall Time" in clues.names and bool(clues.folder)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        category, _, dataset = scalars.folder.partition("/")
        split: Split = "train" if category == "train" else "valid" if category == "valid" else "test"
        losses = sorted(other for other in scalars.names_by(points.record[0]) if other.endswith("Loss"))
        key = re.sub(r" \((\d+)\)$", r"[\1]", name)
        series = series_displayed((key, *losses), split, dataset).get(key)
        return series and msgspec.structs.replace(series, raw_name=name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        step = None if series.split == "test" else points.step
        placed = replace(points, step=step, epoch=scalars.at_same_step("Data Epoch", points))
        yield series, placed[is_scored(series, points.value)]


class SpeechBrain(Convention):
    """Its steps are a counter for each tag, which starts again with every process."""

    framework = "speechbrain"
    first_epoch = 1

    def is_shown_by(self, clues: Clues) -> bool:
        has_epoch = not clues.names.isdisjoint(("epoch", "Epoch"))
        has_score = any(
            re.fullmatch(r"(WER|CER|PER|ACC|ErrorRate|error)/valid", name) for name in clues.names
        )
        return has_epoch and has_score and "loss/valid" in clues.names

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        split, plain = split_name(name)
        if name.lower().startswith("epoch"):
            return None
        if split == "test":
            return Series(split, name, plain, variant=AFTER_TRAINING)
        return Series(split or "train", name, plain, grain="epoch" if split in (None, "train") else "step")

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        names = ("Epoch loaded",) if series.split == "test" else ("epoch", "Epoch")
        epoch = np.fmax.reduce([scalars.before(name, points).value for name in names])
        yield series, replace(points, step=None, epoch=epoch)


SPEECH_CONVENTIONS = (Icefall(), Espnet2(), Fairseq(), Fairseq2(), SpeechBrain())
