"""Points come back from a worker, and out of the spool, bit for bit."""

import pickle
from contextlib import closing

import numpy as np
import pytest

from pipeline.records import Points
from pipeline.state import spool
from pipeline.state.packing import PACKED_FROM_VALUES, pack, unpack
from pipeline.state.parcel import Parcel

N = 2 * PACKED_FROM_VALUES
RANDOM = np.random.default_rng(0)
COLUMNS_AND_WIDTHS = {
    "lines": (np.arange(N) * 5 + 2, 0),
    "steps": (np.arange(N) * 10.0, 0),
    "epochs": (np.arange(N) // 300 * 1.0, 1),
    "steps of two attempts": (np.arange(N) % 3000 + 1.0, 2),
    "printed losses": (RANDOM.integers(-9999, 9999, N) / 10**4, 2),
    "single precision": (RANDOM.lognormal(size=N).astype(np.float32).astype(float), 4),
    "clock": (1.77e9 + RANDOM.uniform(0.2, 0.3, N).cumsum(), 4),
    "unknown": (np.full(N, np.nan), 0),
    "double precision": (RANDOM.normal(size=N), 8),
    "any integers": (RANDOM.integers(-(2**63), 2**63, N), 8),
}
ODD_VALUES = (np.nan, -np.nan, np.inf, -np.inf, -0.0, 5e-324, 1e300, 2.0**53 + 2, 2.0**63, 1 / 3, -1, 128)


def assert_comes_back(column):
    packed = pack(column)
    assert unpack(packed, packed.data, column.dtype.type).tobytes() == column.tobytes()
    return packed


@pytest.mark.parametrize("name", COLUMNS_AND_WIDTHS)
def test_a_column_takes_the_bytes_that_it_needs_and_any_value_survives(name):
    column, width = COLUMNS_AND_WIDTHS[name]
    assert round(len(assert_comes_back(column).data) / N) == width
    assert_comes_back(column[::-2])
    for value in ODD_VALUES if column.dtype == float else (-(2**63), 2**63 - 1, 0):
        for row in (0, 1, N // 2 + 1, -1):
            changed = column.copy()
            changed[row] = value
            assert_comes_back(changed)


@pytest.mark.parametrize("limit", [2**7, 2**15, 2**31, 2**62])
def test_a_difference_at_the_edge_of_a_type_survives(limit):
    for leap in (limit - 1, limit, -limit, -limit - 1):
        assert_comes_back(np.append(np.arange(N), N - 1 + leap))
        assert_comes_back(np.full(N, leap).cumsum())


@pytest.mark.parametrize("budget", [0, 100, 1 << 30])
@pytest.mark.parametrize("n_repeats", [1, N])
def test_a_parcel_arrives_whole_and_shared_columns_stay_shared(budget, n_repeats, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BUDGET_BYTES", budget)
    columns = ([1, 2, 3], [10, np.nan, 30], [0.5, np.inf, np.nan], [-0.0, 1, 2])
    rows, steps, odd, plain = (np.tile(column, n_repeats) for column in columns)
    items = [
        Points(rows, rows, odd, steps),
        Points(rows.copy(), rows + 5, plain, steps.copy(), time=steps + 1),
        Points(rows[:1] * 0, rows[:1] * 0, np.zeros(1)),
        Points(rows[::2], rows[::2], steps[::2]),
        Points(rows[1:], rows[1:], steps[1:]),
    ]
    with closing(spool.Spool(tmp_path)) as held:
        arrived = [chunk.load() for chunk in held.hold(pickle.loads(pickle.dumps(Parcel.of(items))))]
        assert held.hold(pickle.loads(pickle.dumps(Parcel.of([])))) == []

    def described(all_points):
        return [[c if c is None else (c.dtype, c.tobytes()) for c in p.columns()] for p in all_points]

    assert described(arrived) == described(items)
    assert arrived[0].step is arrived[1].step
