"""A fault that one run provokes costs that run, and loses nothing."""

import pytest

from pipeline.grouping import group
from pipeline.refresh import read
from pipeline.validation import curves, run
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


def test_faults_in_outlines_grouping_and_layouts_are_warnings(lab, monkeypatch):
    sabotage(monkeypatch, read, "outline_of", lambda track, _: len(track.series) > 1)
    sabotage(monkeypatch, group, "_group_directory", lambda found, *_: found[0].home.endswith("/odd"))
    sabotage(monkeypatch, run, "found_in", lambda folders, *_: folders[0].name == "odd")
    assert len(lab.refresh().warnings) == 3
    assert lab.query(COUNTS) == [("good", 3), ("odd", 3)]
