"""The orders that the commands show, as an analyst reads them from the views."""

from tests.support.sql import NAN


def test_boards_are_ordered_over_all_runs_and_within_each_experiment(store):
    for run_id, experiment, metrics in [
        ("a", "x", ["wer", "loss"]),
        ("b", "x", ["wer"]),
        ("c", "y", ["loss"]),
    ]:
        store.run(run_id, experiment=experiment)
        for metric in metrics:
            store.valid(run_id, metric, [1.0])
    loss = "valid loss (keras)"
    assert store.rows("select experiment, board, has_primary from derived.board_order order by 1, place") == [
        ("x", "valid wer", True),
        ("x", loss, False),
        ("y", loss, True),
        (None, "valid wer", True),
        (None, loss, True),
    ]


def test_weights_on_disk_are_ranked_among_themselves(store):
    for run_id in ("saved", "unsaved"):
        store.valid(run_id, "loss", [0.3, 0.1, 0.2])
    for step in (100, 300):
        store.checkpoint("saved", f"/exp/step_{step}", step=step)
    ranks = store.column("select usable_rank from derived.checkpoint_choices order by run_id, rank")
    assert ranks == [None, 1, 2, 1, 2, 3]


def test_each_metric_has_one_default_dataset(store):
    store.run("a", configured_dataset="other")
    for metric, dataset in [("wer", "clean"), ("wer", "other"), ("loss", "noisy"), ("loss", "clean")]:
        store.valid("a", metric, [1.0], dataset=dataset)
    query = (
        "select metric, dataset, is_default_metric from derived.checkpoint_choices where is_default_dataset"
    )
    assert sorted(store.rows(query)) == [("loss", "noisy", False), ("wer", "other", True)]


def test_a_baseline_and_nan_rank_last_and_have_no_value(store):
    store.valid("a", "accuracy", [0.9, 0.5, NAN, 0.7, 0.7], steps=[0, 1, 2, 3, 4])
    found = store.rows("select step, value from derived.board_evaluations order by rank")
    assert found == [(3, 0.7), (4, 0.7), (1, 0.5), (0, None), (2, None)]
