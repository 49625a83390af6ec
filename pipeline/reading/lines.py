"""A block of text cut into records at newlines and carriage returns."""

from collections.abc import Iterator
from copy import copy
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.reading import compute as pc
from pipeline.reading.source import decode
from pipeline.records import Integers
from pipeline.regexes import Regex

CACHED_BYTES = 1 << 17
"""Working on a block in pieces of this size keeps them in the processor's cache."""
_ESCAPE_CODE = Regex(rb"\x1b\[[0-?]*[ -/]*[@-~]")


class Line(NamedTuple):
    record: int
    number: int
    """Counted as `grep -n` does."""
    text: str
    """Without its terminator."""


def cleaned(data: bytes) -> bytes:
    """Valid UTF-8 with no colour codes, NUL padding or CRLF."""
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    if b"\x1b" in data:
        data = _ESCAPE_CODE.sub(b"", data)
    if b"\r" in data and _has_crlf(data):
        data = data.replace(b"\r\n", b"\n")
    return data if data.isascii() or _is_large_utf8(data) else decode(data).encode()


def _has_crlf(data: bytes) -> bool:
    """Five times as quick as `in`, for the bars that end each redraw in a lone carriage return."""
    pairs = (np.frombuffer(data, "<u2", (len(data) - start) // 2, start) for start in (0, 1))
    return any((found == 0x0A0D).any() for found in pairs)


def _is_large_utf8(data: bytes) -> bool:
    """Whether a block is large and valid UTF-8. Arrow checks six times faster than Python decodes."""
    if len(data) < 1 << 18:
        return False
    try:
        strings(data, np.array([0, len(data)], np.int64)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def places_of(characters: bytes, data: bytes) -> Integers:
    """Where any of these single bytes is."""
    codes, found = np.frombuffer(data, np.uint8), [np.empty(0, np.int64)]
    for start in range(0, len(codes), CACHED_BYTES):
        piece = codes[start : start + CACHED_BYTES]
        is_wanted = piece == characters[0]
        for other in characters[1:]:
            is_wanted |= piece == other
        found.append(is_wanted.nonzero()[0] + start)
    return np.concatenate(found)


def strings(data: Any, offsets: Integers) -> pa.Array:
    """The text between each offset and the next, without a copy."""
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def cut(data: bytes, starts: Integers, ends: Integers) -> pa.Array:
    """A copy of the text at these places, which must be in order."""
    if not len(starts):
        return strings(b"", np.zeros(1, np.int64))
    # The stretches between the pieces are strings too, and are then left out.
    pieces_and_gaps = strings(data, np.column_stack((starts, ends)).ravel())
    even = np.arange(0, 2 * len(starts), 2)
    return pc.taken(pieces_and_gaps, pa.Array.from_buffers(pa.int64(), len(even), [None, pa.py_buffer(even)]))


class Lines:
    """Records in order. Row `i` is `data[offsets[i] : offsets[i + 1]]`, terminator included."""

    def __init__(self, data: bytes, first_record: int = 1, first_number: int = 1, is_tail: bool = False):
        self.data = data = cleaned(data) + (b"\n" if is_tail else b"")
        self.is_tail = is_tail
        """The file's last line, which has no newline yet. If it looks cut, skip it and reject nothing."""
        codes = np.frombuffer(data, np.uint8)
        has_returns = b"\r" in data
        ends = places_of(b"\n\r" if has_returns else b"\n", data)
        self.offsets: Integers = np.concatenate(([0], ends + 1))
        self.records: Integers = np.arange(first_record, first_record + len(ends))
        newlines_before = (
            np.concatenate(([0], np.cumsum(codes[ends] == 10))) if has_returns else np.arange(len(ends) + 1)
        )
        self.numbers: Integers = first_number + newlines_before[:-1]
        self.next_number = first_number + int(newlines_before[-1])

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, row: int) -> Line:
        text = self.data[self.offsets.item(row) : self.offsets.item(row + 1) - 1].decode()
        return Line(self.records.item(row), self.numbers.item(row), text)

    def __iter__(self) -> Iterator[Line]:
        texts = self.data.decode().replace("\r", "\n").split("\n")
        fields = zip(self.records.tolist(), self.numbers.tolist(), texts, strict=False)
        return map(tuple.__new__, repeat(Line), fields)  # As `Line(...)`, without a call in Python.

    def part(self, rows: Integers, starts: Integers | None = None) -> "Lines":
        """Some of the records, each from its offset in `starts` on."""
        if starts is None and len(rows) == len(self):
            return self
        starts, ends, part = (
            self.offsets[rows] if starts is None else starts,
            self.offsets[rows + 1],
            copy(self),
        )
        part.offsets = np.concatenate(([0], np.cumsum(ends - starts)))
        part.data = cut(self.data, starts, ends).buffers()[2][: part.offsets[-1]].to_pybytes()
        part.records, part.numbers = self.records[rows], self.numbers[rows]
        return part

    def rows_containing(self, *needles: bytes, first_row: int = 0, end_row: int = -1) -> Integers:
        found, end = [], int(self.offsets[end_row])
        for needle in needles:
            at = self.data.find(needle, self.offsets[first_row], end)
            while at >= 0:
                found.append(at)
                at = self.data.find(needle, at + len(needle), end)
        rows = np.searchsorted(self.offsets, np.sort(np.array(found, np.int64)), "right") - 1
        return rows[np.diff(rows, prepend=-1) > 0]

    def containing(self, *needles: bytes, first_row: int = 0) -> Iterator[Line]:
        """The records that hold any needle, in order. Far quicker than testing each one."""
        return map(self.__getitem__, self.rows_containing(*needles, first_row=first_row).tolist())
