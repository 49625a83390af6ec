import pickle
import re

import pytest

from pipeline.parsing import process_tuning


def declared(source, module):
    names = {"__name__": module, "compile": process_tuning._compile_constants_late, "re": re}
    exec(source, names)
    return names["found"]


def test_a_constant_that_is_compiled_late_works_wherever_an_expression_does():
    found = declared("found = compile('(?P<word>a+)', re.I)", "pipeline.formats.some")
    assert type(found) is not re.Pattern
    assert (found.search("bAa")["word"], found.groups, found.pattern) == ("Aa", 1, "(?P<word>a+)")
    assert re.sub(found, "-", "bAab") == "b-b"
    assert pickle.loads(pickle.dumps(found)) == re.compile("(?P<word>a+)", re.I)


@pytest.mark.parametrize(
    ("source", "module"),
    [("found = compile('(')", "plug_in"), ("found = (lambda: compile('('))()", "pipeline.config")],
)
def test_any_other_expression_is_checked_at_once(source, module):
    with pytest.raises(re.error):
        declared(source, module)
