"""Numbers and dates as scripts and spreadsheets write them into a table's cells."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from pipeline.reading.pairs import quantity
from pipeline.reading.prefixes import clock
from pipeline.regexes import Regex

DecimalMark = Literal[".", ","]

NO_VALUE = frozenset(("", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "None", "null", "NULL", "-", "--", "—"))
SPREADSHEET_ERROR = Regex(r"#[A-Z/0]+[!?]|#N/A")

_LONGEST_NUMBER = 100
_GROUPED = {mark: Regex(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+(?:[.,]\d+)?") for mark in ".,"}
_EITHER_WAY = Regex(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = Regex(r"[-+]?(?:\d+|\d{1,3}(?:[.,]\d{3})+)([.,])\d+(?:[eE][-+]?\d+)?%?")
_THOUSANDS_GAP = Regex(r"(?<=\d)[ '](?=\d{3}(?!\d))")
_DURATION = Regex(r"(?:(\d+) days?, )?(?:(\d+):)?(\d\d?):(\d\d(?:\.\d+)?)")
_COUNT_OF_TOTAL = Regex(r"\[?(\d+) ?/ ?\d+\]?")
_SLASHED_DATE = Regex(r"(\d\d?)/(\d\d?)/(?=\d)")


class AmbiguousCell(ValueError):
    """A cell can be read in two ways. The message says which, and how to settle it."""


def _normalised(cell: str) -> str:
    return _THOUSANDS_GAP.sub("", unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-"))


def decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The mark that these cells prove, or None if they prove neither or both."""
    texts = (_normalised(cell) for cell in cells if len(cell) <= _LONGEST_NUMBER)
    marks = {
        match[1]
        for text in texts
        if (match := _DECIMAL.fullmatch(text))
        and not _EITHER_WAY.fullmatch(text)
        and text.count(match[1]) == 1
    }
    return None if len(marks) != 1 else "," if "," in marks else "."


def cell_number(cell: str, mark: DecimalMark | None, is_count: bool = False) -> float | None:
    """None if the cell is no number. A count, such as a step, is whole and may read `3/50`."""
    if len(cell) > _LONGEST_NUMBER:
        return None
    text = _normalised(cell)
    text = text if "," in text else text.removeprefix("[").removesuffix("]")
    if match := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if is_count and (match := _COUNT_OF_TOTAL.fullmatch(text)):
        return float(match[1])
    if "(" in text:
        return quantity(text)
    if _EITHER_WAY.fullmatch(text):
        if "," in text and mark is None and not is_count:
            raise AmbiguousCell(
                f"{cell} could be {text.replace(',', '.')} or {text.replace(',', '')}; "
                "save the table with decimal points and no thousands separators"
            )
        is_thousands = (mark or ".") not in text or (is_count and not text.endswith(".000"))
        return float(re.sub("[.,]", "" if is_thousands else ".", text))
    if _GROUPED["."].fullmatch(text):
        text = text.replace(".", "")
    elif _GROUPED[","].fullmatch(text):
        text = text.replace(",", "")
    return quantity(text.replace(",", "."))


def is_day_first(cells: Iterable[str]) -> bool | None:
    """Whether dates with slashes put the day first, or None if none of them shows it."""
    for match in filter(None, map(_SLASHED_DATE.match, cells)):
        if max(first := int(match[1]), int(match[2])) > 12:
            return first > 12
    return None


def cell_time(cell: str, day_first: bool | None) -> float | None:
    """A written date in seconds since 1970, or None if the cell is not one."""
    if match := _SLASHED_DATE.match(cell):
        day_first = is_day_first([cell]) if day_first is None else day_first
        if day_first is None and int(match[1]) != int(match[2]):
            raise AmbiguousCell(
                f"the date {cell} could have its day or its month first, so such rows are loaded "
                "without their time; write dates as 2025-01-31"
            )
        if day_first:
            cell = cell.replace("/", ".")
    return clock(cell) or clock(f"{cell}:00") or clock(re.sub(r"(?= ?[AP]M$)", ":00", cell, count=1))
