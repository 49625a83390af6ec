"""Writes values for people to read, so that users' text stays text wherever it is shown."""

import json
import math
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal

from pipeline.regexes import Regex

MAX_LISTED = 6
# Control codes, line separators, marks that reorder text, and bytes of a file name that did not decode.
_UNPRINTABLE = Regex(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore inside a word has no meaning in Markdown, and most names hold one.
_MARKDOWN = Regex(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def printable(text: str) -> str:
    """One line, with whatever a terminal would obey spelt out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def value_text(value: object) -> str:
    """Numbers are rounded for reading, and NULL is empty."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if 100 <= abs(value) < 1e15:
            return f"{value:.4f}".rstrip("0").rstrip(".")
        case float():
            return f"{value:.6g}".replace("nan", "NaN")
        case datetime():
            return value.isoformat(" ", "seconds")
        case _:
            return printable(str(value))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = MAX_LISTED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def markdown_text(value: object) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", value_text(value))


def markdown_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(map(markdown_text, line))} |" for line in lines)


_PLAIN = {type(None), str, int, bool}
_encode_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def strict_json(value: object) -> str:
    text = _encode_json(_strict(value))
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _strict(value: object) -> object:
    """JSON has no NaN or infinity, and null would hide them, so they become text."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else json.dumps(value)
        case dict():
            return {str(key): item if type(item) in _PLAIN else _strict(item) for key, item in value.items()}
        case Decimal():
            return float(value)
        case date() | time():
            return value.isoformat()
        case list() | tuple():
            return [_strict(item) for item in value]
        case _:
            return str(value)
