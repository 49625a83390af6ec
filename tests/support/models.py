"""Leaves out the SQL models that a test does not read. Planning them is most of a small refresh.

The rest of the refresh is as it is, and a query on a model that was left out fails.
"""

import ast
import re
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from pipeline.refresh import news
from pipeline.store.models import files

MODELS, CHECKS = files.load_queries()
_ALWAYS = {name for check in CHECKS for name in check.depends_on if not name.startswith("main.")}
"""So that every check still gates the publish, but for those of a public table that nobody reads."""


def models_behind(text, also=()):
    """Those that the text names or `also` holds, and all that they read."""
    words = set(re.findall(r"\b(?<!ingested\.)\w+", text))
    found = {model.name for model in MODELS if model.table in words or model.name in also}
    for model in reversed(MODELS):
        found |= set(model.depends_on) if model.name in found else set()
    return found


def strings_of(item):
    """Those that may hold a test's queries: its file's, less those of tests that share no refresh with it."""
    by_name, has_shared_fixture = _strings_by_name(item.path)
    stories = getattr(item.function, "stories", item.function)
    return " ".join(
        text
        for name, text in by_name
        if has_shared_fixture
        or not name.startswith("test_")
        or getattr(function := getattr(item.module, name), "stories", function) is stories
    )


@cache
def _strings_by_name(path):
    """Docstrings are left out."""
    module = ast.parse(source := path.read_bytes())
    prose = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}

    def strings(statement):
        constants = (node for node in ast.walk(statement) if isinstance(node, ast.Constant))
        return " ".join(node.value for node in constants if isinstance(node.value, str) and node not in prose)

    return [
        (getattr(statement, "name", ""), strings(statement)) for statement in module.body
    ], b"scope=" in source


@contextmanager
def only_models_behind(text):
    """Most comments go too. Without `findings` nothing is sighted, and `new_findings` is None."""
    wanted = models_behind(f"{text} metrics best_checkpoints", _ALWAYS)
    left_out = {model.name for model in MODELS} - wanted
    models = [replace(model, columns={}) for model in MODELS if model.name in wanted]
    kept = models, [check for check in CHECKS if left_out.isdisjoint(check.depends_on)]
    real = files.load_queries, files.load_stage_tables, news.record_sightings
    files.load_queries, files.load_stage_tables = lambda: kept, list
    if "main.findings" in left_out:
        news.record_sightings = lambda *_: None
    try:
        yield
    finally:
        files.load_queries, files.load_stage_tables, news.record_sightings = real
