"""Runs a format's expressions over a block of lines: once for each mask, and then in bulk."""

import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pipeline import limits
from pipeline.config import POSITION_GROUPS, PatternFormat
from pipeline.errors import BadFile
from pipeline.reading.expressions import expression_of
from pipeline.reading.lines import Line, Lines
from pipeline.reading.masks import Masks, numbers_at
from pipeline.reading.pairs import number, quantity
from pipeline.reading.prefixes import clock, clock_places, clocks_at, split_rank
from pipeline.records import Floats, Integers, Mask
from pipeline.regexes import Regex

MAX_LINE_CHARACTERS = 10_000
_NO_VALUE = ("", "-", "--", "none", "null", "na", "n/a")
_PADDING = " \t,;|"
_PLAIN = Regex(r"(-?\d{1,40}(?:\.\d+)?(?:[eE][-+]?\d\d?)?)(?: ?%)?", re.ASCII)
_RATIO = Regex(r"([\d.]+) */ *([\d.]+)")
_DIGIT = Regex(b"0")
_SECONDS_FOR_A_SEARCH = 1e-3

Span = tuple[int, int]


class Match(NamedTuple):
    place: int
    """Of the expression among the format's lines."""
    spans: dict[str, Span]
    """Of the groups that caught something."""
    rank: int | None


class Matcher:
    """Searches single lines. It raises BadFile once searches have taken far longer than sound ones do."""

    def __init__(self, pattern: PatternFormat) -> None:
        self.pattern = pattern
        self.expressions = [expression_of(line.regex) for line in pattern.lines]
        self._seconds_left = limits.MAX_SEARCH_SECONDS

    def matches(self, text: str) -> Iterator[Match]:
        """Expressions are tried with and without a launcher's prefix, and one line can feed several."""
        if len(text) > MAX_LINE_CHARACTERS:
            return
        rank, bare = (None, text) if self.pattern.is_exclusive else split_rank(text)
        taken_within = set[str]()
        for place, expression in enumerate(self.expressions):
            if expression.needle not in text:
                continue
            within = self.pattern.lines[place].within
            if taken_within and (not within or within in taken_within):
                continue
            in_bare = None if rank is None else self._search(place, bare, len(text) - len(bare))
            spans = self._search(place, text, 0)
            if (spans := in_bare if spans is None else spans) is not None:
                # `12: ` may be the user's own counter, unless the step stands after it.
                yield Match(place, spans, rank if in_bare and "step" in in_bare else None)
                if self.pattern.is_exclusive:
                    if not within:
                        return
                    taken_within.add(within)

    def _search(self, place: int, text: str, shift: int) -> dict[str, Span] | None:
        started = time.thread_time()
        try:
            if self._seconds_left <= 0:
                raise TimeoutError
            found = self.expressions[place].compiled.search(text, timeout=self._seconds_left)
        except TimeoutError:
            raise BadFile(
                f"the pattern {self.pattern.lines[place].regex} of format '{self.pattern.name}' takes too "
                f"long on lines like {text[:80]!r}; remove a repeat within a repeat, such as (\\w+\\s*)*"
            ) from None
        left = self._seconds_left + _SECONDS_FOR_A_SEARCH - (time.thread_time() - started)
        self._seconds_left = min(left, limits.MAX_SEARCH_SECONDS)
        if not found:
            return None
        spans = {}
        for name, caught in found.groupdict().items():
            if (cell := (caught or "").strip(_PADDING)).lower() not in _NO_VALUE:
                start = shift + found.start(name) + caught.index(cell)
                spans[name] = start, start + len(cell)
        return spans


@dataclass
class Matched:
    """The lines of a block that one expression matched with the same groups."""

    place: int
    rank: int | None
    percentages: frozenset[str]
    rows: Integers
    columns: dict[str, Floats]
    """By group."""
    clocks: Floats | None
    widths: Integers
    """How many characters follow each line's last point."""

    def __getitem__(self, chosen: Mask) -> "Matched":
        columns = {name: column[chosen] for name, column in self.columns.items()}
        clocks = None if self.clocks is None else self.clocks[chosen]
        return Matched(
            self.place, self.rank, self.percentages, self.rows[chosen], columns, clocks, self.widths[chosen]
        )


class _Kind(NamedTuple):
    """What matches must share to be cut out together."""

    place: int
    rank: int | None
    is_plain: tuple[tuple[str, bool], ...]
    percentages: frozenset[str]
    has_clock: bool


def masks_for(matcher: Matcher, lines: Lines) -> Masks:
    """Groups the lines that none of the expressions can tell apart."""
    masks = Masks(lines)
    spelt_out = frozenset[bytes]().union(*(expression.spelt_out for expression in matcher.expressions))
    masks.unmask(lambda mask: _telling_digits(mask, spelt_out, not matcher.pattern.is_exclusive))
    return masks


def match_lines(pattern: PatternFormat, lines: Lines) -> tuple[list[Matched], list[tuple[Line, str]]]:
    """What matched, and the lines in which a group caught something that is no number, with the reason."""
    matcher = Matcher(pattern)
    masks = masks_for(matcher, lines)
    places: dict[_Kind, list[list[int]]] = {}
    for group, row in enumerate(masks.first_rows.tolist()):
        text = lines[row].text
        for match in matcher.matches(text):
            kind, bounds = _described(match, text)
            width = len(text.rstrip().rpartition(".")[2]) if "." in text else 0
            places.setdefault(kind, []).append([group, width, *bounds])
    faults: list[tuple[Line, str]] = []
    return [_cut_out(kind, np.array(found), lines, masks, faults) for kind, found in places.items()], faults


@lru_cache(maxsize=64)
def _finder(spelt_out: frozenset[bytes]) -> re.Pattern[bytes]:
    longest_first = sorted(spelt_out, key=len, reverse=True)
    return re.compile(b"(?=(%s))" % b"|".join(map(re.escape, longest_first)), re.IGNORECASE)


def _telling_digits(mask: bytes, spelt_out: frozenset[bytes], has_ranks: bool) -> list[int]:
    """The places of the digits on which a match may depend."""
    spans = [found.span(1) for found in _finder(spelt_out).finditer(mask)] if spelt_out else []
    if has_ranks:
        text = mask[:MAX_LINE_CHARACTERS].decode("latin-1")
        spans.append((0, len(text) - len(split_rank(text)[1])))
    return [digit.start() for span in spans for digit in _DIGIT.finditer(mask, *span)]


def _described(match: Match, text: str) -> tuple[_Kind, list[int]]:
    """The match's kind, and the bounds in bytes of its groups and then of its clock."""
    is_plain, bounds, at_clock = [], list[int](), clock_places(text)
    for name, (start, end) in match.spans.items():
        if name == "time" and at_clock and clock(text[start:end]) == clock(text) is not None:
            continue
        plain = None if name == "time" else _PLAIN.fullmatch(text, start, end)
        is_plain.append((name, bool(plain)))
        bounds += plain.span(1) if plain else (start, end)
    bounds += at_clock or ()
    percentages = frozenset(name for name, (_, end) in match.spans.items() if text[end - 1] == "%")
    kind = _Kind(match.place, match.rank, tuple(is_plain), percentages, bool(at_clock))
    return kind, bounds if text.isascii() else [len(text[:bound].encode()) for bound in bounds]


def _cut_out(
    kind: _Kind, places: Integers, lines: Lines, masks: Masks, faults: list[tuple[Line, str]]
) -> Matched:
    """`places` has a row for each mask: its group, its width, and its bounds."""
    entries = np.full(len(masks.first_rows), -1)
    entries[places[:, 0]] = np.arange(len(places))
    rows = np.flatnonzero(entries[masks.ids] >= 0)
    entries, line_starts = entries[masks.ids[rows]], lines.offsets[rows]
    bounds = (line_starts + column[entries] for column in places.T[2:])
    columns, is_sound = {}, np.ones(len(rows), bool)
    for name, is_plain in kind.is_plain:
        starts, ends = next(bounds), next(bounds)
        if is_plain:
            columns[name] = numbers_at(lines.data, starts, ends)
            continue
        columns[name] = np.zeros(len(rows))
        for index in np.flatnonzero(is_sound).tolist():
            try:
                columns[name][index] = _value(name, lines.data[starts[index] : ends[index]].decode())
            except ValueError as error:
                is_sound[index] = False
                faults.append((lines[rows[index]], str(error)))
    clocks = clocks_at(lines, rows, *bounds) if kind.has_clock else None
    matched = Matched(kind.place, kind.rank, kind.percentages, rows, columns, clocks, places[entries, 1])
    return matched if is_sound.all() else matched[is_sound]


def _value(name: str, cell: str) -> float:
    value = number(cell) if name in ("step", "epoch") else quantity(cell)
    if name == "time":
        value = clock(cell) if value is None else value / 1000 if value > 1e11 else value
    elif value is None and name not in POSITION_GROUPS and (ratio := _RATIO.fullmatch(cell)):
        part, whole = number(ratio[1]), number(ratio[2])
        value = None if part is None or whole is None else part / whole if whole else math.nan
    if value is None or (name in POSITION_GROUPS and not math.isfinite(value)):
        expected = "a date and time, or seconds" if name == "time" else "a number"
        raise ValueError(f"{name} is {cell[:40]!r}, not {expected}; correct the line or the pattern")
    return value
