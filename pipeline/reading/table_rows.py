"""Parses a table's rows into columns: a block at once where it is plain, else cell by cell."""

from dataclasses import dataclass

import numpy as np

from pipeline.reading.cells import NO_VALUE, SPREADSHEET_ERROR, AmbiguousCell
from pipeline.reading.columns import Column, Texts, is_measure, is_position, role_of
from pipeline.reading.lines import Line, Lines
from pipeline.reading.table_shape import DIGIT, SPACES, Shape, is_date
from pipeline.records import Integers, Mask

_LONGEST_TEXT = 200
_REMEDY = "correct or delete the row"


@dataclass
class Rows:
    record: Integers
    line: Integers
    numbers: dict[str, Column]
    texts: dict[str, Texts]
    """The columns that the reader asked to have as text."""

    def __len__(self) -> int:
        return len(self.record)

    def __getitem__(self, chosen: Mask | Integers) -> "Rows":
        return Rows(
            self.record[chosen],
            self.line[chosen],
            {name: Column(c.values[chosen], c.filled[chosen], c.unit) for name, c in self.numbers.items()},
            {name: texts[chosen] for name, texts in self.texts.items()},
        )


class BadRow(ValueError):
    """A line is no row under the present header. The message gives the cause and the remedy."""


class RowParser:
    """Collects rows that share a header."""

    def __init__(self, shape: Shape, text_names: list[str]) -> None:
        self.lines: list[Line] = []
        self.undated: list[tuple[Line, str]] = []
        """Rows kept without their time, with the reason."""
        self._shape = shape
        named = [(index, name) for index, name in enumerate(shape.names) if name]
        self._texts = [(index, name) for index, name in named if name in text_names]
        self._numbers = [(index, name) for index, name in named if name not in text_names]
        self._positions = [index for index, name in named if is_position(name)]
        self._plain_names = {name for _, name in named if shape.mark != "," and role_of(name) is None}
        self._values: list[list[float | None]] = []
        self._labels: list[list[str]] = []

    def add(self, line: Line, cells: list[str]) -> None:
        if len(cells) != len(self._shape.names):
            raise BadRow(
                f"the row has {len(cells)} cells and the header {len(self._shape.names)}; if the columns "
                f"changed, put a new header above it, or else {_REMEDY}"
            )
        if not any(DIGIT.search(cells[index]) for index in self._positions):
            raise BadRow(f"the row has no number for its step or epoch; {_REMEDY}")
        self._values.append([self._value(line, name, cells[index]) for index, name in self._numbers])
        self._labels.append([cells[index][:_LONGEST_TEXT] for index, _ in self._texts])
        self.lines.append(line)

    def _value(self, line: Line, name: str, cell: str) -> float | None:
        is_numeric = self._shape.is_numeric.get(name)
        if cell in NO_VALUE or is_numeric is False:
            return None
        is_plain = name in self._plain_names or (cell.isdecimal() and not is_date(name))
        if is_numeric and is_plain and "_" not in cell:
            try:
                return float(cell)
            except ValueError:
                pass  # It may still be a number, spelt some other way.
        try:
            value = self._shape.number(name, cell)
        except AmbiguousCell as doubt:
            if role_of(name) != "time":
                raise BadRow(f"{name} {doubt}") from None
            self.undated.append((line, str(doubt)))
            return None
        if value is None and (is_numeric or is_position(name) or SPREADSHEET_ERROR.fullmatch(cell)):
            raise BadRow(f"{name} is '{cell[:40]}', which is not a number; {_REMEDY}")
        if value is not None or not is_measure(name):
            self._shape.is_numeric[name] = value is not None
        return value

    def rows(self) -> Rows:
        numbers = {}
        for (_, name), cells in zip(self._numbers, zip(*self._values, strict=True), strict=True):
            numbers[name] = Column(np.array(cells, float), np.array([cell is not None for cell in cells]))
        labels = zip(self._texts, zip(*self._labels, strict=True), strict=True)
        return Rows(
            np.array([line.record for line in self.lines]),
            np.array([line.number for line in self.lines]),
            numbers,
            {name: np.array(cells) for (_, name), cells in labels},
        )


def parse_in_bulk(lines: Lines, first: int, shape: Shape, text_names: list[str]) -> Rows | None:
    """The rows from `first` on, through Arrow. None unless every one of them is plain."""
    if shape.mark == "," or shape.separator == SPACES or b'"' in lines.data:
        return None
    import pyarrow as pa
    from pyarrow import csv

    types = {name: pa.float64() for name in shape.names if name and shape.is_numeric.get(name, True)}
    types |= {name: pa.string() for name in text_names}
    try:
        table = csv.read_csv(
            pa.py_buffer(lines.data).slice(int(lines.offsets[first])),
            csv.ReadOptions(column_names=shape.names, use_threads=False, block_size=len(lines.data)),
            csv.ParseOptions(delimiter=shape.separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=list(NO_VALUE)),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != len(lines) - first:
        return None
    numbers, texts = {}, {}
    for name in types:
        array = table[name].combine_chunks()
        if name in text_names:
            texts[name] = np.array([text.strip()[:_LONGEST_TEXT] for text in array.to_pylist()])
            continue
        validity, data = array.buffers()
        present = np.ones(len(array), bool)
        if array.null_count:
            present = np.unpackbits(np.frombuffer(validity, np.uint8), None, len(array), "little").view(bool)
        numbers[name] = Column(np.where(present, np.frombuffer(data, float, len(array)), np.nan), present)
    positions = [np.isfinite(column.values) for name, column in numbers.items() if is_position(name)]
    has_serial_dates = any(is_date(name) and (column.values < 1e6).any() for name, column in numbers.items())
    if has_serial_dates or not np.any(positions, axis=0).all():
        return None
    shape.is_numeric |= {name: True for name, column in numbers.items() if column.filled.any()}
    return Rows(lines.records[first:], lines.numbers[first:], numbers, texts)
