"""Places WeNet's bars and `TRAIN Batch` lines in the training, and joins them into curves."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgspec
import numpy as np

from pipeline.formats.wenet import bars
from pipeline.reading.lines import Line, Lines
from pipeline.reading.output import Output
from pipeline.records import Floats, Points, Series, Split

_FRACTIONS = {("train", "th_accuracy"), ("valid", "acc")}


@lru_cache(maxsize=256)
def series_for(split: Split, raw_name: str) -> Series:
    if (split, raw_name) in _FRACTIONS:
        return Series(split, raw_name, "accuracy", unit="fraction")
    return Series(split, raw_name, raw_name.removeprefix("cv_"))


def add_result(
    out: Output, line: Line, name: str, value: float, track: str = "", **position: float | None
) -> None:
    """Adds a validation result, unless it is the 0 that stands for no accuracy or no finite loss."""
    if value == 0 and name in ("loss", "cv_loss"):
        out.reject(line, f"{name} is 0, so no validation batch had a finite loss; check the model and data")
    elif value != 0 or name != "acc":
        out.add_value(series_for("valid", name), line, value, track=track, **position)


class Opening(msgspec.Struct, frozen=True):
    """What the log has said about the epoch under way."""

    record: int = 0
    epoch: int | None = None
    step: int | None = None
    time: float | None = None
    accumulation: int = 1
    has_usable_bars: bool = True

    def start_of(self, epoch: int | None, params: dict[str, str]) -> int | None:
        """The step from which the `TRAIN Batch` lines of that epoch count."""
        if self.step is None or epoch != self.epoch:
            return None
        # With `save_interval` there is only epoch 0, and its batches count on through a resume.
        is_cumulative = "save_interval" in params if params else epoch == 0
        return 0 if is_cumulative else self.step


class Batch(msgspec.Struct):
    """One `TRAIN Batch` line."""

    record: int
    line: int
    step: int | None
    epoch: int | None
    batch: int | None
    time: float | None
    values: dict[str, float]


class Bar(msgspec.Struct):
    """The latest redraw, which the next one is compared with."""

    fields: list[float] = msgspec.field(default_factory=lambda: [-1.0] * bars.N_FIELDS)
    opening_record: int = -1
    batch: int = 0

    def advance(self, redraws: Floats, openings: Sequence[Opening], lines: Lines) -> dict[str, Points]:
        """The points in these redraws. Each belongs to the last opening before it."""
        if not redraws.size:
            return {}
        # Unknown becomes NaN.
        record, epoch, step, time, accumulation, is_usable = np.array(
            [msgspec.structs.astuple(opening) for opening in openings], np.float64
        ).T
        redraws = np.concatenate((np.array(self.fields)[:, None], redraws), axis=1)
        rows = redraws[bars.ROW].astype(np.int64)
        under = np.searchsorted(record, rows + lines.records[0], "right") - 1
        opened_at = record[under]
        opened_at[0] = self.opening_record
        is_first = np.zeros(len(rows), bool)
        is_first[1:] = (np.diff(opened_at) != 0) | (np.diff(redraws[bars.EPOCH]) != 0)
        batch, is_new = bars.number_batches(redraws, is_first, self.batch)
        self.fields = [-1.0, *redraws[1:, -1].tolist()]
        self.opening_record, self.batch = int(opened_at[-1]), int(batch[-1])

        kept = np.flatnonzero(is_new & (is_usable[under] > 0))
        redraws, rows, under, batch = redraws.take(kept, axis=1), rows[kept], under[kept], batch[kept]
        unless_another_epoch = np.where(redraws[bars.EPOCH] == epoch[under], 0, math.nan)
        per_step = accumulation[under]
        steps = step[under] + np.ceil(batch / per_step) + unless_another_epoch
        times = time[under] + redraws[bars.ELAPSED] + unless_another_epoch
        batches = np.where(np.isnan(steps), batch, math.nan)
        records, numbers, shown = lines.records[rows], lines.numbers[rows], redraws[bars.SHOWN].astype(int)
        found = {}
        for i, name in enumerate(bars.NAMES):
            points = Points(
                records, numbers, redraws[bars.LOSS + i], steps, redraws[bars.EPOCH], batches, times
            )
            has_value = shown & (1 << i) > 0
            if name == "grad_norm":
                has_value &= (points.value != 0) | (per_step == 1)
            found[name] = points if has_value.all() else points[has_value]
        return found


def training_curves(
    from_bars: dict[str, Points], batches: Sequence[Batch], stretches: Sequence[dict[str, Points]] = ()
) -> Iterator[tuple[Series, Points]]:
    """Merges the points of bars and of lines. Where a record has both, the line's finer values count."""
    by_names: dict[tuple[str, ...], list[tuple[float | None, ...]]] = defaultdict(list)
    for b in batches:
        by_names[tuple(b.values)].append(
            (b.record, b.line, b.step, b.epoch, b.batch, b.time, *b.values.values())
        )
    parts = defaultdict(list, {name: [points] for name, points in from_bars.items() if len(points)})
    for names, rows in by_names.items():
        record, line, *columns = np.array(rows, np.float64).T.copy()
        for name, value in zip(names, columns[4:], strict=True):
            parts[name].append(Points(record.astype(np.int64), line.astype(np.int64), value, *columns[:4]))
    for stretch in stretches:
        for name, points in stretch.items():
            if len(points):
                parts[name].append(points)
    for name, pieces in parts.items():
        points = Points.concat(pieces)
        if len(pieces) > 1:
            order = points.record.argsort(kind="stable")
            if points.step is not None:
                is_replaced = (np.diff(points.record[order]) == 0) & (np.diff(points.step[order]) == 0)
                order = order[~np.append(is_replaced, False)]
            points = points[order]
        yield series_for("train", name), points
