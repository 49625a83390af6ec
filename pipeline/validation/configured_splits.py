"""Moves series to the splits that the configuration gives them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pipeline.metrics.names import Vocabulary
from pipeline.reading.splits import splits_in
from pipeline.records import Series, Split
from pipeline.state.catalog import TrackEntry


def moved_series(
    tracks: Sequence[TrackEntry], splits: Mapping[Split, Split], names: Vocabulary
) -> dict[Series, Series]:
    """Each of a run's series that `[[runs]] splits` or `[metrics.NAME] split` moves, and what it becomes."""
    if not (splits or names.splits):
        return {}
    logged = {series for entry in tracks for series in entry.track.series if not series.is_summary}
    targets = {series: splits.get(series.split, series.split) for series in logged}
    for metric, same in _without_split_in_name(logged, names).items():
        # A name that stands in several splits was given them by something else, such as a column.
        if metric in names.splits and len({series.split for series in same}) == 1:
            targets |= dict.fromkeys(same, names.splits[metric])
    staying = {_place(series, split, names) for series, split in targets.items() if split == series.split}
    moving = {series: split for series, split in targets.items() if split != series.split}
    # Merging with a curve that is there already would hide one of the two, so the old split names a dataset.
    crowded = {series.split for series, split in moving.items() if _place(series, split, names) in staying}
    return {
        series: replace(
            series,
            split=split,
            dataset=series.dataset or (series.split if series.split in crowded else ""),
            grain=series.grain if split == "train" else "step",
            doubt="",
        )
        for series, split in moving.items()
    }


def _without_split_in_name(logged: set[Series], names: Vocabulary) -> dict[str, list[Series]]:
    by_metric = defaultdict(list)
    for series in logged:
        if not splits_in(series.raw_name):
            by_metric[names.metric_name(series.name)].append(series)
    return by_metric


def _place(series: Series, split: Split, names: Vocabulary) -> tuple[str, ...]:
    return split, series.dataset, series.variant, names.metric_name(series.name)
