"""Detectron2's `metrics.json`, whose lines hold training values and evaluations alike."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from pipeline.formats.trackers.convention import Clues, Convention, Placed
from pipeline.formats.trackers.scalars import Scalars
from pipeline.reading.columns import series_named
from pipeline.reading.entries import Group, add_in_order, having
from pipeline.reading.format import Format, Probe
from pipeline.reading.json_lines import JsonLinesReader, entries_if
from pipeline.reading.layout import Folder, History, Layout, checkpoints_named
from pipeline.reading.output import Output
from pipeline.reading.pairs import count
from pipeline.reading.settings import settings_files, settings_if_readable
from pipeline.records import Checkpoint, Points, Series
from pipeline.regexes import Regex

_TASKS = {
    **dict.fromkeys(("bbox", "sem_seg", "panoptic_seg"), ""),
    "segm": "mask_",
    "keypoints": "pose_",
    "box_proposals": "proposal_",
}
# The set's name comes first only where there are several.
_SCORE = Regex(rf"(?:(?P<set>.+)/)?(?P<task>{'|'.join(_TASKS)})/(?P<name>.+)")
_NAMES = {
    "AP": "mAP50-95",
    "AP50": "mAP50",
    "AP75": "mAP75",
    "APs": "mAP_small",
    "APm": "mAP_medium",
    "APl": "mAP_large",
    "time": "step_time",
}
_OWN_KEYS = {"total_loss", "data_time", "lr"}

_periodic_checkpoints = checkpoints_named(r"model_(?P<step>\d{7,15})\.pth", r"model_best\.pth")


@lru_cache(maxsize=4096)
def _series(key: str) -> Series:
    if score := _SCORE.fullmatch(key):
        name = _TASKS[score["task"]] + _NAMES.get(score["name"], score["name"])
        return Series("valid", key, name, score["set"] or "", unit="percent")
    series = series_named(key)
    return replace(series, name=_NAMES.get(key, series.name), grain="step")


def _measured(series: Series, points: Points) -> Points:
    """A score is NaN where the set has no object of that size or class."""
    return points[~np.isnan(points.value)] if series.unit else points


class Detectron2Reader(JsonLinesReader, kw_only=True):
    def read_groups(self, groups: list[Group], out: Output) -> None:
        found = (
            (series, _measured(series, group.points(series.raw_name, step=group.numbers["iteration"])))
            for group in having("iteration", groups, out)
            for series in map(_series, group.numbers)
            if series.raw_name != "iteration"
        )
        add_in_order(found, out)


class Detectron2Convention(Convention):
    precedence = 16

    def is_shown_by(self, clues: Clues) -> bool:
        return clues.names >= {*_OWN_KEYS, "eta_seconds"}

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        return _series(name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        yield series, _measured(series, points)


def _recognise(probe: Probe) -> bool:
    entries = entries_if(probe, b'"total_loss"')
    # A script may have the same keys, but does not also estimate the time left or sort them.
    return any(
        entry.keys() >= {*_OWN_KEYS, "iteration"} and ("eta_seconds" in entry or list(entry) == sorted(entry))
        for entry in entries
    )


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    yield from _periodic_checkpoints(run, history)
    solver = settings_if_readable(run, "config.yaml").get("SOLVER")
    end = count(solver.get("MAX_ITER")) if isinstance(solver, dict) else None
    # The closing evaluation is logged at the last iteration, or by newer versions one past it.
    closing = [e.step for e in history.evaluations() if end and e.step in (end - 1, end)]
    yield run.checkpoint("model_final.pth", closing[-1] if closing else None)


FORMATS = [
    Format(
        name="detectron2",
        description="Detectron2's metrics.json",
        framework="detectron2",
        recognise=_recognise,
        reader=Detectron2Reader,
        convention=Detectron2Convention,
        layout=Layout(
            find_checkpoints=_find_checkpoints,
            read_settings=settings_files("config.yaml"),
            selects_on=("PQ", "mAP50-95", "mask_mAP50-95", "mIoU"),
            first_step=0,
        ),
    )
]
