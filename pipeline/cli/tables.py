"""Lays rows out as aligned text. Nothing is ever cut short, because people copy ids and paths from here."""

import os
import sys
import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import zip_longest

import click

from pipeline.markup import printable, value_text

GAP = "  "
MIN_PROSE_WIDTH = 30
PROSE_COLUMNS = frozenset({"message", "reason", "caveat", "excerpt", "comment", "why"})


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]
    width: int
    is_numeric: bool

    def padded(self, text: str) -> str:
        padding = " " * (self.width - display_width(text))
        return padding + text if self.is_numeric else text + padding

    def lines(self, row: int) -> list[str]:
        cell = self.cells[row]
        return wrapped(cell, self.width) if self.name in PROSE_COLUMNS else [cell]


def terminal_width() -> int | None:
    """The terminal's width in characters. None in a pipe, where a row must stay on one line."""
    if not sys.stdout.isatty():
        return None
    columns = os.environ.get("COLUMNS", "")
    return int(columns) if columns.isdecimal() else os.get_terminal_size().columns or 80


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def wrapped(text: str, width: int | None, indent: str = "") -> list[str]:
    if width is None or len(text) <= width:
        return [text]
    return textwrap.wrap(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def table_lines(
    names: Sequence[str], rows: Sequence[Sequence[object]], width: int | None, optional: Collection[str] = ()
) -> Iterator[str]:
    """The rows as a table that fits `width`, or as one block of fields each if no table does.

    To make room it wraps prose, then drops `optional` columns, then puts paths below their rows.
    """
    columns = [_column(name, [row[i] for row in rows]) for i, name in enumerate(names)]
    fitted = columns if width is None else _fitted(columns, width, optional)
    paths = [] if fitted else [column for column in columns if column.name.endswith("_path")]
    if width and 0 < len(paths) < len(columns):
        fitted = _fitted([column for column in columns if column not in paths], width, optional)
    if fitted is None:
        for row in range(len(rows)):
            yield from field_lines([(column.name, column.cells[row]) for column in columns], width)
            yield ""
        return
    yield click.style(GAP.join(column.padded(column.name) for column in fitted).rstrip(), bold=True)
    yield click.style(GAP.join("-" * column.width for column in fitted), dim=True)
    for row in range(len(rows)):
        for parts in zip_longest(*(column.lines(row) for column in fitted), fillvalue=""):
            yield GAP.join(column.padded(part) for column, part in zip(fitted, parts, strict=True)).rstrip()
        yield from (GAP + path.cells[row] for path in paths if path.cells[row])


def field_lines(fields: Sequence[tuple[str, object]], width: int | None) -> Iterator[str]:
    """Names down the left, and a value beside each."""
    names = _column("", [name for name, _ in fields])
    for name, (_, value) in zip(names.cells, fields, strict=True):
        room = max(width - names.width - len(GAP), MIN_PROSE_WIDTH) if width else None
        lines = wrapped(value_text(value), room if name in PROSE_COLUMNS else None)
        for label, line in zip_longest([name], lines, fillvalue=""):
            yield f"{click.style(names.padded(label), dim=True)}{GAP}{line}".rstrip()


def _column(name: str, values: Sequence[object]) -> Column:
    name, cells = printable(name), [value_text(value) for value in values]
    is_numeric = {type(value) for value in values} - {type(None)} <= {int, float, Decimal}
    return Column(name, cells, max(map(display_width, [name, *cells])), is_numeric and any(cells))


def _fitted(columns: list[Column], width: int, optional: Collection[str]) -> list[Column] | None:
    excess = sum(column.width for column in columns) + len(GAP) * (len(columns) - 1) - width
    narrowed = []
    for column in columns:
        spare = column.width - MIN_PROSE_WIDTH if column.name in PROSE_COLUMNS else 0
        cut = max(0, min(spare, excess))
        narrowed.append(replace(column, width=column.width - cut))
        excess -= cut
    if excess <= 0:
        return narrowed
    last = next((column for column in reversed(columns) if column.name in optional), None)
    return _fitted([column for column in columns if column is not last], width, optional) if last else None
