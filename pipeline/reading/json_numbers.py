"""Reads a JSON document so that each of its numbers knows its line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.reading.settings import TOO_DEEP, without_lone_surrogates
from pipeline.reading.source import decode
from pipeline.regexes import Regex

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_NUMBER_OR_STRING = Regex(rf"{_STRING}|(\d[-+.\deE]*|NaN|Infinity)", re.ASCII | re.DOTALL)
_PUNCTUATION_OR_STRING = Regex(rf"{_STRING}|[][{{}},]", re.DOTALL)
_CLOSERS = {"[": "]", "{": "}"}


class FloatOnLine(float):
    __slots__ = ("line",)
    line: int


class IntOnLine(int):
    line: int


def on_line(value: float, line: int) -> FloatOnLine:
    number = FloatOnLine(value)
    number.line = line
    return number


def first_line(value: Any, depth: int = 0) -> int | None:
    """The line of the first number in `value`, or None if it holds none."""
    if isinstance(value, dict | list) and depth < limits.MAX_NESTING:
        items = value.values() if isinstance(value, dict) else value
        return next(filter(None, (first_line(item, depth + 1) for item in items)), None)
    return getattr(value, "line", None)


def check_n_values(n_values: int) -> None:
    if n_values > limits.MAX_HISTORY_VALUES:
        raise BadFile(
            f"it holds more than {limits.MAX_HISTORY_VALUES:,} values, which is the limit for a history; "
            "save it as JSON lines or as a table with a step column, or add it to `exclude`"
        )


def _lines_of_numbers(text: str) -> Iterator[int]:
    line, counted_to = 1, 0
    numbers = (token for token in _NUMBER_OR_STRING.finditer(text) if token[1])
    for n_numbers, token in enumerate(numbers, 1):
        check_n_values(n_numbers)
        line += text.count("\n", counted_to, token.start())
        counted_to = token.start()
        yield line


def load_with_lines(data: bytes) -> Any:
    """The document, with `FloatOnLine` and `IntOnLine` for its numbers. Raises BadFile."""
    text = without_lone_surrogates(decode(data))
    # The decoder meets the numbers in the order in which they are written.
    lines = _lines_of_numbers(text)

    def as_float(token: str) -> float:
        return on_line(float(token), next(lines, 1))

    def as_int(token: str) -> float:
        if len(token) > 18:
            return as_float(token)
        number = IntOnLine(token)
        number.line = next(lines, 1)
        return number

    try:
        return json.loads(text, parse_float=as_float, parse_int=as_int, parse_constant=as_float)
    except json.JSONDecodeError as error:
        raise BadFile(
            f"it is not whole JSON (line {error.lineno}: {error.msg}); if it is still being written, "
            "the next refresh reads it, otherwise restore it"
        ) from None
    except RecursionError:
        raise BadFile(TOO_DEEP) from None


def load_opening(head: bytes) -> Any:
    """The start of a document, closed at its last comma if it is cut. None if it is not one document."""
    text = decode(head)
    closers = closers_at_comma = ""
    comma = 0
    for token in _PUNCTUATION_OR_STRING.finditer(text):
        if token[0] in _CLOSERS:
            closers = _CLOSERS[token[0]] + closers
        elif token[0] in ("]", "}"):
            closers = closers[1:]
        elif token[0] == ",":
            comma, closers_at_comma = token.start(), closers
        if not closers or len(closers) > limits.MAX_NESTING:
            break
    try:
        return load_with_lines((text[:comma] + closers_at_comma if closers else text).encode())
    except BadFile:
        return None
