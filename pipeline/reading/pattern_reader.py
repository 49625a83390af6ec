"""Reads a log by a `[[formats]]` block, whether a user wrote it or the format `text` worked it out."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import msgspec
import numpy as np

from pipeline.config import LINE_GROUPS, LinePattern, LineValue, PatternFormat
from pipeline.reading.carrying import Carried, Marks, Waiting
from pipeline.reading.columns import ColumnSeries
from pipeline.reading.endings import note_ending
from pipeline.reading.lines import Lines
from pipeline.reading.matching import Matched, match_lines
from pipeline.reading.output import Output, in_file_order
from pipeline.reading.readers import LineReader
from pipeline.reading.splits import split_name
from pipeline.records import AFTER_TRAINING, Floats, Integers, Points, Series, Track
from pipeline.regexes import Regex

# Smaller times count from the launch, not from 1970.
_EARLIEST_CLOCK = 1e8
# This many records ending in equally many decimals show that the width is fixed.
_RECORDS_THAT_FIX_A_WIDTH = 20
_RECORDS_THAT_FIX_A_WHOLE_LINE = 2
_MOST_EPOCHS_OF_A_FALSE_START = 2
_PLANS = {"planned_epochs": "epoch", "last_epoch": "epoch", "planned_steps": "step"}
_BACK_TO_COUNT = Regex(rb"(?<!\x08)\x08++(?= \d+/\d+ *(?:[\r\n]|$))")
_END_OF_FRAME = Regex(rb"(<[\d:?]+, +[\d.?]+ ?(?:\w+/s|s/\w+)(?:, [^\]\r\n]{0,999})?\])(?=[^\r\n])")
_END_OF_PACE = Regex(rb"(s/(?:(?<=\ds/)|(?<=\d[mu]s/))(?:step|sample))(?=[A-Z])")
GBK_WORDS = tuple(word.encode("gbk") for word in ("损失", "准确", "正确", "训练", "验证", "测试", "\uff1a"))
"""Chinese Windows writes a console's output so."""
_GBK_LINE = Regex(rb"(?<![^\r\n])[^\r\n]*?(?:%s)[^\r\n]*" % b"|".join(GBK_WORDS))


def _from_chinese(line: re.Match[bytes]) -> bytes:
    for codec in ("utf-8", "gbk"):
        with suppress(UnicodeDecodeError):
            return line[0].decode(codec).encode()
    return line[0]


def in_frames(data: bytes) -> bytes:
    """Parts each frame of a progress bar from whatever was printed straight after it, and decodes GBK."""
    if not data.isascii() and any(word in data for word in GBK_WORDS):
        data = _GBK_LINE.sub(_from_chinese, data)
    if b"\b" in data:
        # One popular bar backs up only to print its count.
        data = re.sub(b"\b+", b"\r", _BACK_TO_COUNT.sub(b" ", data))
    if b"=" in data and b"=]" in data:  # A single byte is found forty times as quickly.
        data = _END_OF_PACE.sub(rb"\1\r", data)
    return _END_OF_FRAME.sub(rb"\1\r", data) if b"<" in data else data


@lru_cache(maxsize=16384)
def _series(line: LinePattern, group: str, is_percent: bool) -> tuple[Series, LineValue]:
    value = next((value for value in line.values if value.group == group), LineValue(group))
    named_split, name = split_name(group)
    split = value.split or (named_split if named_split and line.split == "train" else line.split)
    series = Series(
        split,
        value.logged_as or group,
        value.metric or name,
        "" if split == "train" else value.dataset or line.dataset,
        AFTER_TRAINING if value.per == "run" else "",
        "epoch" if value.per == "epoch" and split == "train" else "step",
        "percent" if is_percent else None,
        doubt=value.doubt,
    )
    return series, value


class _Curve(msgspec.Struct):
    series: Series
    columns: ColumnSeries
    waiting: Waiting

    def add(self, points: Points, out: Output) -> None:
        if len(points):
            points, track = self.columns.counter.placed(points), self.columns.track
            rows_in_epoch = self.columns.pacing.count_rows(points, out.track(track))
            self.columns.pacing.add(out, self.series, points, rows_in_epoch, track)


class PatternReader(LineReader, kw_only=True):
    pattern: PatternFormat

    run: str = ""
    section: int = -1
    """The place of the last expression that opened one."""
    carried: Carried = msgspec.field(default_factory=Carried)
    curves: dict[str, _Curve] = msgspec.field(default_factory=dict)
    widths: dict[int, tuple[int, int]] = msgspec.field(default_factory=dict)
    """By expression: how many characters follow the last point, and for how many records that held."""
    progress: tuple[float, float, float] = (0, 0, 0)
    """The last two positions that came with a planned length, and that length."""
    rank_0_from: int | None = None
    """The first record of rank 0, after which other ranks are left out."""

    def _read(self, data: bytes, out: Output, is_tail: bool) -> None:
        super()._read(in_frames(data) if self.pattern.is_exclusive else data, out, is_tail)

    def read_lines(self, lines: Lines, out: Output) -> None:
        found, faults = match_lines(self.pattern, lines)
        for line, reason in () if lines.is_tail else sorted(faults):
            out.reject(line, reason)
        found = self._in_section(self._of_rank_0(self._uncut(found, lines), lines))
        names = {
            row: f"{self.pattern.run_name}{number:.15g}"
            for matched in found
            if "run_number" in matched.columns
            for row, number in zip(*_changes(matched.rows, matched.columns["run_number"]), strict=True)
        }
        for first, end in pairwise(sorted({0, *names, len(lines)})):
            if names.get(first, self.run) != self.run:
                self.close(out)
                self.run, self.carried = names[first], Carried()
                ColumnSeries.of_run(self.run, out)
            part = [m[(first <= m.rows) & (m.rows < end)] for m in found] if names else found
            self._read_run([matched for matched in part if len(matched.rows)], lines, first, end, out)

    def close(self, out: Output) -> None:
        for curve in self.curves.values():
            curve.add(curve.waiting.release(), out)
            curve.columns.close(out)
        self.curves = {}

    def _uncut(self, found: list[Matched], lines: Lines) -> list[Matched]:
        """Leaves out a last line that is narrower than those before it, since a cut number still parses."""
        enough = _RECORDS_THAT_FIX_A_WHOLE_LINE if self.pattern.is_exclusive else _RECORDS_THAT_FIX_A_WIDTH
        for place in {matched.place for matched in found if len(matched.rows)}:
            same = [matched for matched in found if matched.place == place]
            order = np.concatenate([matched.rows for matched in same]).argsort(kind="stable")
            widths = np.concatenate([matched.widths for matched in same])[order]
            last = int(widths[-1])
            usual, n_records = self.widths.get(place, (last, 0))
            if lines.is_tail and last < usual and n_records >= enough:
                found = [matched for matched in found if matched.place != place]
            others = np.flatnonzero(widths != last)
            n_before = -1 - int(others[-1]) if len(others) else n_records * (usual == last)
            self.widths[place] = last, len(widths) + n_before
        return [matched for matched in found if len(matched.rows)]

    def _of_rank_0(self, found: list[Matched], lines: Lines) -> list[Matched]:
        if self.rank_0_from is None:
            firsts = (int(lines.records[matched.rows[0]]) for matched in found if matched.rank == 0)
            self.rank_0_from = min(firsts, default=None)
        end = self.rank_0_from or math.inf
        return [m[lines.records[m.rows] < end] if m.rank else m for m in found]

    def _in_section(self, found: list[Matched]) -> list[Matched]:
        """A line that several sections share goes to the expression for the one that it stands in."""
        rules = self.pattern.lines
        openers = [matched for matched in found if rules[matched.place].opens]
        rows = np.concatenate([[-1], *(matched.rows for matched in openers)])
        places = np.concatenate([[self.section], *(np.full(len(m.rows), m.place) for m in openers)])
        order = rows.argsort(kind="stable")
        rows, places, self.section = rows[order], places[order], int(places[order[-1]])
        sections = np.array([*(rule.opens for rule in rules), "train"])
        placed = []
        for matched in found:
            if not rules[matched.place].within:
                placed.append(matched)
                continue
            section = sections[places[rows.searchsorted(matched.rows) - 1]]
            placed.append(matched[section == rules[matched.place].within])
        return [matched for matched in placed if len(matched.rows)]

    def _read_run(self, found: list[Matched], lines: Lines, first: int, end: int, out: Output) -> None:
        marks = self.carried.advance(self.pattern, found, lines)
        parts: dict[str, list[tuple[Points, Matched, LinePattern]]] = {}
        last_record = None
        for matched in sorted(found, key=lambda matched: (matched.rows[0], matched.place)):
            rule = self.pattern.lines[matched.place]
            values = {name: column for name, column in matched.columns.items() if name not in LINE_GROUPS}
            rows = marks.placed(rule, matched, lines)
            rows = replace(rows, time=_times(matched))
            if values:
                last_record = max(last_record or 0, int(rows.record[-1]))
            given = [(name, replace(rows, value=column), matched) for name, column in values.items()]
            if rule.split == "train" and (elapsed := matched.columns.get("time")) is not None:
                is_short = elapsed < _EARLIEST_CLOCK
                given.append(("elapsed_time", replace(rows, value=elapsed)[is_short], matched[is_short]))
            for name, points, source in given:
                series, value = _series(rule, name, name in matched.percentages)
                if value.per == "run":
                    points = replace(points, step=None, epoch=None, batch=None)
                if (key := repr(series)) not in self.curves:
                    self.curves[key] = _Curve(
                        series, ColumnSeries(self.run), Waiting(value.keep, split=series.split)
                    )
                parts.setdefault(key, []).append((points, source, rule))
        for key, curve in self.curves.items():
            pieces = parts.get(key, [])
            if curve.waiting.is_needed(rule for _, _, rule in pieces):
                curve.add(curve.waiting.sift(pieces, marks, int(lines.records[end - 1])), out)
            elif pieces:
                curve.add(in_file_order([points for points, _, _ in pieces]), out)
        if found or self.run in out.tracks:
            _note_plan(out.track(self.run), found)
            self._note_ends(out.track(self.run), found, lines, marks)
            note_ending(out.track(self.run), lines, last_record, first, end)

    def _note_ends(self, track: Track, found: list[Matched], lines: Lines, marks: Marks) -> None:
        """Notes the lines that end a training, and fresh starts after one that had run to its own plan."""
        ends = [lines.records[matched.rows] for matched in found if self.pattern.lines[matched.place].ends]
        for matched in (matched for matched in found if self.pattern.lines[matched.place].starts):
            starts, (changed_at, epochs) = lines.records[matched.rows], marks.changes["epoch"]
            lengths = epochs[changed_at.searchsorted(starts) - 1] - matched.columns.get("epoch", np.nan) + 1
            ends.append(starts[~(lengths <= _MOST_EPOCHS_OF_A_FALSE_START)])
        planned = [
            np.column_stack([lines.records[m.rows], m.columns[position], m.columns[plan]])
            for m in found
            for plan, position in _PLANS.items()
            if plan in m.columns
            and position in m.columns
            and (position == "epoch" or not track.planned_epochs)
        ]
        if planned:
            rows = np.vstack([[(-2, self.progress[0], 0), (-1, *self.progress[1:])], *planned])
            rows = rows[rows[:, 0].argsort(kind="stable")]
            records, at, plans = rows[np.append([True, True], np.diff(rows[1:, 1]) != 0)].T
            # The next line was due past the end, as after 490 of 500 in tens from 0.
            was_done = 2 * at[1:-1] - at[:-2] + (at[2:] == 0) > plans[1:-1]
            ends.append(records[2:][was_done & (at[2:] < at[1:-1])])
            self.progress = float(at[-2]), float(at[-1]), float(plans[-1])
        track.restarts_after_end += sorted(int(record) for records in ends for record in records)


def _changes(rows: Integers, values: Floats) -> tuple[list[int], list[float]]:
    """The rows that may start a run: not those that repeat the number of the row straight before."""
    is_new = (np.diff(rows, prepend=-2) > 1) | (np.diff(values, prepend=np.nan) != 0)
    return rows[is_new].tolist(), values[is_new].tolist()


def _times(matched: Matched) -> Floats | None:
    if (given := matched.columns.get("time")) is None:
        return matched.clocks
    return np.where(given >= _EARLIEST_CLOCK, given, np.nan if matched.clocks is None else matched.clocks)


def _note_plan(track: Track, found: list[Matched]) -> None:
    for matched in sorted(found, key=lambda matched: matched.rows[-1]):
        for name, column in matched.columns.items():
            if name == "planned_steps" and 0 < column[-1] < 2**53:
                track.planned_steps = int(column[-1])
            elif name in ("planned_epochs", "last_epoch") and 0 < column[-1] < 1e8:
                track.planned_epochs = float(column[-1]) + (name == "last_epoch")
                if 0 in matched.columns.get("epoch", ()):
                    track.first_epoch = 0
