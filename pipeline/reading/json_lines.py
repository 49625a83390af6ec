"""Reads files that hold one JSON object a line."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import ClassVar

import msgspec
import numpy as np

from pipeline.errors import BadFile
from pipeline.reading.entries import (
    Entry,
    Group,
    as_floats,
    grouped,
    is_plain_text,
    joined,
    without_misplaced_text,
)
from pipeline.reading.format import Probe
from pipeline.reading.lines import Line, Lines
from pipeline.reading.output import Output
from pipeline.reading.readers import LineReader
from pipeline.reading.settings import TOO_DEEP, load_json
from pipeline.regexes import Regex

MIN_UNIFORM_LINES = 64
_decode_entry = msgspec.json.Decoder(dict).decode
# A process that was killed mid-line leaves the next launch's first record on that line.
_GLUED_START = Regex(r'(?<![:,\[])(?<![:,\[] )(?=\{")')


class JsonLinesReader(LineReader, kw_only=True):
    """Hands a format the file's objects, block by block, as groups of columns."""

    allows_chatter: ClassVar[bool] = False
    """The writer may also print plain text to the file."""

    numeric_keys: set[str] = msgspec.field(default_factory=set)

    def read_groups(self, groups: list[Group], out: Output) -> None:
        raise NotImplementedError

    def screen(self, entry: Entry, out: Output) -> bool:
        """Sees each entry first. False keeps one that is no data point out of the groups."""
        return True

    def read_lines(self, lines: Lines, out: Output) -> None:
        is_screened = type(self).screen is not JsonLinesReader.screen
        if not is_screened and (group := _uniform_group(lines)):
            groups = without_misplaced_text([group], self.numeric_keys, out)
        else:
            groups = self._groups(lines, out)
        if groups:
            self.read_groups(groups, out)

    def _groups(self, lines: Lines, out: Output) -> list[Group]:
        entries, rows = [], []
        for row, text in enumerate(lines.data.splitlines()):
            try:
                found = [_decode_entry(text)]
            except (msgspec.DecodeError, RecursionError):
                found = list(self._recovered(lines[row], lines.is_tail, out))
            for entry in found:
                if self.screen(entry, out):
                    entries.append(entry)
                    rows.append(row)
        places = np.array(rows, np.int64)
        return grouped(entries, lines.records[places], lines.numbers[places], self.numeric_keys, out)

    def _recovered(self, line: Line, is_tail: bool, out: Output) -> Iterator[Entry]:
        """Reads a line that the strict decoder refused, for its bare NaN or glued records, or rejects it."""
        text = line.text.strip().removeprefix("\ufeff")
        if (entry := _entry_in(text)) is not None:
            yield entry
            return
        pieces = [(piece, _entry_in(piece)) for piece in _GLUED_START.split(text) if piece]
        yield from (entry for _, entry in pieces if entry is not None)
        damaged = [piece for piece, entry in pieces if entry is None]
        if self.allows_chatter:
            damaged = [piece for piece in damaged if piece.startswith('{"') or '": ' in piece]
        if damaged and not is_tail:
            out.reject(line, "the line is not a whole JSON object; correct or delete it")


@lru_cache(maxsize=64)
def _row_decoder(keys: tuple[str, ...], types: tuple[type, ...]) -> Callable[[bytes], list[msgspec.Struct]]:
    fields = [(f"field_{place}", str if kind is str else float) for place, kind in enumerate(types)]
    rename = {field: key for (field, _), key in zip(fields, keys, strict=True)}
    row = msgspec.defstruct("Row", fields, rename=rename, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(row).decode_lines


def _uniform_group(lines: Lines) -> Group | None:
    """Decodes a block quickly as one group, if every line has the first one's keys and types."""
    # Where each line opens an object, a count of them shows that none holds two.
    openings = np.frombuffer(lines.data, np.uint8)[lines.offsets[:-1]]
    if len(lines) < MIN_UNIFORM_LINES or (openings != ord("{")).any():
        return None
    try:
        first = _decode_entry(lines.data[: lines.offsets[1]])
        rows = _row_decoder(tuple(first), tuple(map(type, first.values())))(lines.data)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    if len(rows) != len(lines):
        return None
    cells = joined(map(msgspec.structs.astuple, rows))
    n_keys, texts = len(first), {}
    for place, (key, value) in enumerate(first.items()):
        if isinstance(value, str):
            texts[key], cells[place::n_keys] = cells[place::n_keys], [0.0] * len(rows)
            if not is_plain_text(key, texts[key]):
                return None
    # The numbers are taken in the order in which they lie in memory, which is twice as quick.
    columns = as_floats(cells).reshape(len(rows), n_keys).T.copy()
    numbers = {key: column for key, column in zip(first, columns, strict=True) if key not in texts}
    return Group(lines.records, lines.numbers, numbers, texts, tuple(first))


def _entry_in(text: str) -> Entry | None:
    if not text.startswith("{"):
        return None
    try:
        entry: Entry = load_json(text)
    except ValueError as error:
        if str(error) == TOO_DEEP:
            raise BadFile(TOO_DEEP) from None
        return None
    return entry


@lru_cache(maxsize=1)
def first_entries(probe: Probe) -> list[Entry]:
    """The objects on a file's first lines, for telling formats apart."""
    entries = []
    for line in probe.first_lines:
        with suppress(BadFile):
            entries.append(_entry_in(line.strip()))
    return [entry for entry in entries if entry is not None]


def entries_if(probe: Probe, *needles: bytes) -> list[Entry]:
    """`first_entries` of a file that holds any needle. Other files are not decoded, and give none."""
    return first_entries(probe) if not probe.is_binary and probe.holds(*needles) else []
