"""A fault that one run provokes costs that run, and loses nothing."""

import pytest

from pipeline.grouping import candidates, group, moved_runs
from pipeline.refresh import outlining, read
from pipeline.store import loading, point_tables
from pipeline.validation import curves, run
from pipeline.validation.implied_epochs import Calendar
from tests.support.logs import steps, valid

COUNTS = "select run_id, count(value) from runs left join metrics using (run_id) group by all order by all"


def sabotage(monkeypatch, module, name, is_odd, result=None):
    """Makes a function raise for the odd run, or has `result` spoil its work."""
    real = getattr(module, name)

    def broken(*arguments):
        if not is_odd(*arguments):
            return real(*arguments)
        if result is None:
            raise ValueError("odd")
        real(*arguments)
        return result(*arguments)

    monkeypatch.setattr(module, name, broken)


def holds_wer(all_series):
    return any(series.curve.metric == "wer" for series in all_series)


def misnumbered(all_series):
    all_series[0].chunks[0].seq = 7


@pytest.fixture
def lab(lab):
    lab.write_all({"good/log.jsonl": steps(10, 30), "odd/log.jsonl": [*steps(10, 20), valid(20, wer=9.0)]})
    return lab


@pytest.mark.parametrize("result", [None, misnumbered], ids=["exception", "failed check"])
def test_a_run_that_cannot_be_validated_is_set_aside_with_its_history(lab, monkeypatch, result):
    sabotage(monkeypatch, curves, "merge", holds_wer, result)
    tally = lab.refresh()
    assert lab.query(COUNTS) == [("good", 3), ("odd", 0)]
    assert [warning[:35] for warning in tally.warnings] == ["odd: the run could not be validated"]
    assert [problem.source_path for problem in tally.problems] == [str(lab.root / "odd/log.jsonl")]

    monkeypatch.undo()
    lab.write("odd/log.jsonl", steps(30, 40))
    assert lab.refresh().problems == []
    assert lab.query(COUNTS) == [("good", 3), ("odd", 5)]


def test_a_fault_while_points_stream_in_leaves_none_of_them_behind(lab, monkeypatch):
    lab.write("other/log.jsonl", steps(10, 40, loss=3.0))
    monkeypatch.setattr(loading, "POINTS_PER_INSERT", 1)
    monkeypatch.setattr(point_tables, "MOST_HELD_POINTS", 0)
    events = []
    sabotage(monkeypatch, loading.Loader, "_flush", lambda _, *tables: events.extend(tables))
    sabotage(
        monkeypatch,
        Calendar,
        "epochs_of",
        lambda _, series, points: events.append(series.curve.metric) or holds_wer([series]),
    )
    tally = lab.refresh()
    assert events[events.index("wer") - 2 :][:3] == ["loss", "points", "wer"]
    assert [warning[:35] for warning in tally.warnings] == ["odd: the run could not be validated"]
    assert lab.query(COUNTS) == [("good", 3), ("odd", 0), ("other", 4)]
    assert tally.n_points_loaded == lab.scalar("select count(*) from staged.live_points") == 7

    monkeypatch.undo()
    (lab.root / "odd/log.jsonl").unlink()
    lab.refresh()
    assert lab.query(COUNTS) == [("good", 3), ("odd", 3), ("other", 4)]


def test_a_failed_insert_is_not_blamed_on_the_run_that_was_being_added(lab, monkeypatch):
    monkeypatch.setattr(loading, "POINTS_PER_INSERT", 1)
    monkeypatch.setattr(loading, "INSERTS_AT_ONCE", 1)
    sabotage(monkeypatch, loading, "point_table", lambda _, waiting: len(waiting[0][1].points) == 3)
    with pytest.raises(ValueError, match="odd"):
        lab.refresh()
    assert not lab.warehouse.exists()


def test_every_run_that_fails_a_check_is_set_aside_from_what_was_read_once(lab, monkeypatch):
    for n in range(7):
        lab.write(f"odd{n}/log.jsonl", [*steps(10, 20, loss=2.0 + n), valid(20, wer=9.0)])
    readings = []
    sabotage(monkeypatch, read, "parse", lambda *_: readings.append(1))
    # The fault drops points, so the rows that it stored cannot be what is kept.
    sabotage(monkeypatch, curves, "_by_fate", lambda chunk, _: holds_wer([chunk.series]), lambda *_: ())
    tally = lab.refresh()
    assert (len(readings), len(tally.warnings), tally.n_rejected) == (1, 8, 8)
    assert [row for row in lab.query(COUNTS) if row[1]] == [("good", 3)]
    assert lab.query("select n_points_loaded, n_rejected from ingestions") == [(3, 8)]

    monkeypatch.undo()
    for log in lab.root.glob("odd*/log.jsonl"):
        log.unlink()
    lab.refresh()
    assert [count for _, count in lab.query(COUNTS)] == [3] * 9


def test_faults_in_outlines_grouping_and_layouts_are_warnings(lab, monkeypatch):
    sabotage(monkeypatch, outlining, "outline_of", lambda track, _: len(track.series) > 1)
    sabotage(monkeypatch, group, "in_directory", lambda found, *_: found[0].home.endswith("/odd"))
    lab.write("odd/empty.tfevents", "")
    sabotage(monkeypatch, run, "found_in", lambda folders, *_: folders[0].name == "odd")
    assert len(lab.refresh().warnings) == 3
    assert lab.query(COUNTS) == [("good", 3), ("odd", 3)]


def test_a_fault_in_matching_or_in_following_a_move_costs_only_its_runs(lab, monkeypatch):
    for name, first in (("paired", 7), ("odd_paired", 9)):
        rows = [(10 * n, first + 1 / n) for n in range(1, 5)]
        lab.write(f"{name}/log.csv", "step,train_loss\n" + "".join(f"{step},{loss}\n" for step, loss in rows))
        lab.write(f"{name}_jobs/log.jsonl", [{"step": step, "train_loss": loss} for step, loss in rows])
    lab.refresh()
    sabotage(monkeypatch, candidates, "_nearest_agreeing", lambda entry, *_: "/odd_paired" in entry.home)
    sabotage(monkeypatch, moved_runs, "_likeness", lambda old, *_: old.run_id == "odd")
    for name in ("good", "odd"):
        (lab.root / name).rename(lab.root / f"moved_{name}")
    tally = lab.refresh(full_refresh=True)
    assert (len(tally.warnings), tally.moved_runs, tally.new_runs) == (
        3,
        {"good": "moved_good"},
        ["moved_odd"],
    )
    assert lab.column("select count(*) from metrics where run_id like '%paired%' group by run_id") == [4, 4]
