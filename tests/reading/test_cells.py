import pytest

from pipeline.reading.cells import AmbiguousCell, cell_number, cell_time, decimal_mark

NOON = 1738324800.0


@pytest.mark.parametrize(
    ("cell", "mark", "expected"),
    [
        ("0,5", None, 0.5),
        ("0,125", None, 0.125),
        ("1,5E-05", ",", 1.5e-05),
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("1.234", None, 1.234),
        ("1.234", ",", 1234),
        ("1.234,5", ",", 1234.5),
        ("1,234.5", ".", 1234.5),
        ("1\N{NO-BREAK SPACE}234,5", ",", 1234.5),
        ("\N{MINUS SIGN}2.5", None, -2.5),
        ("85.5%", None, 85.5),
        ("tensor(0.25, device='cuda:0')", None, 0.25),
        ("[0.001]", None, 0.001),
        ("1 day, 0:01:30", None, 86490),
        ("[0.1, 0.2]", None, None),
        ("[1,234]", ".", None),
        ("3/50", None, None),
        ("1_000", None, None),
    ],
)
def test_numbers(cell, mark, expected):
    assert cell_number(cell, mark) == expected


@pytest.mark.parametrize(("cell", "expected"), [("1,500", 1500), ("3/50", 3), ("12.000", 12)])
def test_counts_are_whole(cell, expected):
    assert cell_number(cell, None, is_count=True) == expected


def test_a_comma_that_could_be_either_is_not_guessed():
    assert decimal_mark(["1,234", "2.500", "7"]) is None
    assert decimal_mark(["1,234", "0,5"]) == ","
    with pytest.raises(AmbiguousCell, match=r"1\.234 or 1234"):
        cell_number("1,234", None)


@pytest.mark.parametrize(
    "cell",
    [
        "2025-01-31T13:00:00+01:00",
        "31/01/2025 12:00",
        "1/31/2025 12:00 PM",
        "31.01.2025 12:00:00",
        "31 Jan 2025 12:00",
    ],
)
def test_dates(cell):
    assert cell_time(cell, None) == NOON


def test_a_date_that_could_be_either_follows_the_others_or_is_not_guessed():
    assert cell_time("01/02/2025 12:00:00", True) == NOON + 86400
    with pytest.raises(AmbiguousCell, match="day or its month"):
        cell_time("01/02/2025 12:00:00", None)
