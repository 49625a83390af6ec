"""Streams a table's rows to a format as columns of numbers, and names each row that cannot be read."""

from collections.abc import Iterable
from itertools import islice

from msgspec import field

from pipeline.errors import BadFile
from pipeline.reading.cells import SPREADSHEET_ERROR
from pipeline.reading.lines import Line, Lines
from pipeline.reading.output import Output
from pipeline.reading.readers import LineReader
from pipeline.reading.table_rows import BadRow, RowParser, Rows, parse_in_bulk
from pipeline.reading.table_shape import CONFLICT_MARKERS, DIGIT, Shape, find_shape
from pipeline.regexes import Regex

OPENING_LINES = 50
MIN_ROWS_IN_BULK = 2000
_CELLS_AT_ONCE = 500_000
_MOST_LINES_IN_A_CELL = 50
_OPENS_CELL = Regex(r'(?:^|[,;|\t]) ?"')
_CUT_NUMBER = Regex(r"\d(\.|[eE][-+]0)$")
_CONFLICT = "git left a merge conflict here, so both sides are read and the later one wins; resolve it"


class TableReader(LineReader, kw_only=True):
    """A format implements `read_rows`. The first lines are held back until they show the shape."""

    shape: Shape | None = None
    opening: list[Line] = field(default_factory=list)
    unclosed: list[Line] = field(default_factory=list)
    """The lines so far of a row with a line break inside quotes."""
    tail_record: int | None = None
    has_rows: bool = False
    has_noted_dates: bool = False
    is_under_new_header: bool = False
    """The header has come again since the last rows were read. A format that asks also clears it."""

    def read_rows(self, rows: Rows, shape: Shape, out: Output) -> None:
        raise NotImplementedError

    def read_remark(self, line: Line, shape: Shape, out: Output) -> bool:
        """Whether a line that is no row gave values all the same."""
        return False

    def text_names(self, shape: Shape) -> list[str]:
        """The columns that are wanted in `Rows.texts`."""
        return []

    def read_lines(self, lines: Lines, out: Output) -> None:
        if lines.is_tail:
            self.tail_record = int(lines.records[-1])
        first = 0
        while self.shape is None and first < len(lines):
            if (line := lines[first]).text.strip():
                self.opening.append(line)
            first += 1
            if len(self.opening) == OPENING_LINES:
                self._begin(out)
        if (shape := self.shape) is None:
            return
        is_worthwhile = len(lines) - first >= MIN_ROWS_IN_BULK and not self.unclosed
        if is_worthwhile and (rows := parse_in_bulk(lines, first, shape, self.text_names(shape))):
            self.has_rows = True
            self.read_rows(rows, shape, out)
        else:
            self._read_each(islice(lines, first, None), shape, out)

    def close(self, out: Output) -> None:
        if self.shape is None and self.opening:
            self._begin(out)

    def _begin(self, out: Output) -> None:
        opening, self.opening = self.opening, []
        self.shape = find_shape([line.text for line in opening])
        if self.shape is None:
            if len(opening) < OPENING_LINES:
                return
            raise BadFile("no header with a step or epoch column fits its first rows; repair the header")
        titles = [line for line in opening[: self.shape.header_row] if line.text.startswith(CONFLICT_MARKERS)]
        self._read_each(titles + opening[self.shape.header_row + 1 :], self.shape, out)

    def _read_each(self, lines: Iterable[Line], shape: Shape, out: Output) -> None:
        parser = RowParser(shape, self.text_names(shape))
        for line in (row for part in lines for row in self._joined(part, shape)):
            is_tail = line.record == self.tail_record
            if is_tail and _CUT_NUMBER.search(line.text):
                continue
            cells, names = shape.cells(line.text), None
            try:
                parser.add(line, cells)
                self.has_rows = True
            except BadRow as fault:
                names = shape.later_header(line.text)
                if line.text.startswith(CONFLICT_MARKERS[0]):
                    out.reject(line, _CONFLICT)
                elif not (
                    names
                    or is_tail
                    or self.read_remark(line, shape, out)
                    or self._is_chatter(line, cells, shape)
                ):
                    out.reject(line, str(fault))
            if names or len(parser.lines) * len(cells) >= _CELLS_AT_ONCE:
                self._hand_over(parser, shape, out)
                shape.names = names or shape.names
                self.is_under_new_header |= bool(names)
                parser = RowParser(shape, self.text_names(shape))
        self._hand_over(parser, shape, out)

    def _hand_over(self, parser: RowParser, shape: Shape, out: Output) -> None:
        if parser.undated and not self.has_noted_dates:
            self.has_noted_dates = True
            out.reject(*parser.undated[0])
        if parser.lines:
            self.read_rows(parser.rows(), shape, out)

    def _joined(self, line: Line, shape: Shape) -> list[Line]:
        """The rows that `line` completes. A stray quote must not swallow the rows after it."""
        has_odd_quotes = line.text.count('"') % 2 == 1
        if not self.unclosed and not (has_odd_quotes and _OPENS_CELL.search(line.text)):
            return [line]
        held, self.unclosed = self.unclosed, []
        if held and has_odd_quotes:
            return [held[0]._replace(text=" ".join(part.text for part in (*held, line)))]
        is_whole_row = not has_odd_quotes and len(shape.cells(line.text)) == len(shape.names)
        if is_whole_row or len(held) >= _MOST_LINES_IN_A_CELL:
            return [*held, line]
        self.unclosed = [*held, line]
        return []

    def _is_chatter(self, line: Line, cells: list[str], shape: Shape) -> bool:
        """Whether the line is not meant as data: a comment, rule, empty row, row of units or remark."""
        is_comment = line.text.startswith(("#", *CONFLICT_MARKERS)) and not SPREADSHEET_ERROR.match(line.text)
        if is_comment or not any(cell.strip("-:=+") for cell in cells):
            return True
        return not DIGIT.search(line.text) and not (self.has_rows and len(cells) == len(shape.names))
