"""A run's series and their chunks, with the fate of each point: whether it counts, and if not, why."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pipeline.config import RunSettings
from pipeline.metrics.names import Vocabulary, snake_case
from pipeline.metrics.positions import epoch_positions
from pipeline.metrics.units import Scale, has_unit, scale_of
from pipeline.reading.format import Format
from pipeline.records import Direction, Floats, Grain, Integers, Mask, Points, Series, Split, Unit
from pipeline.state.catalog import TrackEntry
from pipeline.state.spool import Chunk, coalesced
from pipeline.validation.configured_splits import moved_series
from pipeline.validation.decodings import renamed_decodings
from pipeline.validation.epoch_axis import Pace, logged_by_epoch, steps_as_epochs
from pipeline.validation.evaluation_sets import series_by_set
from pipeline.validation.knowledge import Knowledge
from pipeline.validation.lone_tests import scores_of_lone_test


class Fate(IntEnum):
    LIVE = 0
    SUPERSEDED = 1
    """Its attempt was abandoned."""
    DUPLICATE = 2
    REJECTED = 3
    REPEATED = 4
    """A duplicate that a later file of the same format holds to the digit."""
    OUTRANKED = 5
    """Another value counts in its place. It is shown as superseded, but is no sign of a restart."""


class Curve(NamedTuple):
    """What a series measures. A run's series that measure the same are merged."""

    split: Split
    dataset: str
    variant: str
    metric: str
    grain: Grain
    is_summary: bool

    @staticmethod
    def of(series: Series, dataset: str, metric: str) -> "Curve":
        return Curve(series.split, dataset, series.variant, metric, series.grain, series.is_summary)

    @property
    def is_aside(self) -> bool:
        """True for a variant or a summary, which is no curve of the training itself."""
        return bool(self.variant) or self.is_summary

    @property
    def is_training(self) -> bool:
        return self.split == "train" and not self.is_aside


class RunSeries(msgspec.Struct, eq=False):
    """One series of one track, named and scaled."""

    entry: TrackEntry
    index: int
    as_read: Series
    curve: Curve
    log_format: Format
    order: int
    """Of its track. Higher is later, among tracks of one format."""
    direction: Direction | None
    training_pace: Pace | None = None
    """Set if it was logged by epoch, beside training that was logged by step."""
    scale: Scale = msgspec.field(default_factory=Scale)
    chunks: list["RunChunk"] = []


class RunChunk(msgspec.Struct, eq=False):
    """A chunk of a series. Its points are loaded when needed, so a run need not fit in memory."""

    series: RunSeries
    size: int
    load: Callable[[], Points]
    fates: NDArray[np.uint8] | None = None
    """None while every point is live."""
    attempts: int | NDArray[np.int32] = 1
    seq: int | Integers = 0
    """The place of its live points in their curve: the first one's, or each one's."""
    reasons: dict[str, Mask] = {}
    """Why points stopped counting."""
    turns: NDArray[np.int32] | None = None
    """Each point's number among those at its position, where they all count."""
    twins: Integers | None = None
    """For each duplicate, the `seq` of the equal point that is shown; negated if that one is superseded."""

    def condemn(self, rows: Mask, fate: Fate, reason: str) -> None:
        """Gives these rows the fate, apart from those that have stopped counting already."""
        if rows.any() and (rows := rows & (is_live := self.having(Fate.LIVE))).any():
            self.change_fate(rows[is_live], Fate.LIVE, fate)
            self.reasons[reason] = rows | self.reasons.get(reason, False)

    def change_fate(self, rows: Mask, old: Fate, new: Fate) -> None:
        """`rows` has one entry for each point that has the old fate."""
        if rows.any():
            if self.fates is None:
                self.fates = np.zeros(self.size, np.uint8)
            self.fates[np.flatnonzero(self.fates == old)[rows]] = new

    def has(self, fate: Fate) -> bool:
        return self.count(fate) > 0

    def count(self, fate: Fate) -> int:
        if self.fates is None:
            return self.size if fate == Fate.LIVE else 0
        return int(np.count_nonzero(self.fates == fate))

    def having(self, fate: Fate) -> Mask:
        if self.fates is None:
            return np.full(self.size, fate == Fate.LIVE)
        rows: Mask = self.fates == fate
        return rows

    def superseded(self) -> Mask:
        """The points that `superseded_metrics` shows."""
        return self.having(Fate.SUPERSEDED) | self.having(Fate.OUTRANKED)

    def duplicates(self) -> Mask:
        """Without the repeats in a file that is gone, or each rewrite would be stored for ever."""
        return self.having(Fate.DUPLICATE) | (self.having(Fate.REPEATED) & self.series.entry.is_present)

    def live_seq(self) -> Integers:
        return self.seq + np.arange(self.count(Fate.LIVE)) if isinstance(self.seq, int) else self.seq

    def live(self) -> Points:
        points = self.load()
        return points if self.fates is None else points[self.having(Fate.LIVE)]

    def epochs(self, points: Points) -> Floats | None:
        return epoch_positions(points, self.series.entry.track)

    def values(self, points: Points) -> Floats:
        return points.value * self.series.scale.multiplier / self.series.scale.divisor


def grouped(all_series: Sequence[RunSeries], key: Callable[[RunSeries], object]) -> list[list[RunSeries]]:
    groups: dict[object, list[RunSeries]] = {}
    for series in all_series:
        groups.setdefault(key(series), []).append(series)
    return list(groups.values())


def by_curve(all_series: Sequence[RunSeries]) -> list[list[RunSeries]]:
    return grouped(all_series, lambda series: series.curve)


def by_format(all_series: Sequence[RunSeries]) -> list[list[RunSeries]]:
    return grouped(all_series, lambda series: series.log_format.name)


def series_of(run_id: str, tracks: Sequence[TrackEntry], knowledge: Knowledge) -> list[RunSeries]:
    formats, names, settings = knowledge.formats, knowledge.names, knowledge.config.settings_for(run_id)
    all_series, paces = [], logged_by_epoch(tracks, formats)
    moved = scores_of_lone_test(tracks, names) | moved_series(tracks, settings.splits, names)
    renamed = renamed_decodings(tracks)
    configured = [*knowledge.config.metrics, *filter(None, [settings.primary_metric])]
    by_set = series_by_set(tracks, names, set(map(names.metric_name, configured)))
    has_full_log = any(entry.last_valid_loss is not None and not entry.may_be_excerpt for entry in tracks)
    for order, entry in enumerate(tracks):
        assert entry.chunks is not None
        log_format = formats[entry.format]
        if entry.may_be_excerpt and has_full_log:
            # It is lined up by its values, as another format would be, and its name loses a tie in precision.
            log_format = dataclasses.replace(log_format, name=f"(excerpt) {log_format.name}")
        taken: set[Curve] = set()
        for index, chunks in sorted(entry.chunks.items()):
            as_read, chunks = renamed.get((entry, index), entry.track.series[index]), coalesced(chunks)
            in_set, as_read = by_set.get(as_read), moved.get(as_read, as_read)
            if in_set:
                as_read = replace(as_read, name=in_set.name, dataset=in_set.dataset)
            if pace := paces.get((entry, index)):
                as_read = replace(as_read, grain="epoch" if as_read.split == "train" else "step")
                chunks = [Chunk.of(steps_as_epochs(chunk.load(), pace)) for chunk in chunks]
            curve = _free_curve(as_read, names, settings, taken)
            is_unclear = bool(as_read.doubt) and not names.has_configured_direction(curve.metric)
            direction = None if as_read.is_summary or is_unclear else names.direction(curve.metric)
            series = RunSeries(entry, index, as_read, curve, log_format, order, direction, pace)
            series.chunks = [RunChunk(series, chunk.size, chunk.load) for chunk in chunks]
            all_series.append(series)
    _set_scales(all_series, {names.metric_name(name): unit for name, unit in settings.units.items()})
    return all_series


def _free_curve(series: Series, names: Vocabulary, settings: RunSettings, taken: set[Curve]) -> Curve:
    """Two series of one file are never merged, even if their names mean the same."""
    configured = settings.dataset if series.split == "valid" else None
    dataset = series.dataset or configured or ""
    curve = Curve.of(series, dataset, names.metric_name(series.name))
    metric, number = curve.metric, 1
    while curve in taken:
        curve = curve._replace(metric=snake_case(series.raw_name) if number == 1 else f"{metric}_{number}")
        number += 1
    taken.add(curve)
    return curve


def _set_scales(all_series: list[RunSeries], configured: Mapping[str, Unit]) -> None:
    """One program scores in one unit, so all its files and evaluation sets are weighed together."""

    def scorer(series: RunSeries) -> object:
        program = series.entry.track.framework or series.log_format.name
        return program, series.curve.metric, series.as_read.unit, series.curve.split == "train"

    for same in grouped([series for series in all_series if has_unit(series.curve.metric)], scorer):
        metric = same[0].curve.metric
        unit = configured.get(metric, same[0].as_read.unit)
        values = [] if unit else [chunk.load().value for series in same for chunk in series.chunks]
        scale = scale_of(metric, unit, np.concatenate(values or [np.empty(0)]))
        for series in same:
            series.scale = scale
