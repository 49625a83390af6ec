"""The tables that list what was stored."""

from tests.support.sql import NAN, START, at


def test_metrics_convert_units_and_keep_what_was_logged(store):
    store.run("a", first_epoch=0)
    store.valid("a", "wer", [0.25, NAN], epochs=[0, 1], seconds=[5, 9], multiplier=100, lines=[7, 8])
    store.valid("a", "accuracy", [80.0], divisor=100, steps=None)
    columns = "metric, seq, step, epoch, nth_epoch, logged_at, value, raw_name, raw_value, source_line"
    assert store.rows(f"select {columns} from metrics order by all") == [
        ("accuracy", 1, None, None, None, None, 0.8, "ACCURACY", 80.0, 1),
        ("wer", 1, 100, 0, 1, at(5), 25.0, "WER", 0.25, 7),
        ("wer", 2, 200, 1, 2, at(9), "nan", "WER", "nan", 8),
    ]


def test_only_superseded_points_are_superseded_metrics(store):
    for fate, value in [(None, 0.1), ("superseded", 0.2), ("duplicate", 0.3), ("rejected", 0.4)]:
        store.valid("a", "wer", [value], fate=fate, multiplier=100)
    assert store.rows("select value, raw_value, attempt from superseded_metrics") == [(20.0, 0.2, 1)]
    assert store.column("select value from metrics") == [10.0]


def test_a_parameter_is_numeric_only_if_written_as_a_number(store):
    store.params("a", a="5e-05", b="-3", c="true", d="1_000", e="nan", f="[1]", g="'; drop table runs; --")
    assert store.column("select numeric_value from params order by name") == [5e-05, -3, *[None] * 5]


def test_source_files(store):
    store.file(2, "/exp/copy")
    store.file(3, "/exp/old", presence="gone")
    store.file(4, "/exp/old", presence="overwritten")
    store.file(5, "/exp/vocabulary", status="ignored")
    store.file(6, "/exp/torn", status="failed", reason="Not JSON.")
    store.train("a", "loss", [1.0, 2.0])
    store.train("a", "loss", [1.0], fate="duplicate")
    store.train("a", "loss", [1.0], fate="duplicate", file_id=2)
    store.train("a", "loss", [1.0], fate="superseded", file_id=3)
    store.insert("tracks", {"file_id": 1, "track_key": "", "run_id": "a", "home": "", "description": ""})
    columns = "source_path, status, reason is not null, n_points, is_missing, run_ids"
    assert store.rows(f"select {columns} from source_files order by all") == [
        ("/exp/copy", "duplicate", True, 0, False, []),
        ("/exp/log", "loaded", False, 2, False, ["a"]),
        ("/exp/old", "loaded", False, 0, True, []),
        ("/exp/torn", "failed", True, 0, False, []),
    ]


def test_rejected_records_point_at_lines_that_still_exist(store):
    store.file(2, "/exp/log", presence="overwritten")
    for file_id in (1, 2):
        store.insert("rejections", {"file_id": file_id, "source_line": 4, "reason": "Bad.", "excerpt": "{"})
    assert store.rows("from rejected_records") == [("/exp/log", 4, "Bad.", "{")]


def test_ingestions(store):
    counts = {"n_files_parsed": 1, "n_bytes_parsed": 2, "n_points_loaded": 3, "n_rejected": 4}
    store.insert("ingestions", {"started_at": START, "duration_s": 0.5, "n_runs_changed": 5} | counts)
    assert store.rows("from ingestions") == [(START, 0.5, 1, 2, 3, 4, 5)]
