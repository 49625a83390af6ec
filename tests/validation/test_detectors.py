"""Each detector of abandoned work, alone, on tracks that are made by hand."""

import numpy as np
import pytest

from pipeline.formats.registry import known_formats
from pipeline.grouping.outlines import outline_of
from pipeline.records import Points, Restart, Series, Track
from pipeline.state.catalog import Description, LogFile, TrackEntry
from pipeline.state.spool import Chunk
from pipeline.validation.attempts import supersede as detectors
from pipeline.validation.run_series import Curve, Fate, RunChunk, RunSeries
from tests.support.logs import steps as logged_steps

TABLE = dict(detectors.DETECTORS)


def track(path, steps, split="train", log_format="jsonl", values=None, began=None, **facts):
    """One file with one curve of losses, and a clock if it `began`."""
    rows = np.arange(1, len(steps) + 1)
    values = np.array(values or steps, float)
    points = Points(rows, rows, values, np.array(steps, float), time=began and rows + float(began))
    said = Track("", [Series(split, "loss", "loss")], **facts)
    file = LogFile(0, path, "", "present", log_format, "loaded", None, 0, 0.0, "", "", None)
    entry = TrackEntry(file, "", None, "", None, None, None)
    entry.description = Description(said, outline_of(said, {0: [Chunk.of(points)]}))
    curve = Curve.of(said.series[0], "", "loss")
    series = RunSeries(entry, 0, said.series[0], curve, known_formats()[log_format], 0, "min")
    series.chunks = [RunChunk(series, len(points), lambda: points)]
    return series


@pytest.fixture
def apply(monkeypatch):
    """Gives each file's superseded steps, and the step and reason of each restart."""

    def run(chosen, *all_series):
        monkeypatch.setattr(detectors, "DETECTORS", {r: d for r, d in TABLE.items() if d in chosen})
        for order, series in enumerate(all_series):
            series.order = series.entry.file.file_id = order
        attempts = detectors.supersede(all_series)
        chunks = [series.chunks[0] for series in all_series]
        superseded = [chunk.load().step[chunk.having(Fate.SUPERSEDED)].tolist() for chunk in chunks]
        return superseded, [(attempt.start.step, attempt.reason) for attempt in attempts]

    return run


def test_restart_in_leading_curve(apply):
    alone, goes_back = [detectors.restart_in_leading_curve], [(20, "the training position goes back")]
    assert apply(alone, track("a", [10, 20, 30, 20])) == ([[20, 30]], goes_back)
    assert apply(alone, track("a", [10, 20, 30]), track("b", [20, 30])) == ([[20, 30], []], goes_back)
    assert apply(alone, track("a", [10, 20]), track("b", [30, 40])) == ([[], []], [])
    announced = track("a", [10, 20, 30, 40], restarts=[Restart(record=4, step=21)])
    assert apply(alone, announced) == ([[30]], [(21, "the log announces a restart")])


def test_restart_in_unclocked_file(apply):
    alone, scores = [detectors.restart_in_unclocked_file], [10, 20, 30, 20]
    assert apply(alone, track("t", [10, 20, 30, 20]), track("v", scores, "valid")) == ([[], [20, 30]], [])
    assert apply(alone, track("t", [10, 20, 30]), track("v", scores, "valid")) == ([[], []], [])


def test_past_end_of_training(apply):
    alone, training = [detectors.past_end_of_training], [10, 20, 30, 40, 30]
    assert apply(alone, track("t", training), track("v", [30, 40], "valid")) == ([[], [40]], [])
    assert apply(alone, track("t", [*training, 40]), track("v", [30, 50], "valid")) == ([[], []], [])
    assert apply(alone, track("t", training), track("v", [30, 40], "valid", began=5)) == ([[], []], [])


def test_rewritten_file(apply):
    alone = [detectors.rewritten_file]
    assert apply(alone, track("a", [10, 20, 30]), track("a", [20])) == ([[20, 30], []], [])
    assert apply(alone, track("a", [10, 20, 30]), track("b", [20])) == ([[], []], [])


@pytest.mark.parametrize(("began", "superseded", "starts"), [(100, [30], [21]), (1, [], [])])
def test_resume_after_checkpoints(apply, began, superseded, starts):
    saved = track("state", [10, 20, 30], log_format="table", began=50, saved_with="checkpoint-30")
    log = track("log", [30, 40], began=began, restarts=[Restart(record=1, step=21)])
    reason = "the log opens with a resume, after the checkpoints were saved"
    found = apply([detectors.resume_after_checkpoints], saved, log)
    assert found == ([superseded, []], [(start, reason) for start in starts])


def test_abandoned_in_another_format(apply):
    def tracks():
        knowing = track("log", [10, 20, 30, 20], values=[1, 2, 3, 4])
        return knowing, track("csv", [10, 20, 30], log_format="table", values=[1, 4, 3])

    first = detectors.restart_in_leading_curve
    assert apply([first], *tracks())[0] == [[20, 30], []]
    assert apply([first, detectors.abandoned_in_another_format], *tracks())[0] == [[20, 30], [30]]


def test_a_restart_is_stored_with_its_reason(lab):
    lab.write("a/log.jsonl", [*logged_steps(10, 40), *logged_steps(30, 50, loss=2.0)])
    lab.refresh()
    assert lab.query("select attempt, step, reason from ingested.restarts") == [
        (2, 30, "the training position goes back")
    ]
