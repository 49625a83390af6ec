"""Prints results to stdout in each `--format`, and notes to stderr."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import click

from pipeline.cli.tables import table_lines, terminal_width, wrapped
from pipeline.markup import markdown_table, printable, strict_json, value_text
from pipeline.queries.export import spreadsheet_text
from pipeline.queries.published import Record, Result

FORMATS = ("table", "csv", "json", "markdown")
# Aligning holds the rows in memory, so a longer result is printed as several tables.
TABLE_ROWS = 100_000
Rows = Iterable[Sequence[object]]


def print_rows(columns: Sequence[str], rows: Rows, output_format: str) -> None:
    match output_format:
        case "csv":
            _print_csv(columns, rows)
        case "json":
            _print_json(columns, rows)
        case "markdown":
            click.echo(markdown_table(columns, rows))
        case _:
            _print_table(columns, iter(rows))


def print_result(
    result: Result, output_format: str, columns: Sequence[str], extras: Sequence[str] = ()
) -> None:
    """CSV and JSON hold every column. A table or Markdown shows only `columns` and `extras`."""
    if output_format == "table" and result.records:
        print_records(result.records, columns, extras)
    elif output_format == "table":
        note("No rows.")
    else:
        names = [*columns, *extras] if output_format == "markdown" else result.columns
        print_rows(names, ([record[name] for name in names] for record in result.records), output_format)


def print_records(records: Sequence[Record], columns: Sequence[str], extras: Sequence[str] = ()) -> None:
    """A table without its empty columns, and with as many of the extras as fit."""
    names = [
        name for name in (*columns, *extras) if any(record[name] not in (None, "") for record in records)
    ]
    rows = [[record[name] for name in names] for record in records]
    print_lines(table_lines(names, rows, terminal_width(), extras))


def print_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines))


def print_heading(text: str) -> None:
    click.secho(printable(text), bold=True, fg="cyan")


def print_section(title: str) -> None:
    click.echo()
    print_heading(title)


def print_prose(text: str) -> None:
    print_lines(wrapped(printable(text), terminal_width(), indent="  "))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def warn(text: str) -> None:
    click.echo(f"{click.style('Warning:', fg='yellow')} {printable(text)}", err=True)


def _print_table(columns: Sequence[str], rows: Iterator[Sequence[object]]) -> None:
    print_lines(table_lines(columns, list(islice(rows, TABLE_ROWS)), terminal_width()))
    while more := list(islice(rows, TABLE_ROWS)):
        print_lines(table_lines(columns, more, terminal_width()))


def _print_csv(columns: Sequence[str], rows: Rows) -> None:
    # The csv module is not used because, with Unix line ends, it leaves a carriage return unquoted.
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
        text = strict_json(dict(zip(keys, row, strict=True)))
        sys.stdout.write(f",\n {text}" if index else text)
    sys.stdout.write("]\n")
