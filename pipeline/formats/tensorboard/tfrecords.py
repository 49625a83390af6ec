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

from pipeline.reading.lines import CACHED_BYTES
from pipeline.records import Integers
from pipeline.regexes import Regex

HEADER_BYTES = 12
OVERHEAD_BYTES = 16
FIRST_SPAN_BYTES = 48 * 1024
MIN_ROUNDS = 1000
"""A shorter cycle saves less than it costs to treat it apart."""
_MOST_RECORDS_IN_A_ROUND = 64
_LONGEST_SHORT_BYTES = 255 + OVERHEAD_BYTES
_HEADER = struct.Struct("<QI")
_MASK_DELTA = 0xA282EAD8
_ALL_ONES = 0xFFFFFFFF
_LENGTH_PADDING = Regex(rb"\0\0\0\0(?!\0)")


class Cycle(NamedTuple):
    """Records whose sizes repeat in rounds, as when a loop logs the same tags at every step.

    Their fields lie at even distances, so they can be read where they are instead of being gathered.
    """

    first: int
    end: int
    """Indexes of records."""
    round_size: int


class Records(NamedTuple):
    """The records at the start of a block. A damaged stretch counts as one record."""

    bounds: Integers
    """Where each starts, and then where the last one ends."""
    damaged: list[int]
    """Indexes of those that fail a checksum."""
    cycles: list[Cycle]


def windows(buffer: bytes | memoryview | NDArray[np.uint8], width: int) -> NDArray[np.void]:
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


def _patch(trailers: NDArray[np.void], places: Integers, lengths: NDArray[np.uint8]) -> None:
    """Changes the stored checksums at these places into the remainders of their whole records.

    An intact record then leaves no remainder, and neither does a stretch of them.
    """
    rotated = trailers[..., places].view("<u4") - np.uint32(_MASK_DELTA)
    trailers[..., places] = ((rotated << 15 | rotated >> 17) ^ _tables()[1].take(lengths)).view("V4")


class _ShortRecords:
    """Every record of under 256 bytes in a span of a block, found at once and verified in stretches."""

    def __init__(self, block: bytes, start: int, end: int) -> None:
        start -= start % 4  # Aligned words are quicker to search.
        self._offset, data = start, memoryview(block)[start:end]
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
            is_record &= windows(data, 4)[starts + 8].view("<u4") == _tables()[0].take(lengths)
        if not is_record.all():
            starts, lengths, ends = starts[is_record], lengths[is_record], ends[is_record]

        self._patched = octets.copy()
        _patch(windows(self._patched, 4), ends - 4, lengths)
        self._starts: Integers = starts + start
        self._ends: Integers = ends + start
        self._last_of_stretch = [*np.flatnonzero(ends[:-1] != starts[1:]).tolist(), len(starts) - 1]

    def ends_from(self, start: int) -> Integers:
        """The ends of the records that follow one another from `start`."""
        first = int(self._starts.searchsorted(start))
        if first == len(self._starts) or self._starts[first] != start:
            return self._ends[:0]
        return self._ends[first : self._last_of_stretch[bisect_left(self._last_of_stretch, first)] + 1]

    def are_intact(self, start: int, end: int) -> bool:
        return _remainder(self._patched[start - self._offset : end - self._offset]) == 0


def _rounds_after(data: bytes, ends: Integers) -> Integers | None:
    """The ends of the intact records that go on repeating the sizes of these, with a row for each round."""
    sizes = np.diff(ends[-2 * _MOST_RECORDS_IN_A_ROUND - 1 :]).tolist()
    n_sizes = next((n for n in range(1, len(sizes) // 2 + 1) if sizes[n:] == sizes[:-n]), None)
    if n_sizes is None:
        return None
    start, edges = int(ends[-1]), np.cumsum([0, *sizes[-n_sizes:]])
    lengths, stride = (np.diff(edges) - OVERHEAD_BYTES).astype(np.uint8), int(edges[-1])
    rounds = np.frombuffer(data, np.uint8, (len(data) - start) // stride * stride, start).reshape(-1, stride)
    # Most attempts fail, and one far round shows it.
    if len(rounds) < MIN_ROUNDS or (rounds[MIN_ROUNDS - 1, edges[:-1]] != lengths).any():
        return None
    n_rounds, n_cached = 0, 2 * CACHED_BYTES // stride
    while n_rounds < len(rounds):
        piece = rounds[n_rounds : n_rounds + n_cached].copy()
        if (differs := piece[:, edges[:-1]] != lengths).any():
            piece = piece[: differs.argmax() // n_sizes]
        _patch(np.ndarray((len(piece), stride - 3), "V4", piece, strides=(stride, 1)), edges[1:] - 4, lengths)
        n_intact = 0 if _remainder(piece.ravel()) else len(piece)
        n_rounds += n_intact
        if n_intact < n_cached:
            break
    return start + stride * np.arange(n_rounds)[:, None] + edges[1:] if n_rounds >= MIN_ROUNDS else None


def find_records(data: bytes) -> Records:
    """Stops at a record that is cut short, or at damage that no header follows."""
    bounds: list[Integers | list[int]] = [[0]]
    damaged: list[int] = []
    cycles: list[Cycle] = []
    start = n_records = suspect_until = span_end = 0
    span_bytes = FIRST_SPAN_BYTES
    while start + OVERHEAD_BYTES <= len(data):
        if start >= span_end:
            # A cycle is looked for after each span, and ever more rarely where there is none.
            span_end, span_bytes = start + span_bytes, 4 * span_bytes
            short = _ShortRecords(data, start, span_end)
        if start >= suspect_until and len(ends := short.ends_from(start)):
            suspect_until = int(ends[-1])
            if short.are_intact(start, suspect_until):
                bounds.append(ends)
                start, n_records = suspect_until, n_records + len(ends)
                is_span_done = span_end - start < _LONGEST_SHORT_BYTES
                if is_span_done and (rounds := _rounds_after(data, ends)) is not None:
                    bounds.append(rounds.ravel())
                    cycles.append(Cycle(n_records, n_records + rounds.size, rounds.shape[1]))
                    start, n_records, span_bytes = int(rounds[-1, -1]), cycles[-1].end, FIRST_SPAN_BYTES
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
    return Records(np.concatenate(bounds), damaged, cycles)


def is_cut_short(tail: bytes) -> bool:
    """Whether what follows the last record is one still being written. A crash can leave zeros there."""
    written = tail.rstrip(b"\0")
    length = payload_length(tail)
    return len(written) < (HEADER_BYTES if length is None else length + OVERHEAD_BYTES)
