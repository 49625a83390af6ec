"""Writes a paper's table for the terminal, Markdown, LaTeX, and programs."""

import re
from collections.abc import Iterator
from itertools import groupby, product
from typing import NamedTuple

import click

from pipeline.cli.tables import GAP, display_width, terminal_width
from pipeline.markup import markdown_text, printable
from pipeline.queries.paper_table import Cell, Column, PaperTable, Row

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # These could be read as an argument of the `\\` or the rule before them.
    "[": "{[}",
    "*": "{*}",
    "(": "{(}",
}
_FIELDS = ("value", "deviation", "n_runs", "change", "p_value", "is_significant", "is_best")


class Style(NamedTuple):
    """Templates for the parts of a cell."""

    best: str
    deviation: str
    change: str
    mark: str
    missing: str


_TERMINAL = Style(click.style("{}", bold=True), " ± {}", " ({})", " †", "-")
_MARKDOWN = Style("**{}**", " ± {}", " ({})", " †", "-")
_LATEX_STYLE = Style(r"\textbf{{{}}}", r" $\pm$ {}", " (${}$)", r"$^\dagger$", "--")


def _cells(table: PaperTable, row: Row, style: Style, digits: int) -> Iterator[str]:
    for cell in map(row.cells.get, table.columns):
        if cell is None:
            yield style.missing
            continue
        text = f"{cell.value:.{digits}f}"
        text = style.best.format(text) if cell.is_best and len(table.rows) > 1 else text
        text += "" if cell.deviation is None else style.deviation.format(f"{cell.deviation:.{digits}f}")
        text += "" if cell.change is None else style.change.format(f"{cell.change:+z.{digits}f}")
        yield text + style.mark * bool(cell.is_significant)


def _name(row: Row) -> str:
    return row.name + (f", {len(row.run_ids)} seeds" if row.run_ids[1:] else "")


def _heading(column: Column) -> str:
    return " ".join(filter(None, column))


def legend(table: PaperTable) -> str:
    cells = [cell for row in table.rows for cell in row.cells.values()]
    baseline = table.rows[0].name if table.rows[0].is_baseline else None
    parts = [f"{table.metric}; {'lower' if table.direction == 'min' else 'higher'} is better."]
    if any(cell.deviation is not None for cell in cells):
        parts.append("Mean ± standard deviation over seeds.")
    if baseline:
        parts.append(f"In brackets, the change from {baseline}.")
    if any(cell.is_significant is not None for cell in cells):
        parts.append(f"† differs from {'it' if baseline else 'the best'} at p < 0.05.")
    return " ".join(parts)


def terminal_lines(table: PaperTable, digits: int) -> Iterator[str]:
    def width(text: str) -> int:
        return display_width(click.unstyle(text))

    headings = [["", *(printable(column[level]) for column in table.columns)] for level in (0, 1)]
    headings = [heading for heading in headings if any(heading)]
    # A pipe has no bold.
    style = _TERMINAL if terminal_width() else _TERMINAL._replace(best="*{}*")
    body = [[printable(_name(row)), *_cells(table, row, style, digits)] for row in table.rows]
    widths = [max(map(width, column)) for column in zip(*headings, *body, strict=True)]
    for cells in (*headings, ["-" * size for size in widths], *body):
        yield GAP.join(
            cell + " " * (size - width(cell)) for cell, size in zip(cells, widths, strict=True)
        ).rstrip()
    yield from ("", printable(legend(table)))


def markdown_lines(table: PaperTable, digits: int) -> Iterator[str]:
    headings = ["System", *(markdown_text(_heading(column)) for column in table.columns)]
    body = ([markdown_text(_name(row)), *_cells(table, row, _MARKDOWN, digits)] for row in table.rows)
    yield from (f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *body))
    yield from ("", markdown_text(legend(table)))


def latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(char, char) for char in printable(text))
    return re.sub("-(?=-)", "-{}", escaped).replace("±", r"$\pm$").replace("†", r"$\dagger$")


def latex_lines(table: PaperTable, digits: int) -> Iterator[str]:
    """A `table` environment that needs the booktabs package."""
    yield from (r"\begin{table}", r"\centering", rf"\caption{{{latex_text(legend(table))}}}")
    yield from (rf"\begin{{tabular}}{{l{'l' * len(table.columns)}}}", r"\toprule")
    if any(column.mode for column in table.columns):
        spans, rules, first = [""], [], 2
        for dataset, same in groupby(column.dataset for column in table.columns):
            size = len(list(same))
            spans.append(rf"\multicolumn{{{size}}}{{c}}{{{latex_text(dataset)}}}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + size - 1}}}")
            first += size
        yield from (" & ".join(spans) + r" \\", " ".join(rules))
        headings = [column.mode for column in table.columns]
    else:
        headings = [column.dataset for column in table.columns]
    yield from (" & ".join(["System", *map(latex_text, headings)]) + r" \\", r"\midrule")
    for row in table.rows:
        yield " & ".join([latex_text(_name(row)), *_cells(table, row, _LATEX_STYLE, digits)]) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{table}")


def plain_rows(table: PaperTable) -> tuple[list[str], list[list[object]]]:
    """Names and rows of bare values. Beside each column's value stand those of its other facts that exist."""

    def fact(cell: Cell | None, name: str) -> object:
        if name == "n_runs":
            return len(cell.results) if cell and any(row.run_ids[1:] for row in table.rows) else None
        return getattr(cell, name, None)

    columns = {}
    for column, name in product(table.columns, _FIELDS):
        values = [fact(row.cells.get(column), name) for row in table.rows]
        if any(value is not None for value in values):
            columns[_heading(column) + ("" if name == "value" else f" {name}")] = values
    rows = [[row.name, *(values[n] for values in columns.values())] for n, row in enumerate(table.rows)]
    return ["system", *columns], rows
