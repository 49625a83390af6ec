"""Finds the lines that differ only in their digits, and cuts numbers out of many lines at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pipeline.reading.lines import Lines
from pipeline.records import Floats, Integers

_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)


def masked(text: bytes) -> bytes:
    """The text with 0 for every digit."""
    return text.translate(_ZEROED)


class Masks:
    """Groups lines by their mask. Whatever is found in one line stands at the same place in its fellows."""

    ids: Integers
    """The group of each row. Groups are numbered as they first appear."""
    first_rows: Integers

    def __init__(self, lines: Lines) -> None:
        self._lines, self._masked = lines, masked(lines.data)
        self._group(self._masked)

    def texts(self) -> list[bytes]:
        """Each group's mask, without its terminator."""
        offsets = self._lines.offsets
        starts, ends = offsets[self.first_rows].tolist(), offsets[self.first_rows + 1].tolist()
        return [self._masked[start : end - 1] for start, end in zip(starts, ends, strict=True)]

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
        codes = np.frombuffer(self._masked, np.uint8).copy()
        codes[at] = np.frombuffer(self._lines.data, np.uint8)[at]
        self._group(codes)

    def _group(self, data: Any) -> None:
        indices = _strings(data, self._lines.offsets).dictionary_encode().indices
        self.ids = np.frombuffer(indices.buffers()[1], np.int32, len(indices)).astype(np.int64)
        self.first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(self.ids), prepend=-1))


def _strings(data: Any, offsets: Integers) -> Any:
    import pyarrow as pa

    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def _cut(data: bytes, starts: Integers, ends: Integers) -> Any:
    import pyarrow as pa

    # The stretches between the pieces are strings too, and are then left out.
    pieces_and_gaps = _strings(data, np.column_stack((starts, ends)).ravel())
    even = np.arange(0, 2 * len(starts), 2)
    return pieces_and_gaps.take(pa.Array.from_buffers(pa.int64(), len(even), [None, pa.py_buffer(even)]))


def numbers_at(data: bytes, starts: Integers, ends: Integers) -> Floats:
    """The plain decimal numbers at these places, which must be in order."""
    return np.frombuffer(_cut(data, starts, ends).cast("float64").buffers()[1], np.float64, len(starts))


def changes_at(data: bytes, starts: Integers, ends: Integers) -> Integers:
    """The indexes of the places whose text differs from that of the place before, the first included."""
    indices = _cut(data, starts, ends).dictionary_encode().indices
    return np.flatnonzero(np.diff(np.frombuffer(indices.buffers()[1], np.int32, len(starts)), prepend=-1))
