"""Learns what a score is from the checkpoints that are named after it."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from pipeline.metrics.names import Vocabulary
from pipeline.reading.placing import rounds_to
from pipeline.reading.splits import split_name, splits_in
from pipeline.records import Claim, Direction
from pipeline.validation.run_series import RunSeries


def adopt_monitored(claim: Claim | None, all_series: Sequence[RunSeries], names: Vocabulary) -> Claim | None:
    """Makes the score validation if nothing else gives its split. Returns the claim with its direction."""
    if not (claim and claim.name and claim.saved_scores):
        return claim
    metric = names.metric_name(claim.name)
    named = [
        series
        for series in all_series
        if metric in (series.curve.metric, names.metric_name(split_name(series.as_read.raw_name)[1]))
        and not series.curve.is_aside
    ]
    has_split = metric in names.splits or any(
        series.curve.split != "train"
        or splits_in(series.as_read.raw_name)
        or _is_logged_with_training(series, all_series)
        for series in named
    )
    for series in () if has_split else named:
        series.curve = series.curve._replace(split="valid", grain="step")
    scored = [s for s in named if s.curve.split == "valid" and claim.dataset in (None, s.curve.dataset)]
    if not scored:
        return None
    if len({series.curve for series in scored}) > 1:
        return claim
    curve, direction = scored[0].curve, _direction_shown(claim.saved_scores, scored)
    return replace(claim, name=curve.metric, dataset=curve.dataset or None, direction=direction)


def _is_logged_with_training(series: RunSeries, all_series: Sequence[RunSeries]) -> bool:
    first = series.chunks[0].load().record[0]
    return any(
        first in other.chunks[0].load().record
        for other in all_series
        if other.entry is series.entry and split_name(other.as_read.raw_name)[0] == "train"
    )


def _direction_shown(saved: Sequence[str], scored: Sequence[RunSeries]) -> Direction | None:
    """The end of the curve's range that the saved scores come from, if they are from one end only."""
    values = np.concatenate([chunk.live().value for series in scored for chunk in series.chunks])
    ascending = np.sort(values[np.isfinite(values)]).tolist()
    kept = sorted(saved, key=float)
    ends: dict[Direction, list[float]] = {"min": ascending[: len(kept)], "max": ascending[-len(kept) :]}
    shown = [end for end, own in ends.items() if len(own) == len(kept) and all(map(rounds_to, own, kept))]
    return shown[0] if len(shown) == 1 else None
