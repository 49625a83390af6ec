"""Home-made logs, read by the regular expressions in a `[[formats]]` block."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from pipeline.config import POSITION_GROUPS, LinePattern, PatternFormat
from pipeline.reading.columns import ColumnSeries
from pipeline.reading.console import clock, split_rank
from pipeline.reading.endings import note_ending
from pipeline.reading.format import Format, Precision, Probe, Specificity
from pipeline.reading.lines import Line, Lines
from pipeline.reading.lookalikes import is_code_or_prose, looks_like_metrics
from pipeline.reading.output import EXCERPT_CHARACTERS, Output
from pipeline.reading.pairs import number, quantity
from pipeline.reading.passes import read_pass
from pipeline.reading.readers import LineReader
from pipeline.reading.source import COMPRESSED_SUFFIXES, Source, plain_name
from pipeline.reading.splits import split_name
from pipeline.records import Points, Series

# A user's expression may backtrack, so longer lines are not shown to it.
MAX_LINE_CHARACTERS = 10_000
MAX_MISSED_EXAMPLES = 10
_NO_VALUE = ("", "-", "--", "none", "null", "na", "n/a")
# Smaller times count from the launch, not from 1970.
_EARLIEST_CLOCK = 1e8
# This many records ending in equally many decimals show that the width is fixed.
_RECORDS_THAT_FIX_A_WIDTH = 20


class _Match(NamedTuple):
    place: int
    """Of the expression among the format's lines."""
    cells: dict[str, str]
    rank: int | None


@cache
def _compiled(pattern: PatternFormat) -> list[re.Pattern[str]]:
    return [re.compile(line.regex) for line in pattern.lines]


def _matches(regexes: list[re.Pattern[str]], text: str) -> Iterator[_Match]:
    """Every expression is tried, with and without a launcher's prefix, so one line can feed several."""
    if len(text) > MAX_LINE_CHARACTERS:
        return
    rank, bare = split_rank(text)
    for place, regex in enumerate(regexes):
        in_bare = None if rank is None else regex.search(bare)
        if found := regex.search(text) or in_bare:
            cells = {name: (cell or "").strip(" \t,;|") for name, cell in found.groupdict().items()}
            cells = {name: cell for name, cell in cells.items() if cell.lower() not in _NO_VALUE}
            # `12: ` may be the user's own counter, unless the step stands after it.
            yield _Match(place, cells, rank if in_bare and in_bare.groupdict().get("step") else None)


def _value(name: str, cell: str) -> float:
    value = number(cell) if name in ("step", "epoch") else quantity(cell)
    if name == "time":
        value = clock(cell) if value is None else value / 1000 if value > 1e11 else value
    if value is None or (name in POSITION_GROUPS and not math.isfinite(value)):
        expected = "a date and time, or seconds" if name == "time" else "a number"
        raise ValueError(f"{name} is {cell[:40]!r}, not {expected}; correct the line or the pattern")
    return value


@cache
def _series(pattern: LinePattern, group: str, is_percent: bool) -> Series:
    named_split, name = split_name(group)
    split = named_split if named_split and pattern.split == "train" else pattern.split
    dataset = "" if split == "train" else pattern.dataset
    return Series(split, group, name, dataset, unit="percent" if is_percent else None)


class _Record(NamedTuple):
    line: Line
    values: dict[Series, float]
    step: float | None
    epoch: float | None
    time: float | None
    is_borrowing: bool
    """It gives no position, and so takes that of the last training record."""


def _add(records: list[_Record], curves: ColumnSeries, out: Output) -> None:
    """Adds the records of one split and dataset."""
    numbers = np.array([record.line[:2] for record in records], np.int64).T
    step, epoch, time = np.array([(r.step, r.epoch, r.time) for r in records], np.float64).T
    rows = curves.counter.placed(Points(numbers[0], numbers[1], step, step, epoch, None, time))
    if rows.batch is not None:
        rows.batch[[record.is_borrowing for record in records]] = np.nan
    rows_in_epoch = curves.pacing.count_rows(rows, out.track())
    for series in dict.fromkeys(series for record in records for series in record.values):
        is_given = np.array([series in record.values for record in records])
        points = replace(rows, value=np.array([record.values.get(series, 0) for record in records]))
        curves.pacing.add(out, series, points[is_given], rows_in_epoch[is_given], curves.track)


class PatternReader(LineReader, kw_only=True):
    PATTERN: ClassVar[PatternFormat]

    curves: dict[str, ColumnSeries] = msgspec.field(default_factory=dict)
    position: tuple[float | None, float | None] = (None, None)
    """The step and epoch of the last training record."""
    widths: dict[int, tuple[int, int]] = msgspec.field(default_factory=dict)
    """By expression: how many characters follow the last point, and for how many records that held."""
    has_rank_0: bool = False

    def read_lines(self, lines: Lines, out: Output) -> None:
        regexes, last_record = _compiled(self.PATTERN), None
        found: dict[str, list[_Record]] = {}
        for line in lines:
            for match in _matches(regexes, line.text):
                self.has_rank_0 |= match.rank == 0
                is_cut = self._is_narrower(match.place, line.text) and lines.is_tail
                if is_cut or (match.rank and self.has_rank_0):
                    continue
                pattern = self.PATTERN.lines[match.place]
                try:
                    record = self._record(pattern, match.cells, line)
                except ValueError as error:
                    if not lines.is_tail:
                        out.reject(line, str(error))
                else:
                    found.setdefault(f"{pattern.split} {pattern.dataset}", []).append(record)
                    last_record = line.record
        for key, records in found.items():
            _add(records, self.curves.setdefault(key, ColumnSeries()), out)
        note_ending(out.track(), lines, last_record)

    def close(self, out: Output) -> None:
        for curves in self.curves.values():
            curves.close(out)

    def _is_narrower(self, place: int, text: str) -> bool:
        width = len(text.rstrip().rpartition(".")[2]) if "." in text else 0
        usual, n_records = self.widths.get(place, (width, 0))
        self.widths[place] = width, n_records + 1 if width == usual else 1
        return width < usual and n_records >= _RECORDS_THAT_FIX_A_WIDTH

    def _record(self, pattern: LinePattern, cells: dict[str, str], line: Line) -> _Record:
        values = {name: _value(name, cell) for name, cell in cells.items()}
        step, epoch, time = (values.pop(name, None) for name in POSITION_GROUPS)
        if time is None or time < _EARLIEST_CLOCK:
            if time is not None and pattern.split == "train":
                values["elapsed_time"] = time
            time = clock(line.text)
        is_borrowing = pattern.split == "valid" and step is None and epoch is None
        if is_borrowing:
            step, epoch = self.position
        elif pattern.split == "train":
            self.position = step, epoch
        by_series = {_series(pattern, k, cells.get(k, "").endswith("%")): v for k, v in values.items()}
        return _Record(line, by_series, step, epoch, time, is_borrowing)


def applies_to(pattern: PatternFormat, path: str) -> bool:
    """The glob may name the file, the end of its path, or either with a compression suffix."""
    globs = (pattern.files, f"*/{pattern.files.removeprefix('./').removeprefix('**/')}")
    return any(fnmatchcase(path + end, glob) for glob in globs for end in ("", *COMPRESSED_SUFFIXES))


@cache
def pattern_format(pattern: PatternFormat) -> Format:
    class Reader(PatternReader):
        PATTERN = pattern

    def recognise(probe: Probe) -> bool:
        if not applies_to(pattern, probe.path) or (pattern.files.endswith("*") and is_code_or_prose(probe)):
            return False
        regexes = _compiled(pattern)
        return any(any(_matches(regexes, text)) for text in probe.text.split("\n"))

    return Format(
        name=pattern.name,
        description=f"Your own format from [[formats]], for files that match {pattern.files}",
        recognise=recognise,
        reader=Reader,
        specificity=Specificity.CONFIGURED,
        precision=Precision.ROUNDED,
    )


@dataclass
class LineReport:
    """What one expression matched."""

    pattern: LinePattern
    n_lines: int = 0
    example: Line | None = None
    captured: dict[str, str] = field(default_factory=dict)
    """The groups of the example."""


@dataclass
class PatternReport:
    name: str
    applies: bool
    """Whether `files` matches this file. The expressions are tried either way."""
    lines: list[LineReport]
    n_missed: int = 0
    """Lines that look like metrics and that no expression matched."""
    missed: list[Line] = field(default_factory=list)
    """The first of each wording."""


def _excerpt(line: Line) -> Line:
    return line._replace(text=line.text.strip()[:EXCERPT_CHARACTERS])


def explain_patterns(pattern: PatternFormat, source: Source) -> PatternReport:
    """What each expression matches in a file, and which lines that look like metrics none does."""
    applies = applies_to(pattern, plain_name(source.path))
    report = PatternReport(pattern.name, applies, [*map(LineReport, pattern.lines)])
    regexes, wordings = _compiled(pattern), set[str]()

    class Explainer(LineReader):
        def read_lines(self, lines: Lines, out: Output) -> None:
            for line in lines:
                matches = list(_matches(regexes, line.text))
                for match in matches:
                    entry = report.lines[match.place]
                    entry.n_lines += 1
                    if entry.example is None:
                        entry.example, entry.captured = _excerpt(line), match.cells
                if not matches and looks_like_metrics(line.text):
                    report.n_missed += 1
                    wording = re.sub(r"[-+\d.\s]+", "", line.text[:EXCERPT_CHARACTERS])
                    if len(wordings) < MAX_MISSED_EXAMPLES and wording not in wordings:
                        wordings.add(wording)
                        report.missed.append(_excerpt(line))

    read_pass(source, replace(pattern_format(pattern), reader=Explainer))
    return report
