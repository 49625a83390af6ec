"""Reads a text of many like blocks of lines, such as one for each utterance, a column at a time."""

import re

import numpy as np
import pyarrow as pa

from pipeline.reading import compute as pc
from pipeline.reading.lines import Lines, strings
from pipeline.reading.masks import Masks, numbers_at
from pipeline.records import Integers, Mask


class Blocks:
    """Each block opens with a heading and has a line of counts. A block that has none is left out."""

    def __init__(
        self, lines: Lines, heading: str, label: str, counts: str, first_row: int = 0, end_row: int = -1
    ) -> None:
        """`heading` and `label` are how those two lines start. The groups of `counts` give `numbers`."""
        self._rows = strings(lines.data, lines.offsets[first_row : end_row + 1 or None])
        opening = self._opening = self._starting_with(heading)
        is_whole, numbers = _counts_in(self._gathered(label), re.compile(counts.encode()))
        self._is_whole, self.numbers = is_whole, numbers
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


def _counts_in(texts: pa.Array, counts: re.Pattern[bytes]) -> tuple[Mask, list[Integers]]:
    """Which texts match, and each group's number in those. Each mask is searched once."""
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\n")[0]
    lines = Lines(joined.as_buffer().to_pybytes(), is_tail=len(texts) > 0)
    masks = Masks(lines)
    found = [counts.search(mask) for mask in masks.texts()]
    rows = np.flatnonzero(is_whole := np.array([*map(bool, found)], bool)[masks.ids])
    numbers = []
    for group in range(1, counts.groups + 1):
        spans = np.array([match.span(group) if match else (0, 0) for match in found], np.int64).reshape(-1, 2)
        starts, ends = lines.offsets[rows] + spans[masks.ids[rows]].T
        numbers.append(numbers_at(lines.data, starts, ends).astype(np.int64))
    return is_whole, numbers


def _after(rows: pa.Array, n_bytes: int) -> pa.Array:
    rest = pc.binary_replace_slice(rows, 0, n_bytes, "")
    return pc.ascii_trim_whitespace(rest).cast(pa.string())
