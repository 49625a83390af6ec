"""A history saved as a CSV or TSV that has no step or epoch column."""

from collections.abc import Sequence
from typing import Any

from pipeline.errors import BadFile
from pipeline.formats.history.contents import direction_of
from pipeline.formats.history.trainings import add_histories, histories_in
from pipeline.reading.cells import NO_VALUE, cell_number, decimal_mark
from pipeline.reading.columns import is_position
from pipeline.reading.entries import Entry
from pipeline.reading.format import Format, Probe, Specificity
from pipeline.reading.json_numbers import check_n_values, on_line
from pipeline.reading.lines import Line, Lines
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source
from pipeline.reading.table_shape import DIGIT, split_cells
from pipeline.regexes import Regex

_MOST_TITLE_LINES = 10
_LINES_TO_JUDGE_BY = 50
# A spreadsheet's `#N/A` or `#DIV/0!` opens a row.
_COMMENT = Regex(r"#(?![A-Z/0]{3})")
_REMEDY = "correct the row, since deleting it would renumber the later epochs"


def _header(lines: Sequence[Line]) -> tuple[int, str, list[str]] | None:
    """Its index, its separator and its names."""
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for separator in ",;\t":
            names = split_cells(line.text.lstrip("# "), separator)
            is_named = not any(name[:1].isdigit() or len(name) > 100 for name in names)
            if sum(map(bool, names)) > 1 and is_named and any(map(direction_of, names)):
                return None if any(map(is_position, names)) else (index, separator, names)
    return None


def _document(data: bytes, out: Output) -> Any:
    """The rows as records, or a list of such lists where the header comes again."""
    is_cut = not data.endswith((b"\n", b"\r"))
    # Counted before anything is built from it.
    check_n_values(sum(map(data.count, (b"\n", b",", b";", b"\t"))))
    lines = [line for line in Lines(data, is_tail=is_cut) if line.text.strip(" \t,;")]
    if not (header := _header(lines)):
        return None
    first, separator, names = header
    rows = [(line, split_cells(line.text, separator)) for line in lines[first + 1 :]]
    mark = decimal_mark(cell for _, cells in rows[:_LINES_TO_JUDGE_BY] for cell in cells)
    tables: list[list[Entry]] = [[]]
    for line, cells in rows:
        if cells == names:
            tables.append([])
        elif (DIGIT.search(line.text) or "nan" in line.text.lower()) and not _COMMENT.match(line.text):
            entry: Entry = {}
            try:
                if len(cells) < len(names) or any(cells[len(names) :]):
                    raise ValueError(f"the row has {len(cells)} cells and the header {len(names)}; {_REMEDY}")
                for name, cell in zip(names, cells, strict=False):
                    if name and not name.startswith("Unnamed: ") and cell not in NO_VALUE:
                        value = cell_number(cell, mark)
                        if value is None and direction_of(name):
                            raise ValueError(f"{name} is '{cell[:40]}', which is not a number; {_REMEDY}")
                        entry[name] = cell if value is None else on_line(value, line.number)
            except ValueError as fault:
                entry = {}
                if not (is_cut and line is lines[-1]):
                    out.reject(line, str(fault))
            tables[-1].append(entry)
    filled = [table for table in tables if table]
    return filled[0] if len(filled) == 1 else filled


class HistoryTableReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        add_histories(_document(source.whole(), out), out)


def _recognise(probe: Probe) -> bool:
    if not probe.name.lower().endswith((".csv", ".tsv")) or probe.is_binary:
        return False
    try:
        return any(histories_in(_document(probe.head, Output(probe.path, "")), probe.path))
    except BadFile:
        return False


FORMATS = [
    Format(
        name="history-table",
        description="A history in a CSV or TSV with no step or epoch column",
        recognise=_recognise,
        reader=HistoryTableReader,
        specificity=Specificity.GENERIC,
    )
]
