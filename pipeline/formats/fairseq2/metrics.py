"""fairseq2's `metrics/*.jsonl`, which omnilingual-asr also writes."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import repeat
from operator import sub

import msgspec
import numpy as np

from pipeline import filesystem
from pipeline.formats.fairseq2.convention import Fairseq2Convention
from pipeline.formats.fairseq2.names import (
    MAY_BE_UNSCORED,
    NAMES,
    OBJECTIVES,
    POSITION_KEYS,
    SET,
    SET_KEYS,
    UNITS,
    UnnamedSets,
    is_scored,
    series_displayed,
)
from pipeline.reading.cells import AmbiguousCell, cell_time
from pipeline.reading.entries import Group, add_in_order, as_floats, having
from pipeline.reading.format import Format, Precision, Probe
from pipeline.reading.json_lines import JsonLinesReader, entries_if
from pipeline.reading.layout import Folder, Layout, checkpoints_named
from pipeline.reading.output import Output
from pipeline.reading.pairs import count
from pipeline.reading.prefixes import iso_seconds
from pipeline.reading.settings import flatten, load_settings
from pipeline.records import Claim, Floats, Points, Series, Split, Track
from pipeline.regexes import Regex

_TRAINING_KEYS = ("Gradient Norm", "Learning Rate", "Learning Rate[0]")
_TELLING_KEYS = {*NAMES, "Data Epoch", "Wall Time", "CTC Loss", "NLL Loss"}
_TELLING_KEYS -= {"Accuracy", "BLEU", "Learning Rate"}  # Any script may use these.
_PLACE = Regex(rf"/metrics/(?:(?:valid|eval)/(?P<set>{SET})|[^/]+)$|/valid/(?P<moved_set>[^/]+)$")
_SCORE_FILE = Regex(r"step_(\d{1,15})(\.txt)?")
_LAUNCH_TOLERANCE_S = 5
_MAX_LAUNCHES = 64


def _seconds(text: str) -> float:
    try:
        return iso_seconds(text)
    except ValueError:
        with suppress(AmbiguousCell):
            return cell_time(text, None) or math.nan
        return math.nan


def _all_seconds(texts: list[str]) -> Floats:
    try:
        spans = map(sub, map(datetime.fromisoformat, texts), repeat(datetime(1970, 1, 1)))
        return as_floats([*map(timedelta.total_seconds, spans)])
    except (ValueError, TypeError):  # One has a zone, or is written in another way.
        return as_floats([*map(_seconds, texts)])


class Fairseq2Reader(JsonLinesReader, kw_only=True):
    has_steps: bool | None = None
    last_start: float = math.nan
    sets: UnnamedSets = msgspec.field(default_factory=UnnamedSets)

    def read_groups(self, groups: list[Group], out: Output) -> None:
        track = out.track()
        track.has_utc_clock, track.first_epoch = True, 1
        name = filesystem.basename(out.path)
        if self.has_steps is None:
            self.has_steps = "Step" in groups[0].numbers or name.startswith(("train.", "valid."))
        groups = having("Step", groups, out) if self.has_steps else groups
        groups = [timed for group in groups if (timed := self._timed(group, out))]
        self._note_launches(groups, track)

        training: list[Group] = []
        scoring: list[Group] = []
        for group in groups:
            is_training = name == "train.jsonl" or not group.numbers.keys().isdisjoint(_TRAINING_KEYS)
            (training if is_training else scoring).append(group)
        found = [item for group in training for item in _points(group, "train", "")]
        place = _PLACE.search(out.path)
        set_name = (place["set"] or place["moved_set"] or "").rsplit(".", 1)[0] if place else ""
        for group, dataset in ((group, set_name) for group in scoring) if set_name else self._by_set(scoring):
            found += _points(group, "valid" if "Step" in group.numbers else "test", dataset)
        add_in_order(found, out)

    def _timed(self, group: Group, out: Output) -> Group:
        """The usable records, with their time among the numbers."""
        if "Time" not in group.texts:
            return group
        times = _all_seconds(group.texts["Time"])
        if (is_bad := np.isnan(times)).any():
            group[is_bad].reject(
                out, "Time is not a date, or not clearly one; write it as 2025-01-31T10:00:00"
            )
            group, times = group[~is_bad], times[~is_bad]
        group.numbers["Time"] = times
        return group

    def _note_launches(self, groups: list[Group], track: Track) -> None:
        """Notes when each process started, as `Time` less `Wall Time`, which is the same in all its files."""
        timed = [group for group in groups if group.numbers.keys() >= {"Time", "Wall Time"}]
        if not timed:
            return
        starts = np.concatenate([group.numbers["Time"] - group.numbers["Wall Time"] for group in timed])
        starts = starts[np.argsort(np.concatenate([group.records for group in timed]), kind="stable")]
        starts = np.append(self.last_start, starts[np.isfinite(starts)])
        for start in starts[1:][~(np.abs(np.diff(starts)) <= _LAUNCH_TOLERANCE_S)].tolist():
            if all(abs(start - known) > _LAUNCH_TOLERANCE_S for known in track.launches):
                track.launches[_MAX_LAUNCHES - 1 :] = [start]
        self.last_start = float(starts[-1])

    def _by_set(self, groups: list[Group]) -> Iterator[tuple[Group, str]]:
        """Splits the groups by evaluation set, for a file whose path names none."""
        by_group: list[list[tuple[float, ...]]] = []
        for group in groups:
            columns = (group.numbers.get(key, np.full(len(group), -1.0)).tolist() for key in SET_KEYS)
            by_group.append(list(zip(group.records.tolist(), *columns, strict=True)))
        named = {row: self.sets.name(*row[1:]) for row in sorted(row for rows in by_group for row in rows)}
        for group, rows in zip(groups, by_group, strict=True):
            names = np.array([named[row] for row in rows])
            yield from ((group[names == name], name) for name in sorted(set(names.tolist())))


def _points(group: Group, split: Split, dataset: str) -> Iterator[tuple[Series, Points]]:
    time, step, epoch = map(group.numbers.get, POSITION_KEYS)
    for key, series in series_displayed(tuple(group.numbers), split, dataset).items():
        points = group.points(key, step=step, epoch=epoch, time=time)
        yield series, points[is_scored(series, points.value)] if series.name in MAY_BE_UNSCORED else points


def _is_fairseq2(probe: Probe) -> bool:
    return any(
        isinstance(entry.get("Time"), str) and not _TELLING_KEYS.isdisjoint(entry) and "Epoch" not in entry
        for entry in entries_if(probe, b'"Time"')
    )


def _run_dir(path: str) -> str:
    place = _PLACE.search(path)
    return path[: place.start()] if place else filesystem.parent(path)


def _best_scored_step(checkpoints: Folder, is_lower_better: bool) -> int | None:
    files = [(checkpoints / "scores", name, name) for name in (checkpoints / "scores").files]
    files += [(step, "score.txt", step.name) for step in checkpoints.folders() if "score.txt" in step.files]
    scores = []
    for folder, name, step_name in files:
        with suppress(ValueError):
            match = _SCORE_FILE.fullmatch(step_name)
            if match and math.isfinite(score := float(folder.read_text(name))):
                # Such scores are negated from 0.4 on, and as measured before.
                scores.append((-abs(score) if is_lower_better else score, int(match[1])))
    return max(scores)[1] if scores else None


def _read_settings(run: Folder, track: Track) -> None:
    params = track.params = flatten(load_settings(run, "config.yaml"))
    track.planned_steps = count(params.get("regime.num_steps") or params.get("max_num_steps"))
    metric = params.get("regime.score_metric", "null")
    if metric != "null":
        name = "loss" if metric in OBJECTIVES else metric
        is_lower_better = name.endswith("loss") or UNITS.get(name) == "percent"
        track.claim = Claim(name, step=_best_scored_step(run / "checkpoints", is_lower_better))


FORMATS = [
    Format(
        name="fairseq2-jsonl",
        description="fairseq2 and omnilingual-asr metrics (train.jsonl, valid.jsonl, eval.jsonl)",
        framework="fairseq2",
        recognise=_is_fairseq2,
        reader=Fairseq2Reader,
        precision=Precision.AUTHORITATIVE,  # W&B keeps only the last of a step's unnamed sets.
        convention=Fairseq2Convention,
        run_dir=_run_dir,
        layout=Layout(
            find_checkpoints=checkpoints_named(r"step_(?P<step>\d{1,15})", within=("checkpoints",)),
            read_settings=_read_settings,
            selects_on=("wer", "chrf", "loss"),
            selects_on_all_sets=True,
            loss_weight="n_examples",  # Its records average windows of unequal size.
        ),
    )
]
