"""Whatever the models take from segments must be what the points themselves give."""

import math

import duckdb
import numpy as np
import pytest

from pipeline.records import Points
from pipeline.state.rows import PointRows
from pipeline.store import segments
from pipeline.store.connection import attached, rows
from pipeline.store.migrations import migration_files
from pipeline.store.models.building import build_models
from tests.support.logs import train

FINITE = "(select *, if(isfinite(value), value, null) as finite from staged.points)"
EPOCHS = """
    select
        curve_id, epoch, n_points, n_nonfinite, mean_value, min_value, max_value, stddev_value, first_value,
        last_value, last_seq, first_step, last_step, last_batch, last_logged_epoch,
        first_logged_at, last_logged_at
    from staged.curve_epochs
"""
EPOCHS_OF_POINTS = f"""
    select
        curve_id, epoch, count(*), count(*) - count(finite), avg(finite), min(finite), max(finite),
        stddev_samp(finite), arg_min(value, seq), arg_max(value, seq), max(seq), min(step), max(step),
        arg_max_null(batch, seq), max(logged_epoch), min(logged_at), max(logged_at)
    from {FINITE} where epoch is not null group by curve_id, epoch
"""
WINDOWS = """
    select
        run_id, role, nth_window, n_points, n_finite, mean_value, min_value, max_value, last_value,
        peak_step, peak_epoch, first_step, first_nonfinite_step, first_epoch, last_logged_at, last_timed_step
    from derived.curve_windows
"""
WINDOWS_OF_POINTS = f"""
    select
        run_id, role, (2 * seq - 1) * least(n, most) // (2 * n) + 1 as nth, count(*), count(finite),
        avg(finite), min(finite), max(finite), arg_max(value, seq), arg_max(step, finite),
        arg_max(epoch, finite), min(step), min(step) filter (finite is null), min(epoch), max(logged_at),
        max(coalesce(step, seq)) filter (logged_at is not null)
    from (select *, count(*) over (partition by curve_id) as n from {FINITE} where split = 'train')
    join (values ('loss', 'training', 100), ('lr', 'lr', 20), ('grad_norm', 'grad_norm', 1))
        as roles (metric, role, most) using (metric)
    group by run_id, role, nth
"""
TOTALS = """
    select
        series_id, n_loaded, first_seq, last_seq, last_step, last_logged_epoch,
        first_logged_at, last_logged_at
    from staged.series_totals where n_loaded > 0
"""
TOTALS_OF_POINTS = """
    select
        series_id, count(*), min(seq), max(seq), max(step), max(logged_epoch), min(logged_at), max(logged_at)
    from staged.points group by series_id
"""
LONG = segments.WINDOWED_FROM_POINTS + 37


def write_runs(lab):
    """Between them they fill every table of live points, with gaps of every kind."""
    random = np.random.default_rng(5)

    def noisy(level, share_of_nan=0.02):
        draw = random.random()
        return random.choice([math.nan, math.inf]) if draw < share_of_nan else level + random.normal()

    def line(step, epoch, **more):
        values = {"loss": noisy(50), "lr": noisy(1e4), "grad_norm": noisy(9, 1 if 300 < step < 700 else 0)}
        return {"step": step, "epoch": epoch, **{f"train_{k}": v for k, v in values.items()}, **more}

    def clock(step):
        return {"timestamp": 1.7e9 + step + random.random()}

    every = range(1, LONG + 1)
    lab.write("triples/log.jsonl", [line(n, n // 333 + 1, **clock(n)) for n in every])
    lab.write("fractions/log.jsonl", [line(n, n / 410, **clock(n) if n % 90 < 60 else {}) for n in every])
    lab.write(
        "short/log.jsonl", [line(n, n // 7 + 1, train_acc=100 * random.random()) for n in range(1, 260)]
    )
    lab.write("singles/log.jsonl", [{"step": n, "train_loss": (n * 911 % 4099) / 4} for n in every])
    lab.write("resumed/log.jsonl", [line(n, n // 500 + 1) for n in [*range(1, 900), *range(700, LONG)]])
    batches = [{"epoch": n // 50 + 1, "batch": n % 50, "train_loss": noisy(5)} for n in every]
    lab.write("batches/log.jsonl", batches)


def assert_models_agree_with_points(connection):
    for pair in ((EPOCHS, EPOCHS_OF_POINTS), (WINDOWS, WINDOWS_OF_POINTS), (TOTALS, TOTALS_OF_POINTS)):
        found, expected = (rows(connection, f"from ({query}) order by #1, #2, #3") for query in pair)
        assert len(found) == len(expected) > 10
        for row, wanted in zip(found, expected, strict=True):
            assert list(row) == [
                pytest.approx(x, 1e-9, nan_ok=True) if type(x) is float else x for x in wanted
            ]


def test_loaded_and_migrated_segments_give_what_the_points_do(lab, monkeypatch):
    monkeypatch.setattr(segments, "ROW_GROUP_SIZE", 97)
    monkeypatch.setattr(segments, "_CACHED_POINTS", 300)
    write_runs(lab)
    lab.refresh()
    with attached(lab.warehouse, read_only=False) as connection:
        for table in ("slim_points", "points", "triple_points", "detailed_points", "displaced_points"):
            assert rows(connection, f"from ingested.{table} limit 1")
        assert rows(connection, "from ingested.series where divisor = 100")
        assert_models_agree_with_points(connection)

        connection.execute(f"drop table ingested.segments; {migration_files()[5].read_text()}")
        build_models(
            connection, None, ["staged.series_totals", "staged.curve_epochs", "derived.curve_windows"]
        )
        assert_models_agree_with_points(connection)


def test_a_constant_has_no_spread_and_a_large_level_hides_none(lab):
    lines = [{**train(n, 1e9 + n % 2, epoch=1), "lr": 0.1} for n in range(1, 4001)]
    lab.write("run/log.jsonl", lines)
    lab.refresh()
    spreads = lab.column("select stddev_value from epoch_metrics order by metric")
    assert spreads == [pytest.approx(0.5 * math.sqrt(4000 / 3999)), 0]


@pytest.mark.parametrize("size", [2500, 2501, 2549, 2550, 2551, 9999])
@pytest.mark.parametrize("as_array", [False, True])
def test_a_long_curve_is_cut_exactly_where_its_windows_start(size, as_array):
    def batch(first, end):
        seq = np.arange(first, end)
        return 1, PointRows(Points(seq, seq, seq * 1.0), seq if as_array else first, curve_size=size)

    window = f"floor((seq - 0.5::double) * 100 / {size})"
    starts = f"select min(seq) - 1 from range(1, {size + 1}) as t (seq) group by {window}"
    expected = {1000, *(row for (row,) in duckdb.sql(starts).fetchall())}
    assert set(segments.cuts_for([batch(1, 1001), batch(1001, size + 1)])) == expected
