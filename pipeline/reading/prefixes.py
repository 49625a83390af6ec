"""What loggers and launchers put before a line: a clock and a rank."""

import re
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from pipeline.reading.lines import Lines
from pipeline.reading.masks import changes_at, numbers_at
from pipeline.records import Floats, Integers
from pipeline.regexes import Regex

PREFIX_CHARACTERS = 300
_START_OF_1970 = datetime(1970, 1, 1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = Regex(
    r"(?<![\d/.])(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- /][A-Za-z]{3}[- /]\d{4}"
    r"|[A-Z][a-z]{2} {1,2}\d\d?(?:,? \d{4})?)(?:,? {1,2}|[T_:-])(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,9}))?(?: ?(?P<half>[AP]M)\b)?(?P<zone>[-+]\d\d:?\d\d\b)?"
    r"(?: (?:[A-Z]{3,4} )?(?P<year>20\d\d)\b)?",
    re.ASCII,
)
# srun --label, torchrun, mpirun --tag-output, and loggers that name the rank.
_RANK = Regex(r" {0,5}(\d{1,5}): |\[(?:default|rank ?|Rank )(\d{1,5})\]:? ?|\[\d+,(\d{1,5})\]<std\w+>:")


def clock(text: str) -> float | None:
    """The first date and time near the start of `text`, in seconds since 1970.

    A clock with no zone counts as UTC. `01/02/2024` is month first, as Python's loggers are usually set.
    """
    found = _CLOCK.search(text, 0, PREFIX_CHARACTERS)
    midnight = _midnight(found["date"], found["year"]) if found else None
    if not found or midnight is None:
        return None
    hour = int(found["h"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "PM")
    seconds = midnight + hour * 3600 + int(found["m"]) * 60 + float(f"{found['s']}.{found['fraction'] or 0}")
    if zone := found["zone"]:
        seconds -= int(zone[:3]) * 3600 + int(zone[0] + zone[-2:]) * 60
    return seconds


def clock_places(text: str) -> tuple[int, int, int, int] | None:
    """Where the text that `clock` reads starts, where its seconds start and end, and where it ends."""
    if not (found := _CLOCK.search(text, 0, PREFIX_CHARACTERS)):
        return None
    return found.start(), found.start("s"), max(found.end("s"), found.end("fraction")), found.end()


def clocks_at(lines: Lines, rows: Integers, *places: Integers) -> Floats:
    """Each row's `clock`, given its `clock_places` in the block. Only the first of each hour is parsed."""
    starts, at_seconds, after_seconds, ends = places
    codes = np.frombuffer(lines.data, np.uint8)
    minutes, seconds = (
        codes[at] * 10.0 + codes[at + 1] - 11 * ord("0") for at in (at_seconds - 3, at_seconds)
    )
    if len(exact := np.flatnonzero(after_seconds > at_seconds + 2)):
        first, last = at_seconds[exact] + 3, after_seconds[exact]
        seconds[exact] += numbers_at(lines.data, first, last) / 10.0 ** (last - first)
    firsts = changes_at(lines.data, starts, at_seconds - 3)
    if (ends > after_seconds).any():
        firsts = np.union1d(firsts, changes_at(lines.data, after_seconds, ends))
    whole = np.array([clock(lines[row].text) for row in rows[firsts].tolist()], np.float64)
    hours = np.rint(whole - seconds[firsts]) - 60 * minutes[firsts]
    clocks: Floats = np.repeat(hours, np.diff(firsts, append=len(rows))) + 60 * minutes + seconds
    return clocks


def iso_seconds(text: str) -> float:
    """A quicker `clock` for text that is one ISO 8601 time. Raises ValueError for any other."""
    time = datetime.fromisoformat(text)
    return (time - (_START_OF_1970.replace(tzinfo=UTC) if time.tzinfo else _START_OF_1970)).total_seconds()


@lru_cache(maxsize=256)
def _midnight(date: str, later_year: str | None) -> float | None:
    parts = re.findall(r"\w+", date.lower()) + ([later_year] if later_year else [])
    if len(parts) < 3:
        return None
    first, second, third = parts[:3]
    if len(first) == 4:
        year, month, day = first, second, third
    elif first in _MONTHS or ("/" in date and first.isdigit() and second.isdigit() and int(first) <= 12):
        month, day, year = first, second, third
    elif len(third) == 4 or "." in date:
        day, month, year = first, second, third
    else:
        year, month, day = first, second, third
    try:
        month_number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
        full_year = int(year) + (2000 if len(year) == 2 else 0)
        midnight = datetime(full_year, month_number, int(day), tzinfo=UTC)
    except ValueError:
        return None
    return midnight.timestamp() if 1990 <= full_year < 2200 else None


def split_rank(text: str) -> tuple[int | None, str]:
    """The rank that launchers put before a line, and the line without their prefixes."""
    rank, start = None, 0
    while start < PREFIX_CHARACTERS and (found := _RANK.match(text, start)):
        rank, start = max(rank or 0, int(found[found.lastindex or 0])), found.end()
    return rank, text[start:]
