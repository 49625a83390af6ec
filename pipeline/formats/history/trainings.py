"""Tells histories from data and results that look like them, and adds their points."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace

from pipeline import filesystem
from pipeline.formats.generic.jsonl import JsonlReader, is_about_a_sample
from pipeline.formats.generic.unsplit import beside_training, evaluated_among
from pipeline.formats.history.contents import (
    SETTINGS_KEYS,
    Contents,
    Curve,
    Training,
    as_number,
    direction_of,
    singular,
)
from pipeline.formats.history.fresh_starts import FreshStarts
from pipeline.formats.history.placing import OF_BATCHES, Axes, placed, split_of
from pipeline.metrics.names import snake_case
from pipeline.reading.columns import Column, ColumnSeries, names_for, role_of
from pipeline.reading.entries import Entry, flattened, grouped
from pipeline.reading.json_numbers import first_line
from pipeline.reading.output import Output
from pipeline.reading.settings import flatten
from pipeline.reading.splits import SPLIT_WORDS, splits_in
from pipeline.regexes import Regex

_RECORDS_TO_JUDGE_BY = 200
_NAMED_HISTORY = Regex(r"hist(ory|ories)?(?![a-z])|(learning|training|loss)_?curve", re.I)
_NAMED_LOG = Regex(r"log|loss|train|progress", re.I)
_NAMED_COMPARISON = Regex(r"cv|cross|k_?fold|folds|grid|sweep|search|trials|compar|sample|summary", re.I)


def _stem(path: str) -> str:
    return filesystem.basename(path).rsplit(".", 1)[0]


def _falls(curve: Curve) -> bool:
    values = [value for value in map(as_number, curve.cells) if value is not None and np.isfinite(value)]
    return len(values) > 1 and values[-1] < values[0]


def _are_history(curves: list[tuple[Curve, Axes, bool]], training: Training, stem: str) -> bool:
    """With no step or epoch, only a name or a falling loss tells a history from a list of results."""
    scores = [(curve, axes, is_given) for curve, axes, is_given in curves if direction_of(curve.name)]
    if scores and (training.is_called_history or _NAMED_HISTORY.search(stem)):
        return True
    if any(is_given and all(a[-1] > a[0] for a in axes.values()) for _, axes, is_given in scores):
        return True
    losses = [curve for curve, _, _ in scores if "loss" in curve.name.lower()]
    splits = {split_of(curve) for curve, _, _ in scores}
    is_likely = (len(splits) > 1 or _NAMED_LOG.search(stem)) and not _NAMED_COMPARISON.search(stem)
    return bool(is_likely) and any(map(_falls, losses))


def _advance(training: Training, stem: str) -> bool:
    """Whether the records hold scores and go forward, as those of trials or of examples do not."""
    entries = training.records[:_RECORDS_TO_JUDGE_BY]
    marks: dict[str, list[tuple[float, ...]]] = {}
    has_score = False
    for entry in entries:
        is_trial = not names_for("epoch", entry) and not entry.keys().isdisjoint(SETTINGS_KEYS)
        if is_trial or is_about_a_sample(entry):
            return False
        cells = dict(flattened(entry))
        names = [str(value) if key in ("name", "metric", "tag") else key for key, value in cells.items()]
        has_score = has_score or any(map(direction_of, names))
        position = (cells[key] for role in ("epoch", "step") for key in names_for(role, cells))
        owner = str([value for key, value in cells.items() if role_of(key) in ("run", "split")])
        if mark := tuple(value for value in position if isinstance(value, float)):
            marks.setdefault(owner, []).append(mark)
    moves = [
        later > earlier for own in marks.values() for earlier, later in pairwise(own) if later != earlier
    ]
    is_first_epoch = len(entries) == 1 and bool(training.is_called_history or _NAMED_HISTORY.search(stem))
    return has_score and (is_first_epoch or 3 * sum(moves) > 2 * len(moves))


def histories_in(
    document: Any, path: str
) -> Iterator[tuple[str, list[tuple[Curve, Axes, bool]], list[Entry]]]:
    """Each training's name, with its placed curves and its records."""
    stem = _stem(path)
    for run, training in Contents(document).trainings.items():
        # As in `losses.json`, whose lists are called `train` and `val`.
        if metric := next(
            (singular(word) for word in snake_case(stem).split("_") if direction_of(word)), None
        ):
            training.curves = [
                c._replace(name=f"{c.name} {metric}") if c.name.lower() in SPLIT_WORDS else c
                for c in training.curves
            ]
        # As in `val_history.json`.
        if len(named := splits_in(stem)) == 1 and not any(
            splits_in(c.name) or c.label for c in training.curves
        ):
            training.curves = [curve._replace(label=min(named)) for curve in training.curves]
        names = [singular(curve.name) for curve in training.curves if not curve.label]
        splits = evaluated_among(names) | (
            beside_training(names) if len(names) == len(training.curves) else {}
        )
        training.curves = [
            c._replace(label=c.label or splits.get(singular(c.name), "")) for c in training.curves
        ]
        curves = placed(training.curves, may_count_epochs=not OF_BATCHES.search(stem))
        if _advance(training, stem):
            # Lists beside the records repeat them, or are about something else.
            yield run, [], training.records
        elif _are_history(curves, training, stem):
            yield run, curves, []


def add_histories(document: Any, out: Output) -> None:
    for run, curves, records in histories_in(document, out.path):
        if records:
            _add_records(run, records, out)
        else:
            _add_curves(run, curves, out)
    settings = (document.get(key) for key in SETTINGS_KEYS) if isinstance(document, dict) else ()
    params = flatten(next((found for found in settings if isinstance(found, dict)), {}))
    for track in out.tracks.values():
        track.params |= params
        track.series = [replace(series, name=singular(series.name)) for series in track.series]


def _add_records(run: str, records: list[Entry], out: Output) -> None:
    reader = JsonlReader(run_names={"\nkey": run} if run else {})
    lines = np.maximum.accumulate([first_line(entry) or 1 for entry in records])
    kept = np.flatnonzero([reader.screen(entry, out) for entry in records])
    if groups := grouped([records[row] for row in kept], kept + 1, lines[kept], reader.numeric_keys, out):
        reader.read_groups(groups, out)
    reader.close(out)
    first = dict(flattened(records[0]))
    splits = {} if names_for("split", records[0]) else evaluated_among(first) | beside_training(first)
    for track in (out.tracks[key] for key in reader.runs):
        track.is_guess |= bool(splits)
        track.series = [
            replace(s, split=splits[s.raw_name], grain="step") if s.raw_name in splits else s
            for s in track.series
        ]
        for name in (
            [*names_for("epoch", first), *names_for("step", first)][:1] if len(reader.runs) == 1 else ()
        ):
            epochs = np.array([as_number(entry.get(name)) for entry in records], float)
            track.restarts_after_end += FreshStarts().among(np.arange(1, len(records) + 1), epochs)


def _add_curves(run: str, curves: list[tuple[Curve, Axes, bool]], out: Output) -> None:
    ColumnSeries.of_run(run, out)
    out.track(run).is_guess = not all(is_given for _, _, is_given in curves)
    longest = max(len(curve.cells) for curve, _, _ in curves)
    seen = set()
    for curve, axes, _ in curves:
        if (curve.name, curve.label) in seen:
            continue
        seen.add((curve.name, curve.label))
        values = list(map(as_number, curve.cells))
        lines = np.maximum.accumulate([first_line(cell) or 1 for cell in curve.cells])
        for cell, value, line in zip(curve.cells, values, lines.tolist(), strict=True):
            if value is None and cell is not None:
                out.reject(
                    line, f"{curve.name[:60]} holds something that is no number; make it null", str(cell)
                )
        columns = {role: Column(axis, ~np.isnan(axis)) for role, axis in axes.items()}
        columns[curve.name] = Column(np.array(values, float), np.array([v is not None for v in values]))
        # The lists were filled side by side, though they are written one after another.
        records = np.arange(1, len(values) + 1) * longest // len(values)
        series = ColumnSeries(run)
        series.add(out, records, lines, columns, np.full(len(values), curve.label))
        series.close(out)
