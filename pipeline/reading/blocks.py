"""Reads a text of many like blocks of lines, such as one for each utterance, a column at a time."""

import re
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.reading.lines import Lines
from pipeline.records import Integers


class Blocks:
    """Each block opens with a heading and has a line of counts. A block that has none is left out."""

    def __init__(
        self, lines: Lines, heading: str, label: str, counts: str, first_row: int = 0, end_row: int = -1
    ) -> None:
        """`heading` and `label` are how those two lines start. The groups of `counts` are numbers."""
        offsets = lines.offsets[first_row : end_row + 1 or None]
        self._rows = pa.LargeStringArray.from_buffers(
            len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(lines.data)
        )
        opening = self._opening = self._starting_with(heading)
        # Arrow extracts only named groups.
        names = count()
        pattern = re.sub(r"\((?=\\d)", lambda _: f"(?P<n{next(names)}>", counts)
        found = pc.extract_regex(self._gathered(label), pattern)
        is_whole = self._is_whole = found.is_valid().to_numpy(zero_copy_only=False)
        self.numbers: list[Integers] = [
            column.cast(pa.int64()).to_numpy() for column in found.filter(is_whole).flatten()
        ]
        """One array for each group of `counts`."""
        self.line_numbers: Integers = lines.numbers[first_row + opening[is_whole]]
        self.headings = _after(self._rows.take(opening[is_whole]), len(heading))

    def text(self, label: str, continued: str | None = None) -> pa.Array:
        """What follows `label` in each block. Where it wraps, it or `continued` starts the next line."""
        return self._gathered(label, continued).filter(self._is_whole)

    def _gathered(self, label: str, continued: str | None = None) -> pa.Array:
        rows = self._starting_with(label)
        texts = _after(self._rows.take(rows), len(label))
        if continued and len(more := self._starting_with(continued)):
            rows = np.concatenate((rows, more))
            order = rows.argsort()
            texts = pa.concat_arrays([texts, _after(self._rows.take(more), len(continued))]).take(order)
            rows = rows[order]
        bounds = np.append(np.searchsorted(rows, self._opening), len(rows)).astype(np.int32)
        if np.array_equal(bounds, np.arange(len(bounds))):
            return texts
        return pc.binary_join(pa.ListArray.from_arrays(bounds, texts), " ")

    def _starting_with(self, prefix: str) -> Integers:
        return np.flatnonzero(pc.starts_with(self._rows, prefix).to_numpy(zero_copy_only=False))


def _after(rows: pa.Array, n_bytes: int) -> pa.Array:
    rest = pc.binary_replace_slice(rows, 0, n_bytes, "")
    return pc.ascii_trim_whitespace(rest).cast(pa.string())
