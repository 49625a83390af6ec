"""Finds the lines that differ only in their digits, and cuts numbers out of many lines at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.reading import compute as pc
from pipeline.reading.lines import CACHED_BYTES, Lines, cut, strings
from pipeline.records import Floats, Integers

_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_CEILING = np.full(CACHED_BYTES, 256 - 10, np.uint8)


def masked(text: bytes) -> bytes:
    """The text with 0 for every digit."""
    return text.translate(_ZEROED)


def _masked_block(data: bytes) -> NDArray[np.uint8]:
    """`masked`, five times as quickly."""
    codes, result = np.frombuffer(data, np.uint8), np.empty(len(data), np.uint8)
    for start in range(0, len(data), CACHED_BYTES):
        # The digits become the highest bytes, which one ceiling makes alike.
        piece = np.subtract(codes[start : start + CACHED_BYTES], 58, out=result[start : start + CACHED_BYTES])
        np.minimum(piece, _CEILING[: len(piece)], out=piece)
        piece += 58
    return result


class Masks:
    """Groups lines by their mask. Whatever is found in one line stands at the same place in its fellows."""

    ids: Integers
    """The group of each row. Groups are numbered as they first appear."""
    first_rows: Integers

    def __init__(self, lines: Lines) -> None:
        self._lines, self._masked = lines, _masked_block(lines.data)
        self._group(self._masked)

    def texts(self) -> list[bytes]:
        """Each group's mask, without its terminator."""
        offsets, content = self._lines.offsets, self._masked.data
        starts, ends = offsets[self.first_rows].tolist(), (offsets[self.first_rows + 1] - 1).tolist()
        return [content[start:end].tobytes() for start, end in zip(starts, ends, strict=True)]

    def rows_containing(self, *needles: bytes) -> Integers:
        """As that of `Lines`, but each mask is searched only once."""
        distinct = self._lines.part(self.first_rows)
        is_found = np.zeros(len(distinct), bool)
        is_found[distinct.rows_containing(*(n for n in needles if b"0" not in masked(n)))] = True
        with_digits = self._lines.rows_containing(*(n for n in needles if b"0" in masked(n)))
        is_found = is_found[self.ids]
        is_found[with_digits] = True
        return np.flatnonzero(is_found)

    def unmask(self, places_in: Callable[[bytes], Sequence[int]]) -> None:
        """Divides the groups further, by the digits at the places that are given for each mask."""
        places = [places_in(text) for text in self.texts()]
        sizes = np.array([len(found) for found in places])
        if not sizes.any():
            return
        flat, per_row = np.array([place for found in places for place in found]), sizes[self.ids]
        rows = np.repeat(np.arange(len(per_row)), per_row)
        nth = np.arange(len(rows)) - (np.cumsum(per_row) - per_row)[rows]
        at = self._lines.offsets[rows] + flat[(np.cumsum(sizes) - sizes)[self.ids[rows]] + nth]
        codes = self._masked.copy()
        codes[at] = np.frombuffer(self._lines.data, np.uint8)[at]
        self._group(codes)

    def _group(self, data: Any) -> None:
        indices = pc.distinct_ids(strings(data, self._lines.offsets))
        self.ids = np.frombuffer(indices.buffers()[1], np.int32, len(indices)).astype(np.int64)
        self.first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(self.ids), prepend=-1))


def numbers_at(data: bytes, starts: Integers, ends: Integers) -> Floats:
    """The plain decimal numbers at these places, which must be in order."""
    return numbers_between(data, np.column_stack((starts, ends)).ravel()).copy()


def numbers_between(data: bytes, bounds: Integers) -> Floats:
    """As `numbers_at`, from starts and ends that alternate. The result is a view that cannot be written."""
    if not len(bounds):
        return np.empty(0)
    # They are cast where they stand, with the gaps between them marked null.
    buffers = map(pa.py_buffer, (bounds, data, b"\x55" * (len(bounds) // 8 + 1)))
    texts = pa.LargeStringArray.from_buffers(len(bounds) - 1, *buffers)
    return np.frombuffer(pc.converted(texts, pa.float64()).buffers()[1], np.float64, len(texts))[::2]


def counts_at(data: bytes, starts: Integers, widths: Integers) -> Integers:
    """The numbers of up to eight digits at these places, none of which is in the last seven bytes."""
    words = np.ndarray(max(len(data) - 7, 0), "<u8", data, strides=(1,))[starts]
    words <<= (64 - 8 * widths).view(np.uint64)
    # Neighbouring digits are joined, then pairs, then fours.
    for n, mask in ((1, 0x0F0F0F0F0F0F0F0F), (2, 0x00FF00FF00FF00FF), (4, 0x0000FFFF0000FFFF)):
        words &= mask
        words *= (10**n << 8 * n) + 1
        words >>= 8 * n
    return words.view(np.int64)


def changes_at(data: bytes, starts: Integers, ends: Integers) -> Integers:
    """The indexes of the places whose text differs from that of the place before, the first included."""
    indices = pc.distinct_ids(cut(data, starts, ends))
    return np.flatnonzero(np.diff(np.frombuffer(indices.buffers()[1], np.int32, len(starts)), prepend=-1))
