import math

import pytest

from pipeline.reading.pairs import count, number, pairs, printed_settings, quantity


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-05", 1e-5),
        (" -.5", -0.5),
        ("12,000", 12000),
        ("-Infinity", -math.inf),
        ("tensor(2.5, device='cpu')", 2.5),
    ],
)
def test_numbers(text, value):
    assert number(text) == value


@pytest.mark.parametrize("text", ["", "1,5", "1_000", "1.2.3", "info", "1e", "٣"])
def test_what_is_no_number(text):
    assert number(text) is None


def test_quantities_are_in_seconds_and_bytes():
    found = [quantity(text) for text in ("250ms", "1,200s", "2 hours", "31.5%", "2.00 KiB", "3 apples")]
    assert found == [0.25, 1200, 7200, 31.5, 2048, None]


def test_counts():
    assert [count(value) for value in (3.0, "1,000", -1, 0, 2.5, None, "nan")] == [3, 1000, *[None] * 5]


def test_pairs_keep_spaces_in_names():
    assert pairs(" lm loss: 2 | chatter | time (ms): 3 |", "|", ":") == {"lm loss": "2", "time (ms)": "3"}


def test_printed_settings_become_plain_data():
    text = "{'best': -inf, 'd': PosixPath('e'), 'pad': '<pad>', 'f': <f at 0x7f>, 'n': Namespace(a=(1,))}"
    expected = {"best": -math.inf, "d": "e", "pad": "<pad>", "f": "f", "n": {"a": [1]}}
    assert printed_settings(text) == expected


def test_half_a_surrogate_pair_is_replaced():
    assert printed_settings(r"{'a': '\ud800'}") == {"a": "?"}


def test_printed_settings_are_never_evaluated(tmp_path):
    assert printed_settings(f"{{'a': open('{tmp_path}/made', 'w')}}") == {
        "a": f"open('{tmp_path}/made', 'w')"
    }
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text", ["{'a': 1, 'b'", "[1]", "{'a':" * 5000, "{'a': " + "-" * 50_000 + "1}"], ids=len
)
def test_what_is_not_settings(text):
    assert printed_settings(text) is None
