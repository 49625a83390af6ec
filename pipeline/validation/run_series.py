"""A run's points while their fate is being decided."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pipeline.config import RunSettings
from pipeline.metrics.names import Vocabulary, snake_case
from pipeline.metrics.positions import epoch_positions
from pipeline.metrics.units import Scale, has_unit, scale_of
from pipeline.reading.format import Format
from pipeline.records import Direction, Floats, Grain, Mask, Points, Series, Split, Unit
from pipeline.state.catalog import TrackEntry
from pipeline.state.spool import Chunk, coalesced
from pipeline.validation.epoch_axis import Axes, Pace


class Fate(IntEnum):
    LIVE = 0
    SUPERSEDED = 1
    DUPLICATE = 2
    REJECTED = 3
    REPEATED = 4
    """A duplicate that a later file of the same format holds to the digit."""


class Curve(NamedTuple):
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
        """Not one of the training's own curves."""
        return bool(self.variant) or self.is_summary

    @property
    def is_training(self) -> bool:
        return self.split == "train" and not self.is_aside


@dataclass(slots=True, eq=False)
class Strand:
    """One series of one track, named and scaled."""

    entry: TrackEntry
    index: int
    series: Series
    curve: Curve
    log_format: Format
    order: int
    """Of its track. Higher is later, among tracks of one format."""
    direction: Direction | None
    scale: Scale = field(default_factory=Scale)
    pieces: list["Piece"] = field(default_factory=list)
    training_pace: Pace | None = None
    """Set if it was logged by epoch, beside training that was logged by step."""


@dataclass(slots=True, eq=False)
class Piece:
    """A chunk of a strand. Its points are loaded when needed, so a run need not fit in memory."""

    strand: Strand
    chunk: Chunk
    fates: NDArray[np.uint8] | None = None
    """None while every point is live."""
    attempts: NDArray[np.int32] | None = None

    def condemn(self, rows: Mask, fate: Fate) -> None:
        """The first fate that a point is given stands."""
        if rows.any():
            self.change_fate(rows[self.having(Fate.LIVE)], Fate.LIVE, fate)

    def condemn_all(self, fate: Fate) -> None:
        self.condemn(np.ones(self.chunk.size, bool), fate)

    def change_fate(self, rows: Mask, old: Fate, new: Fate) -> None:
        """`rows` runs over the points that have the old fate."""
        if rows.any():
            if self.fates is None:
                self.fates = np.zeros(self.chunk.size, np.uint8)
            self.fates[np.flatnonzero(self.fates == old)[rows]] = new

    def has(self, fate: Fate) -> bool:
        return self.count(fate) > 0

    def count(self, fate: Fate) -> int:
        if self.fates is None:
            return self.chunk.size if fate == Fate.LIVE else 0
        return int(np.count_nonzero(self.fates == fate))

    def having(self, fate: Fate) -> Mask:
        if self.fates is None:
            return np.full(self.chunk.size, fate == Fate.LIVE)
        rows: Mask = self.fates == fate
        return rows

    def live(self) -> Points:
        points = self.chunk.load()
        return points if self.fates is None else points[self.having(Fate.LIVE)]

    def epochs(self, points: Points) -> Floats | None:
        return epoch_positions(points, self.strand.entry.track)

    def values(self, points: Points) -> Floats:
        return points.value * self.strand.scale.multiplier / self.strand.scale.divisor


def _grouped(strands: Sequence[Strand], key: Callable[[Strand], object]) -> list[list[Strand]]:
    groups: dict[object, list[Strand]] = {}
    for strand in strands:
        groups.setdefault(key(strand), []).append(strand)
    return list(groups.values())


def by_curve(strands: Sequence[Strand]) -> list[list[Strand]]:
    return _grouped(strands, lambda strand: strand.curve)


def by_format(strands: Sequence[Strand]) -> list[list[Strand]]:
    return _grouped(strands, lambda strand: strand.log_format.name)


def strands_of(
    group: Sequence[TrackEntry], formats: Mapping[str, Format], names: Vocabulary, settings: RunSettings
) -> list[Strand]:
    strands, axes = [], Axes(group, formats)
    for order, entry in enumerate(group):
        assert entry.chunks is not None
        taken: set[Curve] = set()
        for index, chunks in sorted(entry.chunks.items()):
            series, chunks = entry.track.series[index], coalesced(chunks)
            if is_by_epoch := axes.is_by_epoch(entry, series):
                series = replace(series, grain="epoch" if series.split == "train" else "step")
                chunks = [axes.moved(chunk) for chunk in chunks]
            curve = _free_curve(series, names, settings, taken)
            direction = None if series.is_summary else names.direction(curve.metric)
            strand = Strand(entry, index, series, curve, formats[entry.format], order, direction)
            strand.pieces = [Piece(strand, chunk) for chunk in chunks]
            strand.training_pace = axes.pace if is_by_epoch else None
            strands.append(strand)
    _set_scales(strands, {names.metric_name(name): unit for name, unit in settings.units.items()})
    return strands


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


def _set_scales(strands: list[Strand], configured: Mapping[str, Unit]) -> None:
    """One program scores in one unit, so all its files and evaluation sets are weighed together."""

    def scorer(strand: Strand) -> object:
        program = strand.entry.track.framework or strand.log_format.name
        return program, strand.curve.metric, strand.series.unit, strand.curve.split == "train"

    for same in _grouped([strand for strand in strands if has_unit(strand.curve.metric)], scorer):
        metric = same[0].curve.metric
        unit = configured.get(metric, same[0].series.unit)
        values = [] if unit else [piece.chunk.load().value for strand in same for piece in strand.pieces]
        scale = scale_of(metric, unit, np.concatenate(values or [np.empty(0)]))
        for strand in same:
            strand.scale = scale
