"""Writes a pattern as the TOML that a user would put in the configuration."""

import json
from collections.abc import Iterator

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields

from pipeline.config import PatternFormat


def as_toml(pattern: PatternFormat) -> str:
    lines = ["[[formats]]", *_settings(pattern, apart_from="lines")]
    for line in pattern.lines:
        lines += ["", "[[formats.lines]]", *_settings(line, apart_from="values")]
        if line.values:
            lines += [
                "values = [",
                *(f"  {{ {', '.join(_settings(value))} }}," for value in line.values),
                "]",
            ]
    return "\n".join(lines)


def _settings(table: Struct, apart_from: str = "") -> Iterator[str]:
    for field in fields(table):
        value = getattr(table, field.name)
        if field.name != apart_from and (field.default is NODEFAULT or value != field.default):
            yield f"{field.name} = {_literal(value)}"


def _literal(value: object) -> str:
    """Control characters are escaped, so that a log's text cannot act on the terminal."""
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
