"""Places WeNet's bars and `TRAIN Batch` lines in the training, and joins them into curves."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import msgspec
import numpy as np

from pipeline.formats.wenet import bars
from pipeline.reading.lines import Line, Lines
from pipeline.reading.output import Output
from pipeline.records import Floats, Integers, Points, Series, Split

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
        firsts = rows.searchsorted(record - lines.records[0])
        under = np.arange(-1, len(record)).repeat(np.diff(firsts, prepend=0, append=len(rows)))
        opened_at = record[under]
        opened_at[0] = self.opening_record
        is_first = np.zeros(len(rows), bool)
        is_first[1:] = (np.diff(opened_at) != 0) | (np.diff(redraws[bars.EPOCH]) != 0)
        batch, is_new = bars.number_batches(redraws, is_first, self.batch)
        self.fields = [-1.0, *redraws[1:, -1].tolist()]
        self.opening_record, self.batch = int(opened_at[-1]), int(batch[-1])

        kept = np.flatnonzero(is_new if is_usable.all() else is_new & (is_usable[under] > 0))
        rows, under, batch = rows.take(kept), under.take(kept), batch.take(kept)
        epochs, shown = redraws[bars.EPOCH].take(kept), redraws[bars.SHOWN].take(kept).astype(np.uint8)
        per_step = accumulation.take(under)
        steps = step.take(under) + np.ceil(batch / per_step)
        times = time.take(under) + redraws[bars.ELAPSED].take(kept)
        is_of_another_epoch = epochs != epoch.take(under)
        steps[is_of_another_epoch] = times[is_of_another_epoch] = math.nan
        batches = np.where(has_no_step, batch, math.nan) if (has_no_step := np.isnan(steps)).any() else None
        records, numbers = rows + lines.records[0], lines.numbers.take(rows)
        found = {}
        for i, name in enumerate(bars.NAMES):
            points = Points(
                records, numbers, redraws[bars.LOSS + i].take(kept), steps, epochs, batches, times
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
        records, numbers = record.astype(np.int64), line.astype(np.int64)
        for name, value in zip(names, columns[4:], strict=True):
            parts[name].append(Points(records, numbers, value, *columns[:4]))
    for stretch in stretches:
        for name, points in stretch.items():
            if len(points):
                parts[name].append(points)
    merged: dict[tuple[int, ...], tuple[Points, Integers]] = {}
    for name, pieces in parts.items():
        if len(pieces) == 1:
            yield series_for("train", name), pieces[0]
            continue
        # Values that were logged together share their positions, which are merged once.
        if (sources := tuple(id(piece.record) for piece in pieces)) not in merged:
            merged[sources] = _merged(pieces)
        points, order = merged[sources]
        values = np.concatenate([piece.value for piece in pieces])
        yield series_for("train", name), replace(points, value=values.take(order))


def _merged(pieces: list[Points]) -> tuple[Points, Integers]:
    """The points in file order, and where each stood among the pieces."""
    points = Points.concat(pieces)
    order = points.record.argsort(kind="stable")
    if points.step is not None:
        tied = np.flatnonzero(np.diff(points.record.take(order)) == 0)
        order = np.delete(order, tied[points.step[order[tied]] == points.step[order[tied + 1]]])
    return points[order], order
