"""One quantity through the lines that give it, and which way it moves."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from statistics import median
from typing import Literal

from pipeline.formats.text.counters import Counter
from pipeline.formats.text.field import Field
from pipeline.formats.text.kind import Kind

_FEWEST_IN_A_TREND = 3


@dataclass(eq=False)
class Curve:
    members: list[tuple[Kind, Field]]
    name: str
    label: str
    dataset: str = ""
    per: Literal["epoch", "run"] | None = None
    keep: Literal["all", "first", "last", "changed"] = "all"
    doubt: str = ""
    laps: set[int] = field(default_factory=set)
    fresh_starts: list[int] = field(default_factory=list)
    """The places at which training starts again."""

    @property
    def kind(self) -> Kind:
        return self.members[0][0]

    @property
    def value(self) -> Field:
        return self.members[0][1]

    @cached_property
    def points(self) -> Counter:
        return Counter(self.members)

    @property
    def has_counter(self) -> bool:
        return any("step" in kind.at or "batch" in kind.at for kind, _ in self.members)

    @property
    def n_decimals(self) -> int:
        return len(self.kind.shape.spelling(self.value.at).partition(".")[2])

    def trend(self) -> int:
        """1 if it clearly rises, -1 if it clearly falls, and otherwise 0. Each launch has its own level."""
        return self._vote(_trend)

    def drift(self) -> int:
        """Its trend, or else the side of its first value that it keeps to, however closely."""
        return self.trend() or self._vote(_side)

    def _vote(self, judge: Callable[[list[float]], int]) -> int:
        placed = zip(self.points.places, self.points.values, strict=True)
        finite = [(bisect_right(self.fresh_starts, p), value) for p, value in placed if math.isfinite(value)]
        launches = [[value for _, value in launch] for _, launch in groupby(finite, itemgetter(0))]
        judged = [values for values in launches if len(values) >= _FEWEST_IN_A_TREND]
        votes = sum(map(judge, judged or [[value for _, value in finite]]))
        return (votes > 0) - (votes < 0)


def _trend(values: list[float]) -> int:
    if len(values) < _FEWEST_IN_A_TREND:
        return 0
    n = max(len(values) // 5, 1)
    start, end = median(values[:n]), median(values[-n:])
    return (end > start + abs(start) / 20) - (end < start - abs(start) / 10)


def _side(values: list[float]) -> int:
    if len(values) <= _FEWEST_IN_A_TREND:
        return 0
    balance = sum((value > values[0]) - (value < values[0]) for value in values) / (len(values) - 1)
    return (balance > 0.7) - (balance < -0.7)
