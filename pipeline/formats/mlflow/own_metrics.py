"""The metrics that MLflow logs of its own accord, beside those of the script."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from pipeline.formats.trackers.convention import Convention, Placed
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.columns import series_named
from pipeline.records import Mask, Points, Series

_EARLY_STOPPING = ("stopped_epoch", "restored_epoch")


def interpreted(
    convention: Convention, scalars: Scalars, wanted: Mapping[str, Points], run: Mapping[str, Points]
) -> Placed:
    """`Convention.interpret`, with MLflow's own values kept off the curves. `run` has all its metrics."""
    for name, points in wanted.items():
        if name.startswith("system/"):  # Their step counts the samples taken.
            yield Series("train", name, name), replace(points, step=None)
        elif name in _EARLY_STOPPING:
            yield Series("train", name, name, is_summary=True), replace(points, step=None)
        elif _is_from_evaluate(name, points, run):
            yield msgspec.structs.replace(series_named(name), variant="evaluate"), points
        else:
            is_restored = _is_restored(name, points, scalars, run)
            if not is_restored.all():
                yield from convention.interpret(scalars, {name: points[~is_restored]})
            if is_restored.any():
                series = series_named(name)
                summary = Series(series.split, name, f"restored_{series.name}", is_summary=True)
                yield summary, replace(points[is_restored], step=None)


def _is_from_evaluate(name: str, points: Points, run: Mapping[str, Points]) -> bool:
    """The Keras callback logs every evaluation again with no step, those on a test set too."""
    metric = name.removeprefix("validation_")
    return metric != name and bool(np.isnan(steps_of(points)).all()) and metric in run


def _is_restored(name: str, points: Points, scalars: Scalars, run: Mapping[str, Points]) -> Mask:
    """After early stopping, Keras's autologging repeats the restored epoch one step past the last."""
    if not all(marker in run for marker in _EARLY_STOPPING):
        return np.zeros(len(points), bool)
    stopped, restored = (run[marker] for marker in _EARLY_STOPPING)
    steps = steps_of(points)
    is_restored: Mask = np.isin(steps - 1, stopped.value) & (scalars.before(name, points).step == steps - 1)
    # Lightning's autologging writes the same two metrics, but after every value.
    if points.time is not None and restored.time is not None:
        is_restored &= points.time >= restored.time[0]
    return is_restored
