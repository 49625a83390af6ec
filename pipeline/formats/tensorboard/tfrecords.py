"""Finds and verifies the records of an event file.

A record is a 64-bit length, the length's checksum, the payload, and the payload's checksum.
"""

import struct
from bisect import bisect_left
from functools import cache
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from pipeline.records import Integers
from pipeline.regexes import Regex

HEADER_BYTES = 12
OVERHEAD_BYTES = 16
_HEADER = struct.Struct("<QI")
_MASK_DELTA = 0xA282EAD8
_ALL_ONES = 0xFFFFFFFF
_LENGTH_PADDING = Regex(rb"\0\0\0\0(?!\0)")


class Records(NamedTuple):
    """The records at the start of a block. A damaged stretch counts as one record."""

    bounds: Integers
    """Where each starts, and then where the last one ends."""
    damaged: list[int]
    """Indexes of those that fail a checksum."""


def windows(buffer: bytes | NDArray[np.uint8], width: int) -> NDArray[np.void]:
    """Item `i` is the `width` bytes from offset `i`. Unlike numbers, these index quickly when unaligned."""
    return np.ndarray(max(0, len(buffer) - width + 1), f"V{width}", buffer, strides=(1,))


def _checksum(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & _ALL_ONES


def _remainder(data: Any) -> int:
    """CRC-32C without its inversions, which makes it linear. It is 0 for data that ends in its own."""
    crc: int = google_crc32c.extend(_ALL_ONES, data)
    return crc ^ _ALL_ONES


def payload_length(data: bytes, start: int = 0) -> int | None:
    """None unless an intact header is at `start`."""
    if start + HEADER_BYTES > len(data):
        return None
    length, checksum = _HEADER.unpack_from(data, start)
    return int(length) if _checksum(data[start : start + 8]) == checksum else None


def _next_header(data: bytes, after: int) -> int | None:
    for padding in _LENGTH_PADDING.finditer(data, after + 5):
        # The checksum that follows the length may itself begin with a zero.
        for start in (padding.end() - 9, padding.end() - 8):
            if start > after and payload_length(data, start) is not None:
                return start
    return None


@cache
def _tables() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """By payload length: the header's checksum, and what turns the payload's CRC into the remainder."""
    checksums, patches = [], []
    for length in range(256):
        checksums.append(_checksum(length.to_bytes(8, "little")))
        zeros = bytes(length)
        patches.append(_remainder(_HEADER.pack(length, checksums[-1]) + zeros) ^ google_crc32c.value(zeros))
    return np.array(checksums, np.uint32), np.array(patches, np.uint32)


class _ShortRecords:
    """Every record of under 256 bytes in a block, found at once and verified a stretch at a time.

    In a copy of the block, each stored checksum is changed into the remainder of its whole record.
    An intact record then leaves no remainder, and neither does a stretch of them.
    """

    def __init__(self, data: bytes) -> None:
        checksums, patches = _tables()
        octets = np.frombuffer(data, np.uint8)
        words = np.frombuffer(data, "<u4", len(data) // 4)
        # The seven zeros after a short length cover one aligned word; the length is in the word before.
        before = np.flatnonzero(words[1:-2] == 0)
        word = words.take(before)
        starts = before * 4 + ((word > 0xFF).view(np.uint8) + (word > 0xFFFF) + (word > 0xFFFFFF))
        starts = starts[: np.searchsorted(starts, len(data) - OVERHEAD_BYTES, side="right")]
        lengths = octets.take(starts)
        ends = starts + lengths + OVERHEAD_BYTES
        is_record = ends <= len(data)
        # Where each follows the last, none is a chance run of zeros, and a bad header spoils the remainder.
        if not (ends[:-1] == starts[1:]).all():
            is_record &= windows(data, 4)[starts + 8].view("<u4") == checksums.take(lengths)
        if not is_record.all():
            starts, lengths, ends = starts[is_record], lengths[is_record], ends[is_record]

        self._patched = octets.copy()
        trailers, places = windows(self._patched, 4), ends - 4
        rotated = trailers[places].view("<u4") - np.uint32(_MASK_DELTA)
        trailers[places] = ((rotated << 15 | rotated >> 17) ^ patches.take(lengths)).view("V4")
        self._starts: Integers = starts
        self._ends: Integers = ends
        self._last_of_stretch = [*np.flatnonzero(ends[:-1] != starts[1:]).tolist(), len(starts) - 1]

    def ends_from(self, start: int) -> Integers:
        """The ends of the records that follow one another from `start`."""
        first = int(self._starts.searchsorted(start))
        if first == len(self._starts) or self._starts[first] != start:
            return self._ends[:0]
        return self._ends[first : self._last_of_stretch[bisect_left(self._last_of_stretch, first)] + 1]

    def are_intact(self, start: int, end: int) -> bool:
        return _remainder(self._patched[start:end]) == 0


def find_records(data: bytes) -> Records:
    """Stops at a record that is cut short, or at damage that no header follows."""
    short = _ShortRecords(data)
    bounds: list[Integers | list[int]] = [[0]]
    damaged: list[int] = []
    start = n_records = suspect_until = 0
    while start + OVERHEAD_BYTES <= len(data):
        if start >= suspect_until and len(ends := short.ends_from(start)):
            suspect_until = int(ends[-1])
            if short.are_intact(start, suspect_until):
                bounds.append(ends)
                start, n_records = suspect_until, n_records + len(ends)
                continue
        length = payload_length(data, start)
        end = None if length is None else start + length + OVERHEAD_BYTES
        if end and end > len(data):
            break
        if not end or _checksum(data[start + HEADER_BYTES : end - 4]) != int.from_bytes(
            data[end - 4 : end], "little"
        ):
            # Even an intact length is not trusted: the record may have been cut and then appended to.
            if (end := _next_header(data, start)) is None:
                break
            damaged.append(n_records)
        bounds.append([end])
        start, n_records = end, n_records + 1
    return Records(np.concatenate(bounds), damaged)


def is_cut_short(tail: bytes) -> bool:
    """Whether what follows the last record is one still being written. A crash can leave zeros there."""
    written = tail.rstrip(b"\0")
    length = payload_length(tail)
    return len(written) < (HEADER_BYTES if length is None else length + OVERHEAD_BYTES)
