"""Says where in training each value of a history's lists lies."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np

from pipeline.formats.history.contents import Curve, as_number, direction_of
from pipeline.reading.columns import is_position, role_of, series_named
from pipeline.reading.splits import split_name
from pipeline.records import Floats, Split
from pipeline.regexes import Regex

MOST_EPOCHS_WITHOUT_EVALUATION = 1000
"""A longer list, with no evaluations as many, is more likely of batches."""
OF_BATCHES = Regex(r"(batch|step|iter|episode)(?![_ -]?size|e?s?[=_-]?\d)", re.I)
_NOT_OVER_TIME = Regex(r"per_?(class|label|sample|fold)|class_?wise|confusion|final|best|weights", re.I)
_MAIN_SCORE = Regex(r"loss|acc", re.I)

Axes = dict[str, Floats]
"""`step`, `epoch`, both or neither."""


def split_of(curve: Curve) -> Split:
    return series_named(curve.name, curve.label).split


def _role(curve: Curve) -> str | None:
    name = split_name(curve.name)[1]
    return role_of(name) if is_position(name) else None


def _given_axes(curve: Curve, positions: list[Curve]) -> Axes:
    """The lists of steps and epochs that are as long as the curve. One of its own split comes first."""
    axes = {}
    for axis in sorted(positions, key=lambda axis: axis.label == split_of(curve)):
        if len(axis.cells) == len(curve.cells) and axis.label in ("", "train", split_of(curve)):
            axes[_role(axis) or ""] = np.array(list(map(as_number, axis.cells)), float)
    return axes


def _is_axis(curve: Curve) -> bool:
    """A list of steps that falls is a count for each row, such as an episode's length."""
    if _role(curve) != "step":
        return _role(curve) == "epoch"
    return all(a < b for a, b in pairwise(filter(None, map(as_number, curve.cells))))


def _lengths_in_epochs(scores: list[Curve]) -> set[int]:
    """The lengths of the lists that have one value for each epoch.

    Where training and evaluation differ in length, either could be the one that is by epoch, so neither is.
    """
    trained = Counter(len(curve.cells) for curve in scores if split_of(curve) == "train")
    evaluated = Counter(len(curve.cells) for curve in scores if split_of(curve) != "train")
    if not (trained and evaluated):
        lengths = (trained or evaluated).keys()
        return set(lengths) if len(lengths) == 1 and max(lengths) <= MOST_EPOCHS_WITHOUT_EVALUATION else set()
    if shared := (trained & evaluated).most_common(1):
        return {shared[0][0]}
    # It was stopped between an epoch's training and its evaluation.
    return next(({n, n + 1} for n in evaluated if n + 1 in trained), set())


def placed(curves: list[Curve], may_count_epochs: bool) -> list[tuple[Curve, Axes, bool]]:
    """The curves that run over the training, each with its axes and whether the file gives them."""
    positions = list(filter(_is_axis, curves))[:20]
    curves = [curve for curve in curves if not (_role(curve) or _NOT_OVER_TIME.search(curve.name))]
    scores = [curve for curve in curves if direction_of(curve.name)]
    main_lengths = {len(curve.cells) for curve in scores if _MAIN_SCORE.search(curve.name)}
    by_epoch = [curve for curve in scores if not OF_BATCHES.search(curve.name)]
    # An evaluation of one value is a closing test, and says nothing of the others.
    counted = _lengths_in_epochs([curve for curve in by_epoch if len(curve.cells) > 1] or by_epoch)
    # Pairs count epochs only if they miss none, and are few enough.
    counts = {count for curve in curves for count in curve.counts}
    are_epochs = may_count_epochs and max(counts, default=0) <= min(
        len(counts), MOST_EPOCHS_WITHOUT_EVALUATION
    )
    are_epochs &= not any(curve.counts and OF_BATCHES.search(curve.name) for curve in curves)
    found = []
    for curve in curves:
        length = len(curve.cells)
        if curve.counts:
            found.append((curve, {"epoch" if are_epochs else "step": np.array(curve.counts)}, False))
        elif axes := _given_axes(curve, positions):
            found.append((curve, axes, True))
        elif length in counted and may_count_epochs and not positions and not OF_BATCHES.search(curve.name):
            found.append((curve, {"epoch": np.arange(1.0, length + 1)}, False))
        elif not main_lengths or length in main_lengths or split_of(curve) == "valid":
            found.append((curve, {}, False))
    return found
