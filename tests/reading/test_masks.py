import numpy as np
import pytest

from pipeline.reading.lines import Lines
from pipeline.reading.masks import Masks, counts_at, masked


def test_a_mask_changes_the_digits_and_no_other_byte():
    text = "".join(map(chr, range(32, 256))).encode()
    assert Masks(Lines(text + b"\n")).texts() == [masked(text)]


@pytest.mark.parametrize("digits", ["", "0", "7", "09", "12345", "99999999"])
def test_a_count_ends_at_its_width_whatever_follows(digits):
    found = counts_at(f"x{digits}98765432".encode(), np.array([1]), np.array([len(digits)]))
    assert found.tolist() == [int(digits or 0)]


@pytest.mark.parametrize("start", ["", "a", "ab"])
def test_a_crlf_is_one_terminator_at_any_offset_among_lone_returns(start):
    assert [line.text for line in Lines(f"{start}\r\nb\rc\n".encode())] == [start, "b", "c"]
