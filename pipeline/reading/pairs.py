"""Numbers, name-value pairs and settings as programs print them. Nothing here is evaluated."""

import ast
import math
import re
import warnings
from functools import partial
from typing import Any

from pipeline.regexes import Regex

NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)\b)"
"""A regular expression with no groups."""
MAX_PRINTED_CHARACTERS = 500_000

_PLAIN = Regex(NUMBER, re.ASCII)
_THOUSANDS = Regex(r"[-+]?\d{1,3}(?:,\d{3})+(?:\.\d*)?", re.ASCII)
_TENSOR = Regex(rf"(?:tensor|np\.float\d\d|np\.int\d\d|array)\(\[?({NUMBER})\]?(?:,.*)?\)", re.ASCII)
_WITH_UNIT = Regex(r"(.*[\d.]|(?i:nan|inf)) ?([A-Za-z%/]{1,12})")
_SCALES = {
    "ms": 1e-3,
    **dict.fromkeys(("%", "s", "sec", "second", "seconds", "/s", "B"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
    **dict.fromkeys(("day", "days"), 86400.0),
    **{f"{prefix}iB": 1024.0**power for power, prefix in enumerate("KMGT", 1)},
}


def number(text: str) -> float | None:
    """Reads `1.5`, `1e-05`, `nan`, `-inf`, `12,000` and `tensor(1.5)`. None for anything else."""
    text = text.strip()
    if _PLAIN.fullmatch(text):
        return float(text)
    if _THOUSANDS.fullmatch(text):
        return float(text.replace(",", ""))
    wrapped = _TENSOR.fullmatch(text)
    return float(wrapped[1]) if wrapped else None


def count(value: object) -> int | None:
    """A setting as a whole number above zero, such as a planned length. None for anything else."""
    found = number(str(value))
    return int(found) if found and 0 < found < 2**53 and found.is_integer() else None


def quantity(text: str) -> float | None:
    """A number that may have a unit. Times become seconds and sizes bytes; `31%` is 31."""
    value = number(text)
    if value is None and len(text) < 100 and (found := _WITH_UNIT.fullmatch(text.strip())):
        value, scale = number(found[1]), _SCALES.get(found[2])
        return None if value is None or scale is None else value * scale
    return value


def pairs(text: str, between: str, within: str) -> dict[str, str]:
    """Cuts `a=1, b=2` at `between`, then each piece at its last `within`. Other pieces are left out."""
    pieces = (piece.strip().rpartition(within) for piece in text.split(between))
    return {name.strip(): value.strip() for name, _, value in pieces if name.strip()}


def printed_settings(text: str) -> dict[str, Any] | None:
    """A printed dict, `Namespace(...)` or dataclass. None if `text` is not one, or is cut."""
    value = printed_value(text)
    return value if isinstance(value, dict) else None


def printed_value(text: str) -> Any:
    """What Python or JSON printed, as plain data. Whatever is not a literal stays text."""
    text = text.strip()
    if len(text) > MAX_PRINTED_CHARACTERS:
        return text
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_OBJECT.sub(_quoted_object, text) if "<" in text else text, mode="eval")
        return plain_data(tree.body) if isinstance(tree.body, _DATA_NODES) else text
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text


# Strings are matched too, so that `'<pad>'` is passed over whole.
_OBJECT = Regex(r"""'(?:[^'\\]|\\.){0,4000}+'|"(?:[^"\\]|\\.){0,4000}+"|<([^<>]{1,300})>""")
_DATA_NODES = (ast.Constant, ast.Name, ast.UnaryOp, ast.Dict, ast.List, ast.Tuple, ast.Set, ast.Call)
_NAMED_VALUES = {
    **dict.fromkeys(("nan", "NaN"), math.nan),
    **dict.fromkeys(("inf", "Infinity"), math.inf),
    "true": True,
    "false": False,
    "null": None,
}


def _quoted_object(found: re.Match[str]) -> str:
    """Quotes `<object at 0x1>` without its address, or no two launches would have equal settings."""
    return found[0] if found[1] is None else repr(found[1].partition(" at 0x")[0])


def plain_data(node: ast.expr, is_printed: bool = True) -> Any:
    """The literals in an expression, with the rest as text. Printed calls, like `tensor(1.5)`, are data."""
    plain = partial(plain_data, is_printed=is_printed)
    match node:
        case ast.Constant(value=str(text)):
            # An escape can spell half a surrogate pair, which cannot be stored.
            return text.encode(errors="replace").decode()
        case ast.Constant(value=int() | float() | None):
            return node.value
        case ast.Name(id=name):
            return _NAMED_VALUES.get(name, name)
        case ast.UnaryOp(op=ast.USub()) if isinstance(value := plain(node.operand), int | float):
            return -value
        case ast.List() | ast.Tuple() | ast.Set():
            return [plain(item) for item in node.elts]
        case ast.Dict():
            return {str(plain(k)): plain(v) for k, v in zip(node.keys, node.values, strict=True) if k}
        case ast.Call(args=[only]) if is_printed:
            return plain(only)
        case ast.Call(args=[]) if (is_printed and node.keywords) or ast.unparse(node.func) == "dict":
            return {keyword.arg: plain(keyword.value) for keyword in node.keywords if keyword.arg}
    return ast.unparse(node)
