"""A tracker's scalars by name, and look-ups of what was logged before, after or with a point."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.reading.columns import names_for
from pipeline.records import Floats, Integers, Mask, Points, Track, or_nan

_END = np.iinfo(np.int64).max
_NO_POINTS = Points(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
_NEVER = (np.nan,) * 3

NameTest = Callable[[str], object]
"""Picks names. Its answers are kept under it, so pass the same function each time and not a new lambda."""


class Neighbours(NamedTuple):
    """For each of some points, the nearest point of another name. NaN where there is none."""

    record: Floats
    step: Floats
    value: Floats


def steps_of(points: Points) -> Floats:
    return or_nan(points.step, len(points))


def _neighbours(marks: Points, rows: Integers, is_found: Mask, otherwise: tuple[float, ...]) -> Neighbours:
    found = Neighbours(*(np.full(len(rows), cell, np.float64) for cell in otherwise))
    for column, own in zip(found, (marks.record, marks.step, marks.value), strict=True):
        column[is_found] = np.nan if own is None else own[rows[is_found]]
    return found


def last_of(points: Points) -> tuple[float, float, float]:
    """What `Scalars.earlier` keeps of a name."""
    return float(points.record[-1]), float(steps_of(points)[-1]), float(points.value[-1])


@dataclass(frozen=True)
class Scalars:
    by_name: Mapping[str, Points]
    """Each with the tracker's own step, whatever that counts."""
    folder: str = ""
    """What the file's place adds to the names, such as `validation`."""
    earlier: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """The last record, step and value of each name before these."""
    horizon: Callable[[Integers], Integers] = lambda records: np.full(len(records), _END)
    """The last record that can be seen from each record. A stream cannot wait for the file's end."""
    tracker: str = ""
    """`tensorboard`, `mlflow` or `wandb`."""
    path: str = ""
    track: Track = field(default_factory=lambda: Track(""))
    """What else the tracker has recorded so far, such as the parameters and the outcome."""
    _picked: dict[NameTest, list[str]] = field(default_factory=dict, init=False)
    _merged: dict[NameTest, tuple[Points, tuple[float, ...]]] = field(default_factory=dict, init=False)

    @cached_property
    def epoch_names(self) -> list[str]:
        """The most trustworthy first."""
        return names_for("epoch", sorted({*self.by_name, *self.earlier}))

    def names(self, test: NameTest) -> list[str]:
        if test not in self._picked:
            self._picked[test] = sorted(filter(test, {*self.by_name, *self.earlier}))
        return self._picked[test]

    def _marks(self, name: str | NameTest) -> tuple[Points, tuple[float, ...]]:
        """The points of a name, or of all names that pass a test, and the last one before them."""
        if isinstance(name, str):
            return self.by_name.get(name, _NO_POINTS), self.earlier.get(name, _NEVER)
        if name not in self._merged:
            names = self.names(name)
            points = Points.concat([_NO_POINTS, *(self.by_name.get(one, _NO_POINTS) for one in names)])
            last = max((self.earlier[one] for one in names if one in self.earlier), default=_NEVER)
            self._merged[name] = points[points.record.argsort(kind="stable")], last
        return self._merged[name]

    def before(self, name: str | NameTest, points: Points, *, or_beside: bool = False) -> Neighbours:
        """`or_beside` also counts a point in the same record."""
        marks, last = self._marks(name)
        rows = marks.record.searchsorted(points.record, side="right" if or_beside else "left") - 1
        return _neighbours(marks, rows, rows >= 0, last)

    def after(self, name: str | NameTest, points: Points, *, or_beside: bool = False) -> Neighbours:
        marks, _ = self._marks(name)
        rows = marks.record.searchsorted(points.record, side="left" if or_beside else "right")
        is_found = rows < len(marks)
        is_found[is_found] = marks.record[rows[is_found]] <= self.horizon(points.record[is_found])
        return _neighbours(marks, rows, is_found, _NEVER)

    def at_same_step(self, name: str | NameTest, points: Points) -> Floats:
        """The value that `name` has at each point's step, whether logged just after it or before."""
        step = steps_of(points)
        later = self.after(name, points, or_beside=True)
        if (is_later := later.step == step).all():
            return later.value
        sooner = self.before(name, points)
        return np.where(is_later, later.value, np.where(sooner.step == step, sooner.value, np.nan))

    def names_by(self, record: int, among: Iterable[str] | None = None) -> set[str]:
        """The names that are known on reaching `record`, with the look ahead from there.

        When asking for each tag, give the few that matter: a file may have thousands.
        """
        (last,) = self.horizon(np.array([record]))
        names = {*self.earlier, *self.by_name} if among is None else set(among)
        reached = {name for name in names if name in self.by_name and self.by_name[name].record[0] <= last}
        return reached | {name for name in names if name in self.earlier}

    def stands_alone(self, name: str, points: Points, is_training: NameTest) -> bool:
        """Whether a score is at one step in a file with no training, and so was taken after training."""
        step, whole, first = steps_of(points)[0], self.by_name[name], points[:1]
        if name in self.earlier or not step > 0:
            return False
        in_sight = steps_of(whole)[whole.record <= self.horizon(first.record)]
        trained = (
            self.before(is_training, first, or_beside=True).record,
            self.after(is_training, first).record,
        )
        return bool((in_sight == step).all() and np.isnan(trained).all())

    def n_repeats(self, name: str, points: Points, since: Floats) -> Integers:
        """How many points of `name` lie between the record `since` (NaN for the start) and each point."""
        marks, (last, *_) = self._marks(name)
        since = np.nan_to_num(since, nan=-1)
        n_between = marks.record.searchsorted(points.record) - marks.record.searchsorted(since, side="right")
        counts: Integers = np.maximum(n_between, 0) + (last > since)
        return counts
