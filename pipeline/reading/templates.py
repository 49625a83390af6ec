"""Lets a reader's parser of single lines read many at once.

Lines that differ only in their numbers share a template. The parser is shown the template with made-up
numbers, which tells what it does with each. The real ones are then cut out in bulk.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from pipeline.reading.lines import Lines
from pipeline.reading.masks import Masks, numbers_at
from pipeline.reading.prefixes import clock, clock_places, clocks_at, split_rank
from pipeline.records import Floats, Integers
from pipeline.regexes import Regex

FEWEST_LINES = 8
"""Fewer are read more quickly one by one."""
_MAX_LINE_BYTES, _LATEST_CLOCK = 3000, 100
_NUMBER = Regex(rb"(?<=[ =/'(\[])(?![-+.0e]{27})(-?0+(?:\.0+(?:e[-+]00)?|e[-+]00)|0{1,15})(?![^ ,/|')\]}])")
_DIGIT = Regex(b"[01]")
# Parsers bound the digits of a count, but none to fewer than this.
_SHORT = b"00000"


class Parsed(NamedTuple):
    """What a line says. Which numbers it has, and its meaning, must not depend on their values."""

    meaning: Hashable
    numbers: dict[str, float]
    time: float | None = None


Parser = Callable[[str], Parsed | None]


@dataclass(slots=True)
class Alike:
    """What a parser makes of each line of one template."""

    meaning: Any
    records: Integers
    lines: Integers
    columns: dict[str, Floats]
    times: Floats | None

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: Any) -> "Alike":
        columns = {name: column[rows] for name, column in self.columns.items()}
        times = None if self.times is None else self.times[rows]
        return Alike(self.meaning, self.records[rows], self.lines[rows], columns, times)


class _Outline(NamedTuple):
    """Where the parts of a mask lie."""

    bounds: list[int]
    """Of the words and the numbers, which alternate."""
    clock: tuple[int, ...]
    words: tuple[bytes, ...]
    kinds: tuple[bytes, ...]
    """A mask for each number, the same for those that no parser tells apart."""
    digits: list[int]
    """The places of those that are part of the words, as in `top5`."""


def _outline(mask: bytes) -> _Outline | None:
    if len(mask) > _MAX_LINE_BYTES:
        return None
    text = mask.decode("latin-1")
    at_clock, n_prefixed = clock_places(text) or (), len(text) - len(split_rank(text)[1])
    # Readers look for a clock only so far, and other numbers would move this one.
    if at_clock[-1] > _LATEST_CLOCK if at_clock else b"0:00:00" in mask:
        return None
    if at_clock:
        start, _, end, _ = at_clock
        mask = mask[:start] + mask[start:end].replace(b"0", b"2") + mask[end:]
    if n_prefixed:
        mask = mask[:n_prefixed].replace(b"0", b"1") + mask[n_prefixed:]
    parts = _NUMBER.split(mask)
    bounds, words = [0, *accumulate(map(len, parts))], tuple(parts[::2])
    kinds = [max(n, _SHORT) if n.isdigit() else b"-0.0" if n[0] == ord("-") else b"0.0" for n in parts[1::2]]
    spans = zip(bounds[::2], bounds[1::2], strict=True) if _DIGIT.search(b"".join(words)) else ()
    digits = [digit.start() for span in spans for digit in _DIGIT.finditer(mask, *span)]
    return _Outline(bounds, at_clock, words, tuple(kinds), digits)


def alike_lines(lines: Lines, parse: Parser) -> Iterator[Alike]:
    """The lines that can be read in bulk. The others are left to be parsed one by one."""
    if len(lines) < FEWEST_LINES:
        return
    masks = Masks(lines)
    outlines = {mask: outline for mask in masks.texts() if (outline := _outline(mask))}
    masks.unmask(lambda mask: outlines[mask].digits if mask in outlines else ())
    templates: dict[Hashable, list[tuple[int, _Outline]]] = {}
    for group, (mask, start) in enumerate(
        zip(masks.texts(), lines.offsets[masks.first_rows].tolist(), strict=True)
    ):
        if outline := outlines.get(mask):
            digits = bytes(lines.data[start + place] for place in outline.digits)
            templates.setdefault((outline.words, outline.kinds, digits), []).append((group, outline))
    order = masks.ids.argsort(kind="stable")
    firsts = np.searchsorted(masks.ids[order], np.arange(len(masks.first_rows) + 1)).tolist()
    for members in templates.values():
        if sum(firsts[group + 1] - firsts[group] for group, _ in members) >= FEWEST_LINES:
            rows = np.sort(np.concatenate([order[firsts[group] : firsts[group + 1]] for group, _ in members]))
            nth = np.searchsorted([group for group, _ in members], masks.ids[rows])
            if alike := _cut_out(lines, rows, nth, [outline for _, outline in members], parse):
                yield alike


def _tried(
    parse: Parser, line: bytes, outline: _Outline, seed: int
) -> tuple[Parsed, dict[float, int]] | None:
    """What is parsed when the line has other numbers and another time, and the place of each such number."""
    if outline.clock:
        line = b"%s%d%s" % (line[: outline.clock[1]], seed, line[outline.clock[1] + 1 :])
    parts, places = [line[start:end] for start, end in pairwise(outline.bounds)], {}
    for place, kind in enumerate(outline.kinds):
        digits = b"%d%0*d" % (seed, max(len(kind) - 1, 4), place)
        parts[2 * place + 1] = digits if kind.isdigit() else kind[:-3] + digits + b".5"
        places[float(parts[2 * place + 1])] = place
    text = b"".join(parts).decode()
    parsed = parse(text) if len(text) <= _MAX_LINE_BYTES else None
    if parsed is None or parsed.time != clock(text) or (parsed.time is None) == bool(outline.clock):
        return None
    return parsed, places


def _cut_out(
    lines: Lines, rows: Integers, nth: Integers, outlines: list[_Outline], parse: Parser
) -> Alike | None:
    """`nth` is the place of each row's outline. None if the parser does more with a number than name it."""
    line, outline = lines[rows[0]].text.encode(), outlines[0]
    if not ((first := _tried(parse, line, outline, 1)) and (second := _tried(parse, line, outline, 2))):
        return None
    (parsed, places), (other, other_places) = first, second
    if parsed.meaning != other.meaning or list(parsed.numbers) != list(other.numbers):
        return None
    starts, codes = lines.offsets[rows], np.frombuffer(lines.data, np.uint8)
    bounds = np.array([[*found.bounds, *found.clock] for found in outlines]).T
    columns, is_sound = {}, np.ones(len(rows), bool)
    for (name, value), other_value in zip(parsed.numbers.items(), other.numbers.values(), strict=True):
        if repr(value) == repr(other_value):
            columns[name] = np.full(len(rows), value, np.float64)
        elif (place := places.get(value)) is not None and place == other_places.get(other_value):
            start, end = starts + bounds[2 * place + 1][nth], starts + bounds[2 * place + 2][nth]
            columns[name] = numbers_at(lines.data, start, end)
            if outline.kinds[place].isdigit():  # Python takes `07` for no number.
                is_sound &= (codes[start] != ord("0")) | (end - start == 1)
        else:
            return None
    real, first_values = parse(line.decode()), {name: column.item(0) for name, column in columns.items()}
    if not real or repr({name: float(value) for name, value in real.numbers.items()}) != repr(first_values):
        return None
    times = None
    if outline.clock:
        at_clock = [starts + column[nth] for column in bounds[-len(outline.clock) :]]
        times, at = clocks_at(lines, rows, *at_clock), at_clock[1]
        is_hour = (codes[at - 6] != ord("2")) | (codes[at - 5] < ord("4"))
        is_hour &= (codes[at - 6] <= ord("2")) | (codes[at - 6] > ord("9"))
        is_sound &= ~np.isnan(times) & is_hour & (codes[at] < ord("6")) & (codes[at - 3] < ord("6"))
    alike = Alike(parsed.meaning, lines.records[rows], lines.numbers[rows], columns, times)
    return alike if is_sound.all() else alike[is_sound]


def _runs(is_next: Any) -> list[tuple[int, int]]:
    """The bounds of the long enough runs of items, given whether each but the first goes on with one."""
    bounds = np.concatenate(([0], np.flatnonzero(~is_next) + 1, [len(is_next) + 1]))
    is_long = np.diff(bounds) >= FEWEST_LINES
    return list(zip(bounds[:-1][is_long].tolist(), bounds[1:][is_long].tolist(), strict=True))


class Stretches:
    """Finds where lines of one template follow each other, among all the `lines` that matter to a reader.

    A reader that is not ready for a stretch reads a line on its own, and is soon offered the rest again.
    """

    def __init__(self, lines: Lines, needle: bytes, parse: Parser, constant: Sequence[str] = ()) -> None:
        """Such lines hold `needle`. A stretch ends where a number named in `constant` changes."""
        self._offers: dict[int, tuple[Alike, int, int]] = {}
        rows = lines.rows_containing(needle)
        if not _runs(np.diff(rows) == 1):
            return
        for alike in alike_lines(lines.part(rows), parse):
            is_next = np.diff(lines.records.searchsorted(alike.records)) == 1
            for name in constant:
                is_next &= np.diff(alike.columns[name]) == 0
            for start, end in _runs(is_next):
                for n_read in (0, *(1 << power for power in range((end - start).bit_length() - 1))):
                    self._offers[int(alike.records[start + n_read])] = alike, start + n_read, end

    def starting_at(self, record: int) -> Alike | None:
        if record not in self._offers:
            return None
        alike, start, end = self._offers[record]
        return alike[start:end]
