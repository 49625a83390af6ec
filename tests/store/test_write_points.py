import math
from itertools import chain

import numpy as np
import pytest

from pipeline.records import Points
from pipeline.state.rows import PointRows
from pipeline.store import point_tables
from tests.samples.trackers import EVENT_FILE, event_file
from tests.support.logs import train

CURVES = "select run_id, metric, list((seq, step, epoch, value, source_line) order by seq) from metrics"


def test_each_value_comes_back_exactly_from_the_narrowest_table_that_holds_it(lab):
    single = [0.5, 3.25, math.inf]
    lab.write(f"events/{EVENT_FILE}", event_file(*((n, {"train/loss": v}) for n, v in enumerate(single, 1))))
    lab.write("double/log.jsonl", [train(1, 0.5), train(2, 0.1), train(3, 1e300)])
    lab.write("epochs/log.jsonl", [train(1, 0.25, epoch=1), train(2, 0.125, epoch=2)])
    expected = [
        ("double", [0.5, 0.1, 1e300], [None] * 3),
        ("epochs", [0.25, 0.125], [1, 2]),
        ("events", single, [None] * 3),
    ]
    curves = (
        "select run_id, list(value order by seq), list(epoch order by seq) from metrics group by 1 order by 1"
    )
    lab.refresh()
    assert (lab.query(curves), lab.scalar("select count(*) from ingested.slim_points")) == (expected, 3)

    lab.configure('[[runs]]\nmatch = "*"\ntask = "asr"\n')
    tally = lab.refresh()
    assert (tally.n_files_parsed, tally.n_points_loaded, lab.query(curves)) == (0, 8, expected)


def test_values_that_share_their_lines_are_stored_by_three_and_each_keeps_its_own_curve(lab):
    widths = {"two": 2, "three": 3, "same_lines": 3, "seven": 7}

    def write(run, n_steps):
        values = {"loss": lambda n: 0.1 * n + len(run)}
        values |= {f"m{k}": lambda n, k=k: k + n / 10 for k in range(1, widths[run])}
        steps = range(1, n_steps + 1)
        lines = [
            {"step": n, "epoch": n // 2, **{f"train_{name}": value(n) for name, value in values.items()}}
            for n in steps
        ]
        lab.write(f"{run}/log.jsonl", lines)
        return [(run, name, [(n, n, n // 2, value(n), n) for n in steps]) for name, value in values.items()]

    def assert_stored(n_triples):
        assert lab.query(f"{CURVES} group by all order by 1, 2") == sorted(chain(*expected.values()))
        assert lab.scalar("select count(*) from ingested.triple_points") == n_triples

    expected = {run: write(run, 5) for run in widths}
    lab.refresh()
    assert_stored(4 * 5)

    expected["three"] = write("three", 8)
    lab.refresh()
    assert_stored(3 * 5 + 8)

    lab.configure('[[runs]]\nmatch = "*"\ntask = "asr"\n')
    assert lab.refresh().n_files_parsed == 0
    assert_stored(3 * 5 + 8)


def batch(seq=1, line=(1, 2, 4), step=(1, 2, 3), epoch=(1, 1, 2), time=(7, 8, 9)):
    line, epoch = np.array(line), np.array(epoch, float)
    step, time = (column and np.array(column, float) for column in (step, time))
    return PointRows(Points(line, line, np.full(3, 0.1), step, epoch, time=time), seq, epoch=epoch)


def sorted_ids(batches):
    sorter = point_tables.Sorter()
    settled = [found for series_id, rows in enumerate(batches) for found in sorter.add(series_id, rows)]
    return sorted((n, table) for table, found in (*settled, *sorter.rest()) for n, _ in found)


@pytest.mark.parametrize(
    "difference",
    [
        {"seq": 2},
        {"seq": np.array([1, 2, 4])},
        {"line": (1, 3, 4)},
        {"step": (1, np.nan, 3)},
        {"step": None},
        {"epoch": (1, 2, 2)},
        {"time": (7, 8.5, 9)},
        {"time": None},
    ],
    ids=str,
)
def test_a_batch_that_differs_in_any_position_shares_none(difference):
    found = sorted_ids([batch(), batch(**difference), batch(), batch()])
    assert found == [(0, "triple_points"), (1, "points"), (2, "triple_points"), (3, "triple_points")]


def test_a_run_too_large_to_hold_back_is_stored_singly(monkeypatch):
    monkeypatch.setattr(point_tables, "MOST_HELD_POINTS", 5)
    assert sorted_ids([batch()] * 3) == [(n, "points") for n in range(3)]
