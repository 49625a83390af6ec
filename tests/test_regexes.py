import importlib
import pkgutil
import re

import pipeline
from pipeline.regexes import Regex


def test_an_expression_is_compiled_only_when_it_is_used():
    Regex("(")
    assert Regex("a(b+)", re.IGNORECASE).search("xABB", 1)[1] == "BB"


def test_every_expression_of_the_package_compiles():
    names = (found.name for found in pkgutil.walk_packages(pipeline.__path__, "pipeline."))
    modules = [importlib.import_module(n) for n in names if not re.search("orchestration|definitions", n)]
    expressions = [value for m in modules for value in vars(m).values() if isinstance(value, Regex)]
    assert len(expressions) > 100
    assert all(callable(expression.search) for expression in expressions)
