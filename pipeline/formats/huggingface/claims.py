"""Works out which metric the Hugging Face Trainer selected on: it stores only the best value."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.formats.huggingface.entries import scoring_series
from pipeline.reading.entries import Entry, Group
from pipeline.records import Checkpoint, Claim, Series
from pipeline.regexes import Regex

_FINAL_NUMBER = Regex(r"checkpoint-(\d{1,15})[/\\]*$")
_NEVER_SELECTED_ON = ("runtime", "samples_per_second", "steps_per_second", "n_examples")
_Curve = list[tuple[float, float]]


def count_in(state: Entry, key: str) -> int | None:
    value = state.get(key)
    return value if type(value) is int and 0 <= value < 2**53 else None


def named_checkpoint(path: Any) -> Checkpoint | None:
    """The checkpoint that a path's last part names. The rest is a place on the training machine."""
    match = _FINAL_NUMBER.search(path) if isinstance(path, str) else None
    return Checkpoint(f"checkpoint-{match[1]}", int(match[1])) if match else None


def claim_in(state: Entry, history: Sequence[Group]) -> Claim | None:
    best = state.get("best_metric")
    if not isinstance(best, int | float) or not abs(best) < 1e300:
        return None
    step = count_in(state, "best_global_step")
    if step is None and (kept := named_checkpoint(state.get("best_model_checkpoint"))):
        step = kept.step

    curves: dict[Series, _Curve] = {}
    for group in history:
        steps = group.numbers.get("step", np.full(len(group), np.nan))
        for series in scoring_series(tuple(group.numbers)):
            if series.name not in _NEVER_SELECTED_ON:
                points = zip(steps.tolist(), group.numbers[series.raw_name].tolist(), strict=True)
                curves.setdefault(series, []).extend(point for point in points if math.isfinite(point[1]))
    matches = [
        _fit(series, points, float(best), step)
        for series, points in curves.items()
        if any(_is_same(value, best) for _, value in points)
    ]
    return max(matches, key=lambda match: match[0])[1] if matches else Claim(raw_value=float(best), step=step)


def _is_same(value: float, best: float) -> bool:
    # ms-swift rounds its history to eight decimals.
    return math.isclose(value, best, rel_tol=1e-9, abs_tol=6e-9)


def _fit(series: Series, points: _Curve, best: float, step: int | None) -> tuple[list[bool], Claim]:
    """How well a series that reaches the value explains it, and its claim. Ties keep the earlier step."""
    steps = [at for at, value in points if _is_same(value, best)]
    values = [value for _, value in points]
    is_lowest, is_highest = _is_same(min(values), best), _is_same(max(values), best)
    is_minimised = is_lowest if is_lowest != is_highest else series.name.endswith("loss")
    claim = Claim(series.name, series.dataset, "min" if is_minimised else "max", best, step)
    return [step in steps, is_lowest or is_highest, min(steps) == step, series.name == "accuracy"], claim
