import pytest

from pipeline.store.models.building import build_models
from pipeline.store.models.checks import run_checks
from pipeline.store.models.files import load_checks

STORED_FAULTS = {
    "curves_are_numbered": "update ingested.segments set last_seq = last_seq + 1 where series_id = 1",
    "duplicates_have_twins": "update ingested.displaced_points set fate = 'duplicate', twin_seq = 1",
    "params_are_unique": "insert into ingested.params from ingested.params",
    "points_accounted_for": "delete from ingested.displaced_points",
    "points_have_series": "insert into ingested.points values (0, 1, 1, 1, null, 1, 1)",
    "rows_have_files": "delete from ingested.files",
    "rows_have_runs": "insert into ingested.params values ('nobody', 'lr', '1')",
    "runs_are_unique": "update ingested.runs set run_key = 'same'",
    "utterances_add_up": "update ingested.utterances set n_errors = n_errors + 1",
}
MODEL_FAULTS = {
    "leaderboard_is_unique": "insert into leaderboard from leaderboard",
    "one_checkpoint_is_selected": "update derived.ranked_evaluations set is_selected = true",
}


def failures(store, run_ids=None):
    return [result for result in run_checks(store.connection, run_ids) if result.n_bad_rows]


@pytest.mark.parametrize("name", [check.name for check in load_checks()])
def test_each_check_fails_on_its_own_fault(filled, name):
    assert failures(filled) == []
    filled.connection.execute((STORED_FAULTS | MODEL_FAULTS)[name])
    build_models(filled.connection, filled.column("select run_id from runs"), only=["staged.series_totals"])
    assert [result.name for result in failures(filled)] == [name]


def test_a_failure_shows_its_rows_and_can_be_limited_to_some_runs(store):
    store.train("good", "loss", [1.0])
    store.train("short", "loss", [1.0], n_read=3)
    store.rows("select 1")
    assert failures(store, ["good"]) == []
    (failure,) = failures(store, ["short"])
    assert failure.n_bad_rows == 1
    assert failure.sample[0].items() >= {"run_id": "short", "n_read": 3, "n_loaded": 1}.items()
