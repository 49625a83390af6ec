"""Leaves out the SQL models that a test does not read. Planning them is most of a small refresh.

The rest of the refresh is as it is, and a query on a model that was left out fails.
"""

import ast
import re
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from pipeline.refresh import news
from pipeline.store.models import files

MODELS, CHECKS = files.load_queries()
_ALWAYS = " ".join(name for check in CHECKS for name in check.depends_on if not name.startswith("main."))
"""So that every check still gates the publish, but for those of a public table that nobody reads."""


def models_behind(text):
    """Those that the text names, and all that they read."""
    words = set(re.findall(r"\w+", text))
    found = {model.name for model in MODELS if model.table in words}
    for model in reversed(MODELS):
        found |= set(model.depends_on) if model.name in found else set()
    return found


@cache
def strings_in(path):
    """A module's strings, which hold its queries. Docstrings are left out."""
    nodes = list(ast.walk(ast.parse(Path(path).read_bytes())))
    prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in prose)
    return " ".join(value for value in constants if isinstance(value, str))


@contextmanager
def only_models_behind(text):
    """Without `findings` nothing is sighted, and a tally's `new_findings` is None."""
    wanted = models_behind(f"{text} {_ALWAYS} metrics best_checkpoints")
    left_out = {model.name for model in MODELS} - wanted
    kept = [m for m in MODELS if m.name in wanted], [c for c in CHECKS if left_out.isdisjoint(c.depends_on)]
    real = files.load_queries, news.record_sightings
    files.load_queries = lambda: kept
    if "main.findings" in left_out:
        news.record_sightings = lambda *_: None
    try:
        yield
    finally:
        files.load_queries, news.record_sightings = real
