import random

import numpy as np
import pytest

from pipeline.formats.tensorboard import tfrecords
from pipeline.formats.tensorboard.tfrecords import find_records, is_cut_short
from tests.samples.trackers import framed


def sample(lengths):
    rng = random.Random(0)
    data = framed(bytes(rng.choice([0, 0, 1, 200]) for _ in range(length)) for length in lengths)
    return data, np.cumsum([0, *(length + 16 for length in lengths)]).tolist()


def test_records_of_every_length_are_found():
    data, bounds = sample([*range(300), 70_000, 31])
    records = find_records(data)
    assert (records.bounds.tolist(), records.damaged) == (bounds, [])


def test_a_record_inside_a_payload_is_not_taken_for_one():
    inner = framed([b"abc"] * 3)
    assert find_records(framed([b"x", inner, inner * 9, b"y"])).bounds.tolist() == [0, 17, 90, 619, 636]


def test_any_changed_byte_costs_exactly_its_record():
    data, bounds = sample([30, 31, 5, 260, 33, 30, 34])
    for at in range(bounds[-2]):
        damaged = bytearray(data)
        damaged[at] ^= 1 << at % 8
        records = find_records(bytes(damaged))
        assert records.bounds.tolist() == bounds, at
        assert records.damaged == [np.searchsorted(bounds, at, side="right") - 1], at


def test_reading_goes_on_after_a_record_that_was_cut_and_appended_to():
    data, bounds = sample([30] * 6)
    records = find_records(data[: bounds[2] + 20] + data)
    assert (len(records.bounds) - 1, records.damaged) == (9, [2])


def test_a_cut_tail_is_told_from_a_damaged_one():
    data, bounds = sample([30, 30])
    for cut in range(bounds[1], bounds[2]):
        for padding in (b"", bytes(100)):
            assert find_records(data[:cut] + padding).bounds.tolist() == bounds[:2]
            assert is_cut_short(data[bounds[1] : cut] + padding)
    assert not is_cut_short(data[bounds[1] : -1] + bytes([data[-1] ^ 1]))
    assert not is_cut_short(b"this was never a record")


@pytest.fixture
def short_cycles(monkeypatch):
    for name, value in {"FIRST_SPAN_BYTES": 500, "MIN_ROUNDS": 2, "CACHED_BYTES": 300}.items():
        monkeypatch.setattr(tfrecords, name, value)


def test_a_cycle_is_found_again_after_each_interruption():
    rounds = [30, 33, 31] * 3000
    data, bounds = sample([24, *rounds, 30, 33, 40, *rounds, 30 + 256, *rounds])
    records = find_records(data)
    assert (records.bounds.tolist(), records.damaged) == (bounds, [])
    assert [cycle.round_size for cycle in records.cycles] == [3, 3, 3]
    assert sum(cycle.end - cycle.first for cycle in records.cycles) > 2 * len(rounds)


def test_any_changed_byte_in_a_cycle_costs_exactly_its_record(short_cycles):
    data, bounds = sample([30, 33] * 20)
    assert find_records(data).cycles
    for at in range(bounds[8], bounds[-2], 3):
        damaged = bytearray(data)
        damaged[at] ^= 1 << at % 8
        records = find_records(bytes(damaged))
        assert records.bounds.tolist() == bounds, at
        assert records.damaged == [np.searchsorted(bounds, at, side="right") - 1], at


def test_a_cycle_may_be_cut_anywhere(short_cycles):
    data, bounds = sample([30, 1, 33] * 12)
    for cut in range(0, len(data), 5):
        assert find_records(data[:cut]).bounds.tolist() == [bound for bound in bounds if bound <= cut]
