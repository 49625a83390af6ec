"""Finds each duplicate's twin: the equal point that is shown in its place. One with no twin is outranked."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.metrics.positions import agree
from pipeline.records import Floats, Integers, Mask, or_nan
from pipeline.validation.duplicates.across_formats import LINED_UP
from pipeline.validation.run_series import Fate, RunChunk, RunSeries

_NO_POSITION = -1.0
# Sorts where no logged value does.
_NAN_STAND_IN = np.finfo(np.float64).max


class _Rows(NamedTuple):
    """Some of a curve's points."""

    steps: Floats
    epochs: Floats
    values: Floats
    ids: Integers
    """The `seq` of a point that counts. Of any other, minus its number among all of the curve's points."""

    def where(self, rows: Mask | Integers) -> "_Rows":
        return _Rows(self.steps[rows], self.epochs[rows], self.values[rows], self.ids[rows])

    @staticmethod
    def concat(parts: Sequence["_Rows"]) -> "_Rows":
        return _Rows(*map(np.concatenate, zip(*parts, strict=True)))


Place = Callable[[_Rows], Floats]


class _Curve:
    """A curve's chunks, end to end."""

    def __init__(self, all_series: Sequence[RunSeries]) -> None:
        self.chunks = [chunk for series in all_series for chunk in series.chunks]
        self._starts = np.cumsum([0, *(chunk.size for chunk in self.chunks)])

    def rows(self, choose: Callable[[RunChunk], Mask]) -> Iterator[_Rows]:
        for chunk, start in zip(self.chunks, self._starts, strict=False):
            if (is_chosen := choose(chunk)).any():
                points, ids = chunk.load(), -start - np.arange(1, chunk.size + 1)
                ids[chunk.having(Fate.LIVE)] = chunk.live_seq()
                steps, epochs = or_nan(points.step, chunk.size), or_nan(chunk.epochs(points), chunk.size)
                yield _Rows(steps, epochs, chunk.values(points), ids).where(is_chosen)

    def of_chunks(self, fact: Callable[[RunChunk], int], ids: Integers) -> Integers:
        """For each of these points that do not count, a fact about its chunk."""
        facts = np.array([fact(chunk) for chunk in self.chunks], np.int64)
        return facts[self._starts.searchsorted(-ids) - 1]


def find_twins(all_series: Sequence[RunSeries]) -> None:
    """Takes the merged series of one curve, in the order in which they are stored."""
    if all(chunk.fates is None for series in all_series for chunk in series.chunks):
        return
    curve = _Curve(all_series)
    if not (parts := list(curve.rows(RunChunk.duplicates))):
        return
    lost = _Rows.concat(parts)
    del parts
    twins = np.zeros(len(lost.ids), np.int64)
    for place in (_step, _epoch):
        rows = np.flatnonzero(twins == 0)
        twins[rows] = _twins_at(place, lost.where(rows), curve)
    lined_up = {chunk.series.log_format.name for chunk in curve.chunks if LINED_UP in chunk.reasons}
    rows = np.flatnonzero(twins == 0)
    is_lined_up = curve.of_chunks(lambda chunk: _is_placed_by_value(chunk, lined_up), lost.ids[rows]) > 0
    twins[rows[is_lined_up]] = _twins_at(_anywhere, lost.where(rows[is_lined_up]), curve)
    if len(rows := np.flatnonzero(twins == 0)):
        twins[rows] = _twins_among(lost.where(rows), curve)
    _record(twins, curve)


def _step(rows: _Rows) -> Floats:
    return rows.steps


def _epoch(rows: _Rows) -> Floats:
    return np.nan_to_num(rows.epochs, nan=_NO_POSITION)


def _anywhere(rows: _Rows) -> Floats:
    return np.zeros(len(rows.ids))


def _is_placed_by_value(chunk: RunChunk, lined_up: set[str]) -> bool:
    """A format that was lined up by its values, and the copies of its files, share no positions with it."""
    return LINED_UP in chunk.reasons or (
        chunk.series.log_format.name in lined_up and chunk.has(Fate.REPEATED)
    )


def _sort_keys(places: Floats, values: Floats) -> NDArray[np.complex128]:
    """numpy sorts and searches complex numbers by their first part, then by their second."""
    keys = np.empty(len(values), np.complex128)
    keys.real, keys.imag = places, np.where(np.isnan(values), _NAN_STAND_IN, values)
    return keys


def _twins_at(place: Place, lost: _Rows, curve: _Curve) -> Integers:
    """The id of an equal point at the same place that counts or is superseded; 0 if there is none."""
    twins, places = np.zeros(len(lost.ids), np.int64), place(lost)
    if np.isnan(places).all():
        return twins
    wanted = np.sort(places)
    parts = [
        rows.where(wanted[np.minimum(wanted.searchsorted(place(rows)), len(wanted) - 1)] == place(rows))
        for rows in curve.rows(lambda chunk: chunk.having(Fate.LIVE) | chunk.having(Fate.SUPERSEDED))
    ]
    if not any(len(part.ids) for part in parts):
        return twins
    shown = _Rows.concat(parts)
    keys = _sort_keys(place(shown), shown.values)
    order = np.argsort(keys, kind="stable")
    above = keys[order].searchsorted(_sort_keys(places, lost.values))
    for neighbours in (np.minimum(above, len(order) - 1), np.maximum(above - 1, 0)):
        near = shown.where(order[neighbours])
        is_open = (twins == 0) & (place(near) == places)
        if place is _epoch:
            is_open &= np.isnan(near.steps + lost.steps)
        rows = np.flatnonzero(is_open)
        rows = rows[agree(lost.values[rows], near.values[rows])]
        twins[rows] = near.ids[rows]
    return twins


def _twins_among(lost: _Rows, curve: _Curve) -> Integers:
    """Where several files hold one outranked value, the most precise shows it and is the others' twin."""
    places = np.where(np.isnan(lost.steps), _epoch(lost), lost.steps)
    order = np.argsort(_sort_keys(places, lost.values), kind="stable")
    lost, places = lost.where(order), places[order]
    is_first = np.append(True, places[1:] != places[:-1])
    is_first[~is_first] = ~agree(lost.values[~is_first], lost.values[np.flatnonzero(~is_first) - 1])
    groups = np.cumsum(is_first) - 1
    files = curve.of_chunks(lambda chunk: chunk.series.order, lost.ids)
    precisions = curve.of_chunks(lambda chunk: chunk.series.log_format.precision, lost.ids)
    best = np.lexsort((-files, -precisions, groups))[is_first][groups]
    rows = np.flatnonzero(files[best] != files)
    rows = rows[agree(lost.values[rows], lost.values[best[rows]])]
    twins = np.zeros(len(order), np.int64)
    twins[order[rows]] = lost.ids[best[rows]]
    return twins


def _record(twins: Integers, curve: _Curve) -> None:
    """`twins` has an id or 0 for each of the curve's duplicates."""
    for chunk in curve.chunks:
        rows = np.flatnonzero(chunk.duplicates())
        if chunk.fates is not None and len(rows):
            own, twins = np.split(twins, [len(rows)])
            chunk.fates[rows[own == 0]] = Fate.OUTRANKED
            chunk.twins = own[own != 0]
    superseded = np.flatnonzero(np.concatenate([chunk.superseded() for chunk in curve.chunks])) + 1
    for own in (chunk.twins for chunk in curve.chunks if chunk.twins is not None):
        own[own < 0] = -superseded.searchsorted(-own[own < 0]) - 1
