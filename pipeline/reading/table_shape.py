"""Finds a table's header, separator and way of writing numbers, from its first lines."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import msgspec

from pipeline.reading.cells import (
    NO_VALUE,
    AmbiguousCell,
    DecimalMark,
    cell_number,
    cell_time,
    decimal_mark,
    is_day_first,
)
from pipeline.reading.columns import folded, is_measure, is_position, role_of
from pipeline.reading.format import Probe
from pipeline.reading.lookalikes import is_code_or_prose
from pipeline.regexes import Regex

CONFLICT_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
DIGIT = Regex(r"\d")
SPACES = " "
"""As a separator: any run of white space."""

_SEPARATORS = (",", ";", "\t", "|", SPACES)
_CELLS_TO_JUDGE_BY = 9
# A spreadsheet stores a date as a count of days. These are the ones in this century.
_SPREADSHEET_DAYS = (36_526, 73_050)
_SPREADSHEET_DAY_OF_1970 = 25_569
# Not a metric's own parameter, as in CatBoost's column `Quantile:alpha=0.3`.
_ASSIGNMENT = Regex(r"(epoch|step|iter)s?[=: ] ?\d+\b[^=]{0,200}=|(?<![\w:])\w*[a-z][=:] ?\d+\.\d", re.I)
_FLAG = Regex(r"(?i)\d[%s]?(?: *\|)?( *[*★✓✔] *|[^\w|\t]+(?:(?:new|best|model|saved|improved)\W*)+)$")
_JSON_MEMBER = Regex(r'\s*"[^"]*":')
_MAY_BE_HEADER = Regex(r"ep|ite?r|update|val_loss", re.I)


class Shape(msgspec.Struct):
    separator: str
    names: list[str]
    """Empty for a column without a name, which is not read."""
    header_row: int = 0
    """Its index among the lines that the shape was found in."""
    opening: dict[str, list[str]] = {}
    """Each column's cells in the first rows."""
    mark: DecimalMark | None = None
    day_first: bool | None = None
    is_numeric: dict[str, bool] = {}
    """A column is absent until it has held a number, or text under a name that is no measure's."""

    def cells(self, line: str) -> list[str]:
        """A row's cells, less a flag such as `<- best` and any empty ones past the header's end."""
        cells = split_cells(line, self.separator)
        may_have_flag = self.separator not in ",;" and len(cells) >= len(self.names)
        if may_have_flag and not line[-1:].isdigit() and (flag := _FLAG.search(line[-40:])):
            plain = split_cells(line.removesuffix(flag[1]), self.separator)
            cells = plain if len(plain) >= len(self.names) else cells
        while len(cells) > len(self.names) and not cells[-1]:
            cells.pop()
        if len(cells) < len(self.names) and not any(self.names[len(cells) :]):
            cells += [""] * (len(self.names) - len(cells))
        return cells

    def later_header(self, line: str) -> list[str] | None:
        """The names in `line` if it is this table's header again, perhaps with other columns."""
        names = _header_names(line, self.separator) or []
        return names if any(is_position(name) and name in self.names for name in names) else None

    def number(self, name: str, cell: str) -> float | None:
        """None if the cell is text. Raises AmbiguousCell."""
        role = role_of(name)
        value = cell_number(cell, self.mark, is_count=role in ("step", "batch"))
        if value is None and role == "epoch":
            return cell_number(cell, self.mark, is_count=True)
        if role != "time":
            return value
        if value is None:
            return cell_time(cell, self.day_first)
        is_serial_date = is_date(name) and _SPREADSHEET_DAYS[0] <= value <= _SPREADSHEET_DAYS[1]
        return round((value - _SPREADSHEET_DAY_OF_1970) * 86_400.0, 0) if is_serial_date else value

    def holds_number(self, name: str, cell: str) -> bool:
        with suppress(AmbiguousCell):
            return self.number(name, cell) is not None
        return True

    def first_numbers(self, name: str) -> list[float | None]:
        """The column's opening cells, by its name in lower case."""
        cells = next((cells for found, cells in self.opening.items() if found.lower() == name), [])
        return [cell_number(cell, self.mark, is_count=True) for cell in cells]


def split_cells(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return line.split()
    if '"' in line:
        with suppress(csv.Error):
            quoted = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            return [cell.strip() for cell in quoted]
    return [cell.strip() for cell in line.split(separator)]


def is_date(name: str) -> bool:
    """Whether a small number in the column can only be a spreadsheet's date, and no duration."""
    return name.lower() in ("date", "datetime", "timestamp")


def _may_be_header(line: str) -> bool:
    is_named = _MAY_BE_HEADER.search(line) and not line.startswith(("{", *CONFLICT_MARKERS))
    return bool(is_named) and not (_JSON_MEMBER.match(line) or _ASSIGNMENT.search(line))


def _header_names(line: str, separator: str) -> list[str] | None:
    """The names in `line`, if it is the header of a table with a step or epoch."""
    if not _may_be_header(line):
        return None
    # numpy writes its header as a comment.
    names = split_cells(unicodedata.normalize("NFKC", line).lstrip("# "), separator)
    if not any(map(is_position, names)):
        # A Keras history saved through pandas keeps its epochs in the unnamed index.
        if names[0] or not {"loss", "val_loss"} <= set(names):
            return None
        names[0] = "epoch"
    if sum(map(bool, names)) < 2 or 2 * sum(name[:1].isdigit() for name in names) >= len(names) + 1:
        return None
    seen: dict[str, int] = {}
    for index, name in enumerate(names):
        seen[name] = seen.get(name, 0) + 1
        if name.startswith("Unnamed: "):
            names[index] = ""
        elif name and seen[name] > 1:
            names[index] = f"{name}.{seen[name] - 1}"
    return names


def find_shape(lines: Sequence[str]) -> Shape | None:
    """The table that most of `lines` belong to, from its header on. They must not be blank."""
    for index, line in enumerate(lines):
        for separator in _SEPARATORS if _may_be_header(line) else ():
            if names := _header_names(line, separator):
                shape = Shape(separator, names, index)
                if _fits(shape, lines[index + 1 :]):
                    return shape
    return None


def _fits(shape: Shape, lines: Sequence[str]) -> bool:
    """Learns the rest of the shape from the rows under its header, if they are rows."""
    split = [shape.cells(line) for line in lines if DIGIT.search(line) and not line.startswith("#")]
    if shape.separator == SPACES and 2 * sum(len(cells) == len(shape.names) for cells in split) < len(split):
        return False
    places = [index for index, name in enumerate(shape.names) if is_position(name)]
    # Rows may be damaged, or belong to a later header, and still show that this is a table.
    placed = [
        cells
        for cells in split
        if len(cells) > 1
        and any(shape.holds_number(shape.names[i], cells[i]) for i in places if i < len(cells))
    ]
    rows = [cells for cells in placed if len(cells) == len(shape.names)]
    if not rows:
        return not lines and shape.header_row == 0 and shape.separator != SPACES
    if 2 * len(placed if shape.separator != SPACES else rows) < len(split):
        return False

    columns = zip(shape.names, zip(*rows, strict=True), strict=True)
    shape.opening = {name: [cell[:200] for cell in cells] for name, cells in columns if name}
    every_cell = [cell for cells in shape.opening.values() for cell in cells]
    shape.mark = decimal_mark(every_cell)
    if shape.mark is None and shape.separator == ";" and not any("." in cell for cell in every_cell):
        shape.mark = ","
    shape.day_first = is_day_first(every_cell)
    for name, cells in shape.opening.items():
        filled = [cell for cell in cells if cell not in NO_VALUE][:_CELLS_TO_JUDGE_BY]
        n_numbers = sum(shape.holds_number(name, cell) for cell in filled)
        if n_numbers or (filled and not is_measure(name)):
            shape.is_numeric[name] = is_measure(name) or 2 * n_numbers >= len(filled)
    return True


@lru_cache(maxsize=1)
def shape_of(probe: Probe) -> Shape | None:
    """The table that a file opens with. Every table format asks, so the answer is kept."""
    return None if is_code_or_prose(probe) else find_shape(probe.first_lines)


def column_names(probe: Probe) -> list[str]:
    """The folded names in the header of the table that a file opens with, if there is one."""
    return [folded(name) for name in shape.names if name] if (shape := shape_of(probe)) else []
