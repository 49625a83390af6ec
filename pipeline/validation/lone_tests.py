"""Gives the test split to the scores of a run that did nothing but test."""

from collections.abc import Sequence

from msgspec.structs import replace

from pipeline.metrics.directions import is_loss
from pipeline.metrics.names import Vocabulary
from pipeline.reading.splits import splits_in
from pipeline.records import Series
from pipeline.state.catalog import TrackEntry


def scores_of_lone_test(tracks: Sequence[TrackEntry], names: Vocabulary) -> dict[Series, Series]:
    """A name with no split is read as training. Beside test scores, with no step taken, it is one of them."""
    if any(entry.outline.n_points and entry.outline.end.step != 0 for entry in tracks):
        return {}
    logged = {entry.track.series[index] for entry in tracks for index in entry.chunks or ()}
    tested = {names.metric_name(series.name) for series in logged if series.split == "test"}
    others = {series: names.metric_name(series.name) for series in logged if series.split != "test"}
    may_have_trained = any(
        series.split != "train" or splits_in(series.raw_name) or is_loss(metric) or metric in tested
        for series, metric in others.items()
    )
    if may_have_trained or not tested:
        return {}
    scores = (series for series, metric in others.items() if names.direction(metric))
    return {series: replace(series, split="test", grain="step") for series in scores}
