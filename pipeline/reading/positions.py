"""Works out what a home-made log's step and epoch mean, from how they move."""

import math

import msgspec
import numpy as np
from msgspec.structs import replace

from pipeline.reading.output import Output, points_in
from pipeline.records import Floats, Points, Series, Track

_POINTS_TO_JUDGE_BY = 8
# Held rows have the columns of `Points`, then the row's number within its epoch.
_STEP, _EPOCH, _BATCH, _COUNT = 3, 4, 5, 7


class StepCounter(msgspec.Struct):
    """Turns a step that starts again with each epoch into a batch number, so that it shows no restart."""

    restarts_each_epoch: bool = False
    epoch: float = math.nan
    step: float = math.nan
    opening_step: float = math.nan
    """The first step of `epoch`."""

    def placed(self, rows: Points) -> Points:
        if rows.step is None:
            return rows
        first = 0 if self.restarts_each_epoch else self._first_restart(rows.step, rows.epoch)
        if first is None:
            return rows
        self.restarts_each_epoch = True
        is_batch = np.arange(len(rows)) >= first
        batch = np.where(is_batch, rows.step, np.nan if rows.batch is None else rows.batch)
        step = np.where(is_batch, np.nan, rows.step)
        return Points(rows.record, rows.line, rows.value, step, rows.epoch, batch, rows.time)

    def _first_restart(self, steps: Floats, epochs: Floats | None) -> int | None:
        if epochs is None:
            return None
        known = np.flatnonzero(np.isfinite(steps) & (np.floor(epochs) == epochs))
        if not len(known):
            return None
        steps, epochs = np.append(self.step, steps[known]), np.append(self.epoch, epochs[known])
        starts = np.flatnonzero(epochs[1:] != epochs[:-1]) + 1
        openings = np.append(self.opening_step, steps[starts])
        has_stood_still = (steps[starts] == openings[:-1]) & (steps[starts] > 0)
        is_restart = (epochs[starts] > epochs[starts - 1]) & (
            (steps[starts] < steps[starts - 1]) | has_stood_still
        )
        self.step, self.epoch, self.opening_step = float(steps[-1]), float(epochs[-1]), float(openings[-1])
        return int(known[starts[is_restart][0] - 1]) if is_restart.any() else None


class Pacing(msgspec.Struct):
    """Tells series with one point an epoch from those with several, where there is no step.

    One point is the epoch's summary. Several each get a batch, or they would count as repeats.
    A series' first few points are held back until it is clear which it is.
    """

    epoch: float = math.nan
    n_rows: int = 0
    """So far in `epoch`."""
    is_frequent: dict[str, bool] = {}
    with_own_batches: list[str] = []
    held: dict[str, tuple[Series, list[list[float]]]] = {}

    def count_rows(self, rows: Points, track: Track) -> Floats:
        """Each row's number within its epoch."""
        counts = np.full(len(rows), np.nan)
        if rows.epoch is None or not len(known := np.flatnonzero(np.isfinite(rows.epoch))):
            return counts
        epochs = rows.epoch[known]
        track.has_fractional_epochs |= bool((np.floor(epochs) < epochs).any())
        at = np.arange(len(epochs))
        starts = np.where(epochs != np.append(self.epoch, epochs[:-1]), at, -self.n_rows)
        counts[known] = at - np.maximum.accumulate(starts) + 1
        self.epoch, self.n_rows = float(epochs[-1]), int(counts[known[-1]])
        return counts

    def add(self, out: Output, series: Series, points: Points, rows_in_epoch: Floats, track: str) -> None:
        table = [np.full(len(points), np.nan) if column is None else column for column in points.columns()]
        # An evaluation that comes once an epoch closes it, whichever batch shares its row, unless the first.
        may_close_epoch = np.isnan(table[_BATCH]) | ((table[_BATCH] > 1) & (series.split != "train"))
        is_judged = np.isnan(table[_STEP]) & may_close_epoch & ~np.isnan(rows_in_epoch)
        key = "\n".join((series.split, series.dataset, series.raw_name))
        if series.grain == "epoch" or (key not in self.held and not is_judged.any()):
            out.add(series, points, track)
            return
        rows = np.column_stack([*table, np.where(is_judged, rows_in_epoch, np.nan)]).astype(np.float64)
        if key in self.held:
            rows = np.vstack([self.held.pop(key)[1], rows])
        judged = np.flatnonzero(~np.isnan(rows[:, _COUNT]))
        if key in self.is_frequent or len(judged) >= _POINTS_TO_JUDGE_BY:
            self._release(out, key, series, rows, track)
            return
        out.add(series, points_in(rows[: judged[0], :_COUNT]), track)
        self.held[key] = series, rows[judged[0] :].tolist()

    def close(self, out: Output, track: str) -> None:
        for key, (series, rows) in self.held.items():
            self._release(out, key, series, np.array(rows), track)
        self.held = {}

    def _release(self, out: Output, key: str, series: Series, rows: Floats, track: str) -> None:
        epochs, batches, counts = rows[:, _EPOCH], rows[:, _BATCH], rows[:, _COUNT]
        is_judged = ~np.isnan(counts)
        if key not in self.is_frequent:
            first = epochs[is_judged][:_POINTS_TO_JUDGE_BY]
            n_repeats = int((np.diff(first) == 0).sum())
            self.is_frequent[key] = 3 * n_repeats >= len(first) or bool((np.floor(first) < first).any())
            if not np.isnan(batches[is_judged][:_POINTS_TO_JUDGE_BY]).all():
                self.with_own_batches.append(key)
        if not self.is_frequent[key]:
            batches[is_judged] = np.nan
            if series.split == "train" and series.grain == "step":
                out.add(replace(series, grain="epoch"), points_in(rows[is_judged, :_COUNT]), track)
                rows = rows[~is_judged]
        elif key not in self.with_own_batches:
            is_counted = is_judged & np.isnan(batches) & (np.floor(epochs) == epochs)
            batches[is_counted] = counts[is_counted]
        out.add(series, points_in(rows[:, :_COUNT]), track)
