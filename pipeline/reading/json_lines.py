"""Reads files that hold one JSON object a line."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import ClassVar

import msgspec
import numpy as np

from pipeline.errors import BadFile
from pipeline.reading.entries import Entry, Group, grouped
from pipeline.reading.format import Probe
from pipeline.reading.lines import Line, Lines
from pipeline.reading.output import Output
from pipeline.reading.readers import LineReader
from pipeline.reading.settings import TOO_DEEP, load_json

_decode_entry = msgspec.json.Decoder(dict).decode
# A process that was killed mid-line leaves the next launch's first record on that line.
_GLUED_START = re.compile(r'(?<![:,\[])(?<![:,\[] )(?=\{")')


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
        groups = grouped(entries, lines.records[places], lines.numbers[places], self.numeric_keys, out)
        if groups:
            self.read_groups(groups, out)

    def _recovered(self, line: Line, is_tail: bool, out: Output) -> Iterator[Entry]:
        """What the strict decoder refused: bare NaN and Infinity, glued records, or damage."""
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
    try:
        found = (_entry_in(line.strip()) for line in probe.first_lines)
        return [entry for entry in found if entry is not None]
    except BadFile:
        return []
