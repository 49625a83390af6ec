"""Turns log entries, which are dictionaries, into columns of numbers."""

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import groupby
from operator import iadd
from typing import Any

import numpy as np

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.reading.output import Output, in_file_order
from pipeline.reading.pairs import number
from pipeline.reading.settings import TOO_DEEP
from pipeline.reading.splits import split_name
from pipeline.records import Floats, Integers, Mask, Points, Series
from pipeline.regexes import Regex

Entry = dict[str, Any]

LONGEST_LIST = 16
"""A longer list is a histogram or a sample, not a handful of metrics."""

_NO_VALUE = {"", "-", "na", "n/a", "none", "null", "no log"}
_COUNT_OF_TOTAL = Regex(r"(\d{1,15}) ?/ ?\d+", re.A)
_COUNTER = Regex(r"(global_|current_)?(step|iter|iteration|epoch)s?(/max_\w+)?", re.I)
_MEASURE = Regex(r"(\w+ )?loss|[wcu]er|acc|accuracy|f1|bleu|ppl|lr|learning_rate|grad_norm", re.I)


@dataclass(frozen=True, slots=True)
class Group:
    """Entries that have the same keys. A nested key reads `outer/inner`, and a list's `key[0]`."""

    records: Integers
    lines: Integers
    numbers: dict[str, Floats]
    texts: dict[str, list[str]]
    keys: tuple[str, ...]
    """As written: not flattened, and with those that held no value."""
    is_spread: Mask | None = None
    """Marks entries that give each key a line of its own, starting after their line in `lines`."""

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: Mask | Integers) -> "Group":
        kept = np.arange(len(self))[rows].tolist()
        return replace(
            self,
            records=self.records[rows],
            lines=self.lines[rows],
            numbers={key: column[rows] for key, column in self.numbers.items()},
            texts={key: [column[row] for row in kept] for key, column in self.texts.items()},
            is_spread=None if self.is_spread is None else self.is_spread[rows],
        )

    def points(self, key: str, **position: Floats | None) -> Points:
        lines = self.lines
        if self.is_spread is not None and key in self.keys:
            lines = lines + self.is_spread * (self.keys.index(key) + 1)
        return Points(self.records, lines, self.numbers[key], **position)

    def reject(self, out: Output, reason: str) -> None:
        columns: dict[str, Any] = self.texts | self.numbers
        for row, line in enumerate(self.lines.tolist()):
            out.reject(line, reason, ", ".join(f"{key}: {column[row]}" for key, column in columns.items()))


def grouped(
    entries: Sequence[Entry], records: Integers, lines: Integers, numeric_keys: set[str], out: Output
) -> list[Group]:
    """Groups in order of first appearance, less the entries with text where a number belongs.

    `numeric_keys` remembers, from call to call, the keys that have held a number.
    """
    groups = []
    for keys, rows in rows_by(map(tuple, entries)).items():
        members = [entries[row] for row in rows.tolist()]
        if columns := _plain_columns(keys, members):
            groups.append(Group(records[rows], lines[rows], *columns, keys))
            continue
        flat = [dict(flattened(entry)) for entry in members]
        for places in rows_by((*entry, *map(type, entry.values())) for entry in flat).values():
            columns = _plain_columns(tuple(flat[places[0]]), [flat[place] for place in places])
            assert columns
            alike = rows[places]
            groups.append(Group(records[alike], lines[alike], *columns, keys))
    groups.sort(key=lambda group: int(group.records[0]))
    return without_misplaced_text(groups, numeric_keys, out)


def having(key: str, groups: Iterable[Group], out: Output) -> list[Group]:
    """The groups that have a number under `key`. The entries of the others are rejected."""
    kept = []
    for group in groups:
        if key in group.numbers:
            kept.append(group)
        else:
            group.reject(out, f"the record has no {key}; add it, or delete the record")
    return kept


def add_in_order(found: Iterable[tuple[Series, Points]], out: Output, track: str = "") -> None:
    """Adds points taken from several groups, whose entries may alternate in the file."""
    pieces: dict[Series, list[Points]] = {}
    for series, points in found:
        if len(points):
            pieces.setdefault(series, []).append(points)
    for series, parts in sorted(pieces.items(), key=lambda item: min(part.record[0] for part in item[1])):
        out.add(series, in_file_order(parts), track)


def flattened(entry: Entry, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, float | str]]:
    """The entry's numbers and texts. Numbers in quotes are numbers, and nulls are left out."""
    if depth > limits.MAX_NESTING:
        raise BadFile(TOO_DEEP)
    for key, value in entry.items():
        name = f"{prefix}{key}"
        if type(value) is float:
            yield name, value
        elif isinstance(value, dict):
            yield from flattened(value, f"{name}/", depth + 1)
        elif isinstance(value, list | tuple):
            if len(value) <= LONGEST_LIST:
                items = {f"[{index}]" if value[1:] else "": item for index, item in enumerate(value)}
                yield from flattened(items, name, depth + 1)
        elif (scalar := _scalar(name, str(value))) is not None:
            yield name, scalar


def _scalar(key: str, text: str) -> float | str | None:
    bare = text.strip()
    # In quotes, `1,234` may as well have a decimal comma.
    if ("," not in bare or "(" in bare) and (value := number(bare)) is not None:
        return value
    if "/" in bare and _COUNTER.fullmatch(key) and (match := _COUNT_OF_TOTAL.fullmatch(bare)):
        return float(match[1])
    return None if bare.lower() in _NO_VALUE else text


def rows_by(shapes: Iterable[Any]) -> dict[Any, Integers]:
    """The rows that have each value, in order of first appearance."""
    found: dict[Any, list[int]] = {}
    end = 0
    for shape, alike in groupby(shapes):
        start, end = end, end + len(list(alike))
        found.setdefault(shape, []).extend(range(start, end))
    return {shape: np.array(rows) for shape, rows in found.items()}


def _plain_columns(
    keys: tuple[str, ...], entries: Sequence[Entry]
) -> tuple[dict[str, Floats], dict[str, list[str]]] | None:
    """None unless every key holds only numbers, or only text that means no number."""
    cells = joined(map(dict.values, entries))
    numbers, texts = {}, {}
    for place, key in enumerate(keys):
        column = cells[place :: len(keys)]
        types = set(map(type, column))
        if types <= {float, int}:
            try:
                numbers[key] = as_floats(column)
            except struct.error:
                return None
        elif types == {str} and is_plain_text(key, column):
            texts[key] = column
        else:
            return None
    return numbers, texts


def joined(rows: Iterable[Iterable[Any]]) -> list[Any]:
    """The cells of all the rows, more quickly than by `chain`."""
    return reduce(iadd, rows, [])


def as_floats(numbers: Sequence[float]) -> Floats:
    """The numbers as an array, twice as quickly as by `np.array`."""
    floats = np.empty(len(numbers))
    struct.pack_into(f"{len(numbers)}d", floats.data, 0, *numbers)
    return floats


def is_plain_text(key: str, texts: Sequence[str]) -> bool:
    """Whether none of the texts stands for a number or a null."""
    return all(_scalar(key, text) is text for text in set(texts) if ":" not in text or "(" in text)


@lru_cache(maxsize=4096)
def _is_always_numeric(key: str) -> bool:
    return bool(_COUNTER.fullmatch(key) or _MEASURE.fullmatch(split_name(key)[1]))


def without_misplaced_text(groups: list[Group], numeric_keys: set[str], out: Output) -> list[Group]:
    """Rejects entries with text under a key that names a metric or has held a number before."""
    numeric_since: dict[str, int] = {}
    for group in reversed(groups):
        numeric_since.update(dict.fromkeys(group.numbers, int(group.records[0])))
    kept = []
    for group in groups:
        for key in group.texts:
            since = -1 if key in numeric_keys or _is_always_numeric(key) else numeric_since.get(key)
            if since is not None:
                is_bad = group.records > since
                group[is_bad].reject(out, f"{key} is not a number; correct or delete the record")
                group = group[~is_bad]
        if len(group):
            kept.append(group)
    numeric_keys.update(numeric_since)
    return kept
