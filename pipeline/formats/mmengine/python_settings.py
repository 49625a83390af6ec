"""Reads the assignments in a Python configuration file without running it."""

import ast
import warnings
from typing import Any

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.reading.layout import Folder
from pipeline.reading.pairs import plain_data
from pipeline.reading.settings import BadSettings


def load_python_settings(folder: Folder, name: str) -> dict[str, Any]:
    """Top-level names with their literals and `dict(...)` calls. Anything else stays as source text."""
    try:
        if folder.files[name].size > limits.MIB:
            raise BadFile("it is larger than 1 MiB, the limit for settings written in Python")
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(folder.read_text(name)).body
        return {
            target.id: plain_data(statement.value, is_printed=False)
            for statement in statements
            if isinstance(statement, ast.Assign)
            for target in statement.targets
            if isinstance(target, ast.Name)
        }
    except (BadFile, OSError, SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BadSettings(f"{folder.path}/{name}", f"{error}; repair or restore it") from None
