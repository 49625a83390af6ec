"""Finds the evaluation sets that a script named in its metrics, as in `val/night/wer` or `val_loss_0`.

One name cannot tell a set from a part of a loss or a way of averaging, so a run's names are weighed together.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from pipeline.metrics.names import Vocabulary, snake_case
from pipeline.records import Series
from pipeline.regexes import Regex
from pipeline.state.catalog import TrackEntry

_WELL_KNOWN_SET = "clean|other"
_SET_FIRST = Regex(rf"(?P<set>[^/]+(?=/)|\d{{1,2}}|{_WELL_KNOWN_SET})[/_ .-](?P<metric>[^/]+)")
_SET_LAST = Regex(rf"(?P<metric>[^/]+?)(?:/|[_ .-](?=(?:\d{{1,2}}|{_WELL_KNOWN_SET})$))(?P<set>[^/]+)")
_NO_SET = Regex(
    r"(?<![^_])(macro|micro|weighted|mean|avg|average|median|overall|total|all|best|last|min|max|std|ema|raw"
    r"|small|medium|large|class\d*|classes|step|epoch|batch|metrics?|losses|scores?|top\d*|k\d*)(?![^_])"
)


def series_by_set(
    tracks: Sequence[TrackEntry], names: Vocabulary, configured: Collection[str]
) -> dict[Series, Series]:
    """Each score whose name holds a set, and what it becomes. A `configured` metric keeps its name."""
    logged = {series for entry in tracks for series in entry.track.series if not series.is_summary}
    scores = {s: s.name.strip("/") for s in logged if s.split != "train" and not s.dataset}
    if not any(pattern.fullmatch(name) for pattern in (_SET_FIRST, _SET_LAST) for name in scores.values()):
        return {}
    whole = {names.metric_name(name) for name in scores.values()}
    # A part of the model is logged in training too, and an evaluation set is not.
    trained = {word for s in logged if s.split == "train" for word in _parts_of(s.name)}
    found: dict[Series, Series] = {}
    for pattern in (_SET_FIRST, _SET_LAST):
        by_metric: dict[str, dict[Series, re.Match[str]]] = defaultdict(dict)
        for series, name in scores.items():
            if match := pattern.fullmatch(name):
                by_metric[names.metric_name(match["metric"])][series] = match
        for metric, matches in by_metric.items():
            sets = {snake_case(match["set"]) for match in matches.values()}
            if len(sets) < 2 or not names.direction(metric) or metric in whole or sets & trained:
                continue
            if any(_NO_SET.search(name) or names.direction(names.metric_name(name)) for name in sets):
                continue
            if any(names.metric_name(series.name) in configured for series in matches):
                continue
            if pattern is _SET_FIRST or _may_follow(metric, sets, names):
                found |= {s: replace(s, name=m["metric"], dataset=m["set"]) for s, m in matches.items()}
    return found


def _parts_of(name: str) -> Iterator[str]:
    for pattern in (_SET_FIRST, _SET_LAST):
        if match := pattern.fullmatch(name):
            yield snake_case(match["set"])


def _may_follow(metric: str, sets: set[str], names: Vocabulary) -> bool:
    """After a score there may as well stand a class or the k of top-k, and after a loss one of its terms."""
    if names.direction(metric) != "min":
        return False
    numbers = {name for name in sets if name.isdecimal()}
    return "0" in numbers if numbers else metric != "loss" or sets == {"clean", "other"}
