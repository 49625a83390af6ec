"""What Lightning means by the scalars that it gives a tracker: each logging call ends in an `epoch`."""

import re
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

from pipeline.formats.trackers.convention import Clues, Convention, Placed, parted
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.columns import is_position, series_named
from pipeline.reading.splits import split_name
from pipeline.records import AFTER_TRAINING, Mask, Points, Series, Split
from pipeline.regexes import Regex

NEVER_A_SCORE = Regex(r"lr(?:[-_/].*)?|learning_rate|hp_metric", re.I)
_VERSION_FOLDER = Regex(r"/version_\d+/[^/]+$")
_OWN_NAME = Regex(r"lr-[A-Z].*|train_(step|backward)_timing.*|training_batch_wer|.*loss_step")
_PLACEHOLDER = "hp_metric"


def _is_training(name: str) -> bool:
    return split_name(name)[0] == "train" or name in ("loss", "loss_step", "loss_epoch")


def _mentions(split: Split, name: str) -> bool:
    return split_name(name)[0] == split


_NAMES_WITH = {split: partial(_mentions, split) for split in get_args(Split)}


def _is_logged_beside(split: Split, points: Points, scalars: Scalars) -> Mask:
    """Whether each point's logging call also has a name that mentions `split`."""
    start = np.fmax(scalars.before("epoch", points).record, 0)
    end = scalars.after("epoch", points, or_beside=True).record
    names = _NAMES_WITH[split]
    is_beside: Mask = scalars.before(names, points).record > start
    return is_beside | (scalars.after(names, points, or_beside=True).record <= end)


def _by_split(series: Series, points: Points, scalars: Scalars) -> Placed:
    """Gives points whose name mentions no split the split of the other names in their logging call."""
    name = series.raw_name
    if split_name(name)[0] is None and not NEVER_A_SCORE.fullmatch(name):
        for split in ("test", "valid"):
            if (is_score := _is_logged_beside(split, points, scalars)).any():
                is_score &= ~_is_logged_beside("train", points, scalars)
                yield series_named(name, default_split=split), points[is_score]
                points = points[~is_score]
    yield series, points


def _is_after_fit(name: str, points: Points, scalars: Scalars) -> Mask:
    """Marks scores taken after `fit`: those in a file of their own, or a step and an epoch past the end."""
    step, epoch = steps_of(points), scalars.at_same_step("epoch", points)
    last = scalars.before("epoch", points)
    is_past_the_end = (step == last.step + 1) & (epoch == last.value + 1) & (step > epoch + 1)
    is_after_fit: Mask = is_past_the_end & np.isnan(scalars.after(name, points).step)
    return is_after_fit | ((epoch > 0) & scalars.stands_alone(name, points, _is_training))


class LightningConvention(Convention):
    precedence = 2
    first_epoch = 0

    def is_shown_by(self, clues: Clues) -> bool:
        is_likely = bool(_VERSION_FOLDER.search(clues.path)) or any(map(_OWN_NAME.fullmatch, clues.names))
        is_certain = not clues.names.isdisjoint((_PLACEHOLDER, "trainer/global_step"))
        return is_certain or (is_likely and "epoch" in clues.names)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        return None if is_position(name) else series_named(name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        if series.raw_name == _PLACEHOLDER:
            points = points[points.value != -1]
        points = replace(points, epoch=scalars.at_same_step("epoch", points))
        for own, part in _by_split(series, points, scalars):
            if own.split == "train" or not len(part):
                yield own, part
            elif own.name.endswith("_step"):  # Its step counts the evaluation's batches.
                yield own, replace(part, step=None, epoch=None)
            else:
                is_after_fit = _is_after_fit(own.raw_name, part, scalars)
                yield from parted(own, part, is_after_fit, variant=AFTER_TRAINING)
