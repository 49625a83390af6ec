"""Finds the evaluation that a checkpoint belongs to, where its name gives no position."""

import math
from collections.abc import Iterable, Sequence

from pipeline.reading.columns import folded
from pipeline.reading.layout import Evaluation
from pipeline.records import Direction

DECIMAL = r"\d{1,9}\.\d{1,17}"
"""A score in a checkpoint's name, as a regular expression with no groups."""


def rounds_to(value: float, printed: str) -> bool:
    return f"{value:.{len(printed.partition('.')[2])}f}" == printed


def scored_as(printed: Sequence[str], evaluations: Iterable[Evaluation]) -> list[Evaluation]:
    """The evaluations that have, for each printed score, a value that rounds to it."""
    return [
        evaluation
        for evaluation in evaluations
        if printed and all(any(rounds_to(v, p) for v in evaluation.raw_values.values()) for p in printed)
    ]


def best_by(raw_name: str, direction: Direction, evaluations: Iterable[Evaluation]) -> Evaluation | None:
    """The first of those with the best finite value. The name may be in any letter case."""
    sign = 1 if direction == "min" else -1
    scored = [
        (sign * value, evaluation)
        for evaluation in evaluations
        for name, value in evaluation.raw_values.items()
        if folded(name) == folded(raw_name) and math.isfinite(value)
    ]
    return min(scored, key=lambda pair: pair[0])[1] if scored else None
