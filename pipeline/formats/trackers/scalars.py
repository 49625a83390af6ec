"""A tracker's scalars by name, and look-ups of what was logged before, after or with a point."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pipeline.records import Floats, Integers, Points

_END = np.iinfo(np.int64).max


class Neighbours(NamedTuple):
    """For each of some points, the nearest point of another name. NaN where there is none."""

    record: Floats
    step: Floats
    value: Floats


def steps_of(points: Points) -> Floats:
    return np.full(len(points), np.nan) if points.step is None else points.step


def _columns(points: Points) -> tuple[Integers, Floats, Floats]:
    return points.record, steps_of(points), points.value


def last_of(points: Points) -> tuple[float, float, float]:
    """What `Scalars.earlier` keeps of a name."""
    record, step, value = (float(column[-1]) for column in _columns(points))
    return record, step, value


@dataclass(frozen=True)
class Scalars:
    by_name: dict[str, Points]
    """Each with the tracker's own step, whatever that counts."""
    folder: str = ""
    """What the file's place adds to the names, such as `validation`."""
    earlier: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """The last record, step and value of each name before these."""
    horizon: Callable[[Integers], Integers] = lambda records: np.full(len(records), _END)
    """The last record that can be seen from each record. A stream cannot wait for the file's end."""

    def before(self, name: str, points: Points) -> Neighbours:
        marks = self.by_name.get(name, points[:0])
        rows = marks.record.searchsorted(points.record)
        columns = zip(self.earlier.get(name, (np.nan,) * 3), _columns(marks), strict=True)
        return Neighbours(*(np.append(first, column)[rows] for first, column in columns))

    def after(self, name: str, points: Points, *, or_beside: bool = False) -> Neighbours:
        """`or_beside` also counts a point in the same record."""
        marks = self.by_name.get(name, points[:0])
        rows = marks.record.searchsorted(points.record, side="left" if or_beside else "right")
        rows[np.append(marks.record, _END)[rows] > self.horizon(points.record)] = len(marks)
        return Neighbours(*(np.append(column, np.nan)[rows] for column in _columns(marks)))

    def at_same_step(self, name: str, points: Points) -> Floats:
        """The value that `name` has at each point's step, whether logged just after it or before."""
        step = steps_of(points)
        later = self.after(name, points, or_beside=True)
        if (is_later := later.step == step).all():
            return later.value
        sooner = self.before(name, points)
        return np.where(is_later, later.value, np.where(sooner.step == step, sooner.value, np.nan))

    def names_by(self, record: int) -> set[str]:
        """Every name that is known on reaching `record`, with the look ahead from there."""
        (last,) = self.horizon(np.array([record]))
        return {*self.earlier, *(name for name, points in self.by_name.items() if points.record[0] <= last)}

    def stands_alone(self, name: str, points: Points, is_training: Callable[[str], bool]) -> bool:
        """Whether a score is at one step in a file with no training, and so was taken after training."""
        step, whole = steps_of(points)[0], self.by_name[name]
        if name in self.earlier or not step > 0:
            return False
        in_sight = steps_of(whole)[whole.record <= self.horizon(points.record[:1])]
        return bool((in_sight == step).all()) and not any(map(is_training, self.names_by(points.record[0])))
