"""Prints results to stdout in each `--format`, and notes to stderr."""

import json
import math
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import chain

import click

from pipeline.cli.tables import table_lines, terminal_width, wrapped
from pipeline.markup import UNPRINTABLE, markdown_table, printable, value_text
from pipeline.store.export import spreadsheet_text
from pipeline.store.queries import Record

FORMATS = ("table", "csv", "json", "markdown")
Rows = Iterable[Sequence[object]]


def print_rows(
    columns: Sequence[str], rows: Rows, output_format: str, optional: Collection[str] = ()
) -> None:
    """A table leaves out `optional` columns that are empty or do not fit."""
    match output_format:
        case "csv":
            _print_csv(columns, rows)
        case "json":
            _print_json(columns, rows)
        case "markdown":
            click.echo(markdown_table(columns, rows))
        case _:
            print_lines(table_lines(columns, list(rows), terminal_width(), optional))


def print_records(
    records: Iterable[Record], columns: Sequence[str], output_format: str, optional: Collection[str] = ()
) -> None:
    print_rows(columns, ([record[name] for name in columns] for record in records), output_format, optional)


def print_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines))


def print_heading(text: str) -> None:
    click.secho(printable(text), bold=True, fg="cyan")


def print_prose(text: str) -> None:
    print_lines(wrapped(printable(text), terminal_width(), indent="  "))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def warn(text: str) -> None:
    click.echo(f"{click.style('Warning:', fg='yellow')} {printable(text)}", err=True)


def _print_csv(columns: Sequence[str], rows: Rows) -> None:
    """The csv module is not used because, with Unix line ends, it leaves a carriage return unquoted."""
    is_terminal = sys.stdout.isatty()

    def cell(value: object) -> str:
        if value is None or isinstance(value, bool):
            return value_text(value)
        text = spreadsheet_text(printable(str(value)) if is_terminal else str(value))
        return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text

    sys.stdout.writelines(",".join(map(cell, row)) + "\n" for row in chain([columns], rows))


def _print_json(columns: Sequence[str], rows: Rows) -> None:
    keys: list[str] = []
    for key in columns:
        while key in keys:
            key += "_1"
        keys.append(key)
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        text = json.dumps(_strict(dict(zip(keys, row, strict=True))), ensure_ascii=False, allow_nan=False)
        text = UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        sys.stdout.write(f",\n {text}" if index else text)
    sys.stdout.write("]\n")


def _strict(value: object) -> object:
    """JSON has no NaN or infinity, and null would hide them, so they become text."""
    match value:
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case None | str() | int() | float():
            return value
        case Decimal():
            return float(value)
        case date() | time():
            return value.isoformat()
        case list() | tuple():
            return [_strict(item) for item in value]
        case dict():
            return {str(key): _strict(item) for key, item in value.items()}
        case _:
            return str(value)
