import json
from datetime import datetime

import pytest

from pipeline.markup import markdown_table, markdown_text, printable, strict_json, value_text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, ""),
        (True, "true"),
        (37.78114, "37.7811"),
        (374.93741, "374.9374"),
        (1200.0, "1200"),
        (2.5e-7, "2.5e-07"),
        (1e200, "1e+200"),
        (float("nan"), "NaN"),
        (float("-inf"), "-inf"),
        (datetime(2030, 1, 2, 3, 4, 5, 678), "2030-01-02 03:04:05"),
    ],
)
def test_values_are_rounded_for_reading(value, text):
    assert value_text(value) == text


def test_whatever_a_terminal_would_obey_is_spelt_out():
    assert printable("é\x1b]0;x\x07\x9b\r\n\u202e\udcff") == r"é\x1b]0;x\x07\x9b\r\n\u202e\udcff"


def test_json_escapes_those_characters_and_reads_back_the_same():
    text = "é\x1b\x9b\u202e"
    assert strict_json(text) == r'"é\u001b\u009b\u202e"'
    assert json.loads(strict_json(text)) == text


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("base_seed1/lr-0.1", "base_seed1/lr-0.1"),
        ("_a_ *b* `c`", r"\_a\_ \*b\* \`c\`"),
        ("![x](y) <b>&amp;", r"\!\[x\](y) \<b\>\&amp;"),
    ],
)
def test_markdown_syntax_is_escaped(text, escaped):
    assert markdown_text(text) == escaped


def test_a_cell_cannot_break_out_of_its_table():
    assert markdown_table(["a|b"], [["x\\|\ny"]]).splitlines() == [r"| a\|b |", "| --- |", r"| x\\\|\\ny |"]
