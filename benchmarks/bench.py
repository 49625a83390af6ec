"""What a benchmark is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import Reading
from benchmarks.corpora import Corpora
from benchmarks.measure import BenchmarkFailed, Cost, typical


@dataclass(frozen=True)
class Row:
    work: str
    rival: str
    cost: Cost
    rival_cost: Cost
    result: str
    target: str
    n_points: int
    n_bytes: int
    read_seconds: float


@dataclass(frozen=True)
class Bench:
    corpora: Corpora
    scratch: Path
    n_repeats: int

    @property
    def warehouse(self) -> Path:
        return self.scratch / "experiments.duckdb"

    @property
    def other_warehouse(self) -> Path:
        return self.scratch / "other.duckdb"

    def in_turn(self, *steps: Callable[[], Reading]) -> list[Reading]:
        """Taking turns spreads the machine's moods evenly over the contenders."""
        rounds = [[step() for step in steps] for _ in range(self.n_repeats)]
        results = []
        for readings in zip(*rounds, strict=True):
            expect_equal(readings)
            results.append(Reading(typical([reading.cost for reading in readings]), readings[0].n_points))
        return results


def expect_equal(readings: Sequence[Reading]) -> None:
    counts = [reading.n_points for reading in readings]
    if len(set(counts)) > 1 or not counts[0]:
        raise BenchmarkFailed(f"The contenders must read the same number of points, and read {counts}.")
