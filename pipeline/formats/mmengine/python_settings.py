"""Reads the assignments in a Python configuration file without running it."""

import ast
import warnings
from typing import Any

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.reading.layout import Folder
from pipeline.reading.settings import BadSettings


def load_python_settings(folder: Folder, name: str) -> dict[str, Any]:
    """Top-level names with their literals and `dict(...)` calls. Anything else stays as source text."""
    try:
        if folder.files[name].size > limits.MIB:
            raise BadFile("it is larger than 1 MiB, the limit for settings written in Python")
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(folder.read_text(name)).body
        return {
            target.id: _value(statement.value)
            for statement in statements
            if isinstance(statement, ast.Assign)
            for target in statement.targets
            if isinstance(target, ast.Name)
        }
    except (BadFile, OSError, SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BadSettings(f"{folder.path}/{name}", f"{error}; repair or restore it") from None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[]):
            return {keyword.arg: _value(keyword.value) for keyword in node.keywords if keyword.arg}
        case ast.Dict():
            return {str(_value(k)): _value(v) for k, v in zip(node.keys, node.values, strict=True) if k}
        case ast.List() | ast.Tuple():
            return [_value(item) for item in node.elts]
        case ast.Constant():
            return node.value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
    return ast.unparse(node)
