"""Gives a matched line the position that other lines name, and keeps one of its values for each."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec
import numpy as np

from pipeline.config import LINE_GROUPS, LinePattern, PatternFormat
from pipeline.reading.lines import Lines
from pipeline.reading.matching import Matched
from pipeline.reading.output import points_in
from pipeline.records import Floats, Integers, Mask, Points

_GROUPS = {"step": "step", "epoch": "epoch", "batch": "batch_in_epoch"}
# A line waits this many records for the epoch to be named, and is then given the last one plus one.
_LONGEST_WAIT = 20_000
# Waiting rows have the columns of `Points`, and then these.
_RECORD, _EPOCH, _LAP, _BAR_LENGTH, _AWAITS_EPOCH = 0, 4, 7, 8, 9


class Marks:
    """Where each counter changed in a block. A lap lasts from one such change, or heading, to the next."""

    def __init__(self, changes: dict[str, tuple[Integers, Floats]], lap_starts: list[Integers]) -> None:
        self.changes, self._lap_starts = changes, lap_starts

    @cached_property
    def _laps(self) -> Integers:
        return np.sort(np.concatenate(self._lap_starts))

    def laps(self, records: Integers) -> Integers:
        return self._laps[self._laps.searchsorted(records, "right") - 1]

    def placed(self, rule: LinePattern, matched: Matched, lines: Lines) -> Points:
        """The lines' positions, as points with no value yet."""
        records = lines.records[matched.rows]
        at = {name: matched.columns.get(group) for name, group in _GROUPS.items()}
        takes: Sequence[str] | None = rule.takes
        if takes is None:
            takes = ("step", "epoch") if rule.split == "valid" and at["step"] is at["epoch"] is None else ()
        for taken in takes:
            if at[name := taken.removeprefix("next ")] is None:
                changed_at, values = self.changes[name]
                at[name] = values[changed_at.searchsorted(records, "right") - 1] + (name != taken)
        return Points(records, lines.numbers[matched.rows], np.zeros(len(records)), **at)


class Carried(msgspec.Struct):
    last: dict[str, float] = {}
    lap: int = 0

    def advance(self, pattern: PatternFormat, found: list[Matched], lines: Lines) -> Marks:
        leading = [m for m in found if pattern.is_exclusive or pattern.lines[m.place].split == "train"]
        changes, lap_starts = {}, [np.array([self.lap])]
        for name, group in _GROUPS.items():
            naming = [matched for matched in leading if group in matched.columns]
            records = np.concatenate([[0], *(lines.records[matched.rows] for matched in naming)])
            values = np.concatenate([[self.last.get(name, math.nan)], *(m.columns[group] for m in naming)])
            if len(naming) > 1:
                order = records.argsort(kind="stable")
                records, values = records[order], values[order]
            is_new = np.append(True, values[1:] != values[:-1])
            changes[name], self.last[name] = (records[is_new], values[is_new]), float(values[-1])
            lap_starts.append(changes[name][0][1:])
            lap_starts += (lines.records[m.rows] for m in naming if m.columns.keys() <= LINE_GROUPS)
        self.lap = max(int(starts[-1]) for starts in lap_starts if len(starts))
        return Marks(changes, lap_starts)


class Waiting(msgspec.Struct):
    """The last points of one series, where later lines may yet replace them or name their epoch."""

    keep: str
    rows: list[list[float]] = []
    split: str = ""
    shown: float | None = None
    """What `_digest` gave for the last line."""

    def is_needed(self, rules: Iterable[LinePattern]) -> bool:
        return self.keep != "all" or bool(self.rows) or any("next epoch" in (r.takes or ()) for r in rules)

    def sift(self, pieces: list[tuple[Points, Matched, LinePattern]], marks: Marks, record: int) -> Points:
        """Takes a block's points, up to `record`, and gives back those that are now settled."""
        tables = [np.array(self.rows).reshape(-1, _AWAITS_EPOCH + 1)]
        for points, matched, rule in pieces:
            awaits = "next epoch" in (rule.takes or ()) and "epoch" not in matched.columns
            awaits &= points.epoch is not None
            more = marks.laps(points.record), matched.columns.get("bar_length", 0), awaits
            columns = (np.nan if column is None else column for column in (*points.columns(), *more))
            tables.append(np.column_stack(np.broadcast_arrays(*columns)))
        rows = np.vstack(tables)
        rows = rows[rows[:, _RECORD].argsort(kind="stable")]
        if self.keep == "changed" and pieces:
            records = np.concatenate([points.record for points, _, _ in pieces])
            shown = np.concatenate([self._digest(*piece) for piece in pieces])[records.argsort(kind="stable")]
            is_new = np.diff(shown, prepend=math.nan if self.shown is None else self.shown) != 0
            rows, self.shown = rows[np.append(np.ones(len(self.rows), bool), is_new)], float(shown[-1])
        rows = self._kept(rows)

        named_at, epochs = marks.changes["epoch"]
        following = named_at.searchsorted(rows[:, _RECORD])
        wait = np.append(named_at, record)[following] - rows[:, _RECORD]
        awaits_epoch = (rows[:, _AWAITS_EPOCH] > 0) & (wait <= _LONGEST_WAIT)
        is_named = awaits_epoch & (following < len(named_at))
        rows[is_named, _EPOCH] = epochs[following[is_named]]
        rows[:, _AWAITS_EPOCH] = awaits_epoch & ~is_named
        n_waiting = max(int(rows[:, _AWAITS_EPOCH].sum()), self.keep != "all")
        n_settled = max(len(rows) - n_waiting, 0)
        self.rows = rows[n_settled:].tolist()
        return points_in(rows[:n_settled, :_LAP])

    def release(self) -> Points:
        rows, self.rows = np.array(self.rows).reshape(-1, _AWAITS_EPOCH + 1), []
        return points_in(rows[:, :_LAP])

    def _digest(self, points: Points, matched: Matched, rule: LinePattern) -> Floats:
        """A number for each line that changes when any of its values of this split does."""
        groups = sorted(v.group for v in rule.values if v.keep == "changed" and v.split == self.split)
        columns = [points.value, *(matched.columns[group] for group in groups if group in matched.columns)]
        # Unequal weights, so that one value's rise does not cancel another's fall.
        weighted = [
            np.nan_to_num(c, nan=-1, posinf=-2, neginf=-3) * math.log(n) for n, c in enumerate(columns, 2)
        ]
        return np.asarray(sum(weighted))

    def _kept(self, rows: Floats) -> Floats:
        if self.keep == "all":
            return rows
        opens_lap: Mask = np.diff(rows[:, _LAP], prepend=-1) != 0
        if self.keep == "first":
            return rows[opens_lap]
        # A bar of another length in the same lap is another bar, such as that of a closing evaluation.
        rows = rows[rows[:, _BAR_LENGTH] == rows[opens_lap, _BAR_LENGTH][np.cumsum(opens_lap) - 1]]
        closes_lap: Mask = np.diff(rows[:, _LAP], append=-1) != 0
        closing: Floats = rows[closes_lap]
        return closing
