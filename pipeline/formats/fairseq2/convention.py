"""What fairseq2 gives TensorBoard and W&B."""

import re
from dataclasses import replace

import msgspec
import numpy as np

from pipeline.formats.fairseq2.names import (
    MAY_BE_UNSCORED,
    NAMES,
    OBJECTIVES,
    SET,
    SET_KEYS,
    is_scored,
    plain_name,
    series_displayed,
    unnamed_set,
)
from pipeline.formats.trackers.convention import Clues, Convention, Placed, parted
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.records import Floats, Integers, Points, Series, Split
from pipeline.regexes import Regex

_WANDB_NAME = Regex(r"(train|valid|eval)/(?:(.+?)/)??((?:Generator/)?[^/]+)")
_CATEGORIES: dict[str, Split] = {"train": "train", "valid": "valid", "eval": "test"}
_RATES = ("Learning Rate", "Learning Rate (0)")
_TRAINING_ONLY = Regex(r"Gradient Norm|Learning Rate|Loss Scale|Data Read Time|Peak ")


def _tag_parts(name: str, folder: str) -> tuple[str, str, str]:
    """A tag's category, set and display name. TensorBoard has the first two in its folder's name."""
    if folder:
        category, _, dataset = folder.partition("/")
        return category, dataset, name
    found = _WANDB_NAME.fullmatch(name)
    return (found[1], found[2] or "", found[3]) if found else ("", "", name)


def _may_be_objective(name: str) -> bool:
    return plain_name(name.rpartition("/")[2]) in OBJECTIVES


def _nth_at_step(name: str, points: Points, scalars: Scalars) -> Integers:
    """For each point, how many of its tag came just before it at the same step."""
    rows = np.arange(len(points))
    is_first = scalars.before(name, points).step != steps_of(points)
    nth: Integers = rows - np.maximum.accumulate(np.where(is_first, rows, -1))
    return nth


def _validated_steps(scalars: Scalars) -> Floats:
    """Up to 0.4, W&B gets bare names, so a validation overwrites the training record of its step."""
    rows = scalars.by_name.get("Wall Time")
    if rows is None:
        return np.empty(0)
    scores = (key for key, metric in NAMES.items() if metric in MAY_BE_UNSCORED)
    is_validation = np.any([~np.isnan(scalars.at_same_step(key, rows)) for key in scores], axis=0)
    is_validation |= np.all([np.isnan(scalars.at_same_step(key, rows)) for key in _RATES], axis=0)
    sizes = np.array([scalars.at_same_step(key, rows) for key in SET_KEYS[1:]])
    for key, size in zip(SET_KEYS[1:], sizes, strict=True):
        # Training's total grows by each record's size. A validation leaves it, or puts its own size there.
        total = scalars.at_same_step(f"Total {key}", rows)
        known = np.flatnonzero(~np.isnan(total + size))
        is_own = (total == size)[known[1:]]
        is_off = (np.diff(total[known]) != size[known[1:]]) & ~np.append(False, is_own)[:-1]
        is_validation[known[1:]] |= is_own | is_off
    # The first record has no total before it, but a set is as large every time.
    is_validation[0] |= (sizes[:, is_validation] == sizes[:, :1]).all(axis=0).any()
    return steps_of(rows)[is_validation]


class Fairseq2Convention(Convention):
    precedence = 10
    inner_folders = (rf"tb/((?:valid|eval)/{SET})",)
    first_epoch = 1
    logs_once_an_epoch = True

    def is_shown_by(self, clues: Clues) -> bool:
        if clues.folder:
            return "Wall Time" in clues.names
        parts = {_tag_parts(name, "")[::2] for name in clues.names}
        # The evaluation recipes log no epoch. A moved event file of validations would look the same.
        keys = ("Data Epoch", "Elements per Second") if clues.first_step is None else ("Data Epoch",)
        return any((category, "Wall Time") in parts for category, key in parts if key in keys)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        category, dataset, key = _tag_parts(name, scalars.folder)
        names = scalars.names_by(points.record[0], ["Data Epoch", *scalars.names(_may_be_objective)])
        others = (_tag_parts(other, scalars.folder) for other in names)
        losses = sorted(o[2] for o in others if o[:2] == (category, dataset) and o[2].endswith("Loss"))
        key = re.sub(r" \((\d+)\)$", r"[\1]", key)
        split = _CATEGORIES.get(category or ("train" if "Data Epoch" in names else "eval"), "test")
        series = series_displayed((key, *losses), split, dataset).get(key)
        return series and msgspec.structs.replace(series, raw_name=name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        name = series.raw_name
        category, _, key = _tag_parts(name, scalars.folder)
        epoch = scalars.at_same_step(f"{name.removesuffix(key)}Data Epoch", points)
        placed = replace(points, step=None if series.split == "test" else points.step, epoch=epoch)
        is_kept = is_scored(series, points.value)
        if scalars.folder == "valid":
            nth = _nth_at_step(name, points, scalars)
            for n in np.unique(nth).tolist():
                yield msgspec.structs.replace(series, dataset=unnamed_set(n)), placed[is_kept & (nth == n)]
        elif series.split == "test" and not series.dataset and scalars.tracker == "wandb":
            # Its sets follow each other, with no step.
            for n in np.flatnonzero(is_kept).tolist():
                yield msgspec.structs.replace(series, dataset=unnamed_set(n)), placed[n : n + 1]
        elif not category and not _TRAINING_ONLY.match(key):
            is_validation = np.isin(steps_of(points), _validated_steps(scalars))
            if key.startswith("Total "):  # Some validations overwrite these too, and some do not.
                is_kept &= ~is_validation
            # Of several sets only the last is left, and nothing says which that is.
            name = "runtime" if series.name == "lapse_time" else series.name
            validated = {"split": "valid", "variant": "last_set", "name": name}
            yield from parted(series, placed[is_kept], is_validation[is_kept], **validated)
        else:
            yield series, placed[is_kept]
