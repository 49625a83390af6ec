"""Which weights an evaluation measured, which are best, and which can go."""

from tests.support.sql import INF, NAN, ago


def selected(store, columns="step"):
    found = store.rows(f"select run_id, {columns} from best_checkpoints where is_selected")
    return {run_id: rest[0] if len(rest) == 1 else tuple(rest) for run_id, *rest in found}


def paths(store, run_id):
    return store.column(f"select checkpoint_path from evaluations where run_id = '{run_id}' order by seq")


def test_the_selected_checkpoint_shows_its_own_other_metrics(store):
    store.valid("a", "loss", [0.6, 0.4, 0.5])
    store.valid("a", "accuracy", [0.70, 0.78, 0.83])
    assert store.rows(
        "select evaluations.metric, evaluations.value from best_checkpoints "
        "join evaluations using (run_id, step) where is_selected order by 1"
    ) == [("accuracy", 0.78), ("loss", 0.4)]


def test_the_best_on_disk_is_selected(store):
    store.valid("a", "loss", [0.9, 0.6, 0.4, 0.5], steps=[50, 100, 150, 200])
    store.checkpoint("a", "/c100", step=100)
    store.checkpoint("a", "/c200", step=200)
    columns = "rank, step, checkpoint_path, checkpoint_status, is_selected"
    assert store.rows(f"select {columns} from best_checkpoints order by rank") == [
        (1, 150, None, "missing", False),
        (2, 200, "/c200", "on_disk", True),
        (3, 100, "/c100", "on_disk", False),
        (4, 50, None, "missing", False),
    ]


def test_the_top_is_cut_but_keeps_the_selected_row_with_its_rank(store):
    store.setting("top_checkpoints", 2)
    store.valid("a", "accuracy", [0.1, 0.5, 0.9, 0.2, 0.8, 0.6, 0.3])
    store.checkpoint("a", "/c100", step=100)
    store.checkpoint("a", "/c400", step=400)
    store.valid("gaps", "loss", [0.1, NAN, 0.3, NAN, 0.2])
    assert store.rows("select run_id, rank, value from best_checkpoints order by all") == [
        *[("a", 1, 0.9), ("a", 2, 0.8), ("a", 6, 0.2)],
        *[("gaps", 1, 0.1), ("gaps", 2, 0.2)],
    ]


def test_what_cannot_win(store):
    store.valid("tie", "loss", [0.5, 0.4, 0.4])
    store.valid("nonfinite", "accuracy", [0.7, INF, NAN])
    store.valid("nothing", "loss", [NAN])
    store.run("claimed", trainer_metric="wer", trainer_best_raw_value=44)
    store.valid("claimed", "wer", [44.0, 31.0, 35.0])
    store.valid("outside", "loss", [0.5])
    store.valid("outside", "loss", [0.1], variant="after_training", steps=[200])
    store.curve("outside", "test", "loss", [0.1], steps=[200])
    assert selected(store) == {"tie": 200, "nonfinite": 100, "claimed": 200, "outside": 100}
    assert store.column("select count(*) from best_checkpoints where run_id = 'outside'") == [1]


def test_an_evaluation_before_training_is_a_baseline(store):
    store.train("nanogpt", "loss", [1.0], steps=[0], lines=[1])
    store.valid("nanogpt", "loss", [0.1, 0.5], steps=[0, 100], lines=[2, 3])
    store.checkpoint("nanogpt", "/init", step=0)
    store.valid("console", "loss", [0.1, 0.5], steps=None, epochs=[1, 1], logged_epochs=[0.0, 1.0])
    for run_id, line in [("trained", 1), ("validated first", 3)]:
        store.run(run_id, first_epoch=0)
        store.train(run_id, "loss", [1.0], steps=[0], epochs=[0], lines=[line])
        store.valid(run_id, "loss", [0.1, 0.5], steps=[0, 1], epochs=[0, 1], lines=[2, 4])
    assert selected(store, "value") == {
        "nanogpt": 0.5,
        "console": 0.5,
        "trained": 0.1,
        "validated first": 0.5,
    }


def test_the_primary_metric_and_dataset(store):
    cases = {
        "configured": ({"configured_metric": "f1", "trainer_metric": "loss"}, "loss wer f1", "f1"),
        "not logged": ({"configured_metric": "f1"}, "accuracy loss", "loss"),
        "trainer": ({"trainer_metric": "loss"}, "wer loss", "loss"),
        "wer": ({"framework_metric": "loss"}, "loss uer cer wer", "wer"),
        "cer": ({}, "uer cer", "cer"),
        "other rate": ({"framework_metric": "accuracy"}, "accuracy uer", "uer"),
        "framework": ({"framework_metric": "accuracy"}, "loss accuracy", "accuracy"),
        "first": ({}, "runtime f1 accuracy", "f1"),
    }
    for run_id, (fields, metrics, _) in cases.items():
        store.run(run_id, **fields)
        for metric in metrics.split():
            store.valid(run_id, metric, [0.5])
    datasets = {
        "z": {},
        "y": {"trainer_dataset": "y"},
        "x": {"configured_dataset": "x", "trainer_dataset": "y"},
    }
    for run_id, fields in datasets.items():
        store.run(run_id, **fields)
        for dataset in datasets:
            store.valid(run_id, "loss", [0.5], dataset=dataset)
    expected = {run_id: (case[2], "") for run_id, case in cases.items()} | {d: ("loss", d) for d in datasets}
    assert selected(store, "metric, dataset") == expected


def test_an_epochs_checkpoint_matches_only_the_evaluation_at_its_end(store):
    store.valid("twice", "loss", [1.0] * 2, epochs=[1, 1])
    store.valid("batch", "loss", [1.0], steps=None, epochs=[1], batches=[30])
    store.valid("fraction", "loss", [1.0], steps=None, epochs=[1], logged_epochs=[0.5])
    store.valid("followed", "loss", [1.0], epochs=[1])
    store.train("followed", "loss", [1.0] * 2, epochs=[1, 1])
    store.valid("stepless", "loss", [1.0], steps=None, epochs=[1])
    runs = ["twice", "batch", "fraction", "followed", "stepless"]
    for run_id in runs:
        store.checkpoint(run_id, "/e1", epoch=1)
    assert [paths(store, run_id) for run_id in runs] == [[None, "/e1"], [None], [None], [None], ["/e1"]]


def test_of_several_paths_the_numbered_one_on_disk_counts(store):
    store.valid("a", "loss", [1.0] * 4, epochs=[1, 2, 3, 4])
    for path in ["/1/best.pt", "/1/last-v1.pt", "/1/step_100.pt"]:
        store.checkpoint("a", path, step=100)
    store.checkpoint("a", "a_200.pt", step=200, size_bytes=None)
    store.checkpoint("a", "/last.pt", step=200)
    store.checkpoint("a", "/abandoned_300.pt", step=300, is_abandoned=True)
    store.checkpoint("a", "/avg_4.pt", step=400, kind="average")
    store.checkpoint("a", "/step_399.pt", step=399, epoch=4)
    assert paths(store, "a") == ["/1/step_100.pt", "/last.pt", None, None]


def test_checkpoint_statuses(store):
    for run_id in ("away", "here"):
        store.valid(run_id, "loss", [1.0] * 3)
        store.checkpoint(run_id, "c100", step=100, size_bytes=None)
    store.checkpoint("here", "/c200", step=200)
    store.checkpoint("here", "/c300", step=300, is_abandoned=True)
    statuses = "select checkpoint_status from {} order by run_id, step"
    assert store.column(statuses.format("checkpoints")) == ["logged", "missing", "on_disk", "unknown"]
    assert store.column(statuses.format("evaluations")) == [
        *["logged", "unknown", "unknown"],
        *["missing", "on_disk", "missing"],
    ]


def test_weights_with_no_position_leave_the_status_unknown(store):
    for run_id, kind in (("averaged", "average"), ("unplaced", "snapshot")):
        store.valid(run_id, "loss", [1.0])
        store.checkpoint(run_id, "/model.pth", kind=kind)
    assert store.column("select checkpoint_status from evaluations order by run_id") == ["missing", "unknown"]


def test_training_loss_is_the_mean_since_the_evaluation_before(store):
    losses = [8.0, 6.0, NAN, 3.0, 1.0]
    store.train("steps", "loss", losses)
    store.valid("steps", "loss", [1.0] * 3, steps=[0, 200, 400], dataset="often")
    store.valid("steps", "loss", [1.0], steps=[500], dataset="once")
    store.train("epochs", "loss", losses, steps=None, epochs=[1, 1, 2, 2, 2], batches=[0, 50, 0, 50, 100])
    store.valid("epochs", "loss", [1.0] * 3, steps=None, epochs=[1, 2, 2], batches=[None, 50, None])
    store.train("lines", "loss", losses, steps=None, lines=[1, 2, 4, 5, 6])
    store.valid("lines", "loss", [1.0] * 2, steps=None, lines=[3, 7])
    store.valid("none", "loss", [1.0])
    assert store.rows(
        "select run_id, list(train_loss order by dataset, seq) from evaluations group by 1 order by 1"
    ) == [
        ("epochs", [7.0, 3.0, 1.0]),
        ("lines", [7.0, 2.0]),
        ("none", [None]),
        ("steps", [None, 7.0, 3.0, 4.5]),
    ]


def test_prunable_checkpoints_are_neither_best_nor_latest(store):
    store.setting("top_checkpoints", 1)
    store.run("a", trainer_best_step=400)
    store.valid("a", "loss", [0.9, 0.1, 0.8, 0.7, 0.6])
    store.valid("a", "accuracy", [0.1, 0.2, 0.9, 0.3, 0.4])
    for step in (100, 200, 300, 400, 500):
        store.checkpoint("a", f"/a/{step}", step=step, size_bytes=step)
    store.checkpoint("a", "/a/900", step=900, is_abandoned=True)
    store.checkpoint("a", "/a/copy_of_200", step=200)
    store.checkpoint("a", "/a/best_50", step=50)
    store.checkpoint("a", "/a/avg_5", step=5, kind="average")
    store.checkpoint("a", "/a/unplaced")
    store.checkpoint("a", "gone", step=10, size_bytes=None)
    store.valid("unmatched", "loss", [0.1, 0.2], steps=None)
    for run_id, folder in [("unmatched", "u"), ("unvalidated", "v"), ("sharer 1", "s"), ("sharer 2", "s")]:
        for epoch in (1, 2):
            store.checkpoint(run_id, f"/{folder}/{epoch}", epoch=epoch)
    assert store.rows("select checkpoint_path, size_bytes from prunable_checkpoints order by 1") == [
        ("/a/100", 100),
        ("/a/900", 1000),
    ]


def falling_then_rising(store, run_id, **fields):
    """Eight snapshots, named by their step. From the best down: 300, 400, 200, 500, 600, 700, 800, 100."""
    store.setting("top_checkpoints", 1)
    store.run(run_id, **fields)
    store.valid(run_id, "loss", [0.9, 0.3, 0.1, 0.2, 0.4, 0.5, 0.6, 0.7])
    for step in range(100, 900, 100):
        store.checkpoint(run_id, f"/{run_id}/step_{step}.pt", step=step)


def prunable(store):
    return dict(store.rows("select run_id, list(step order by step) from prunable_checkpoints group by all"))


def test_nothing_is_prunable_while_a_run_goes_on_or_rests_on_a_guess(store):
    falling_then_rising(store, "ended")
    falling_then_rising(store, "running", modified_at=ago(5), last_grown_at=ago(5))
    falling_then_rising(store, "guessed")
    track = {"file_id": 1, "track_key": "", "home": "", "description": ""}
    store.insert("tracks", *(track | {"run_id": r, "is_guess": r == "guessed"} for r in ("ended", "guessed")))
    assert prunable(store) == {"ended": [100, 200, 400, 500, 600, 700]}


def test_a_guessed_reading_stops_pruning_only_where_its_values_count(store):
    for file_id, (run_id, fate) in enumerate((("counts", None), ("repeats", "duplicate")), 2):
        falling_then_rising(store, run_id)
        store.train(run_id, "loss", [2.0], file_id=file_id, fate=fate)
        track = {"file_id": file_id, "track_key": "", "home": "", "description": "", "run_id": run_id}
        store.insert("tracks", track | {"has_guessed_reading": True})
    assert list(prunable(store)) == ["repeats"]


def test_what_an_average_or_a_score_needs_is_not_prunable(store):
    averages = {
        "best": {"n_snapshots": 4, "takes": "best"},
        "best until": {"n_snapshots": 2, "takes": "best", "last_step": 350},
        "latest until": {"n_snapshots": 2, "takes": "latest", "last_step": 650},
        "other names": {"n_snapshots": 9, "takes": "latest", "name_pattern": "^epoch"},
        "unknown size": {"n_snapshots": None, "takes": "best"},
        "unknown metric": {"n_snapshots": 1, "takes": "best", "metric": "f1"},
    }
    for run_id, fields in averages.items():
        falling_then_rising(store, run_id)
        store.insert("averages", {"run_id": run_id, "number": 0, "name_pattern": ""} | fields)
    store.checkpoint("best", "/best/step_900.pt", step=900, is_abandoned=True)
    falling_then_rising(store, "scored")
    store.curve("scored", "test", "wer", [5.0], steps=None, variant="attention step_500.pt_chunk16")
    store.curve("scored", "test", "wer", [5.0], steps=[600], variant="benchmark")
    store.curve("scored", "test", "wer", [5.0], steps=None, variant="step_1000")
    assert prunable(store) == {
        "best": [100, 600, 700],
        "best until": [100, 400, 500, 600, 700],
        "latest until": [100, 200, 400, 700],
        "other names": [100, 200, 400, 500, 600, 700],
        "scored": [100, 200, 400, 700],
    }


def test_sets_are_ranked_together_where_the_trainer_does_so(store):
    for run_id, is_joint, dataset in [("joint", True, None), ("first", False, None), ("told", True, "a")]:
        store.run(run_id, selects_on_all_sets=is_joint, configured_dataset=dataset)
        store.valid(run_id, "wer", [30.0, 20.0, 22.0, 21.0], dataset="a")
        store.valid(run_id, "wer", [50.0, 45.0, 35.0], dataset="b")
    assert store.rows("select run_id, step, rank from best_checkpoints where is_selected order by 1") == [
        ("first", 200, 1),
        ("joint", 300, 1),
        ("told", 200, 1),
    ]
    order = "select step, dataset_rank from derived.checkpoint_choices where run_id = 'joint' and is_primary"
    # The last step has been validated on one set only so far.
    assert store.rows(f"{order} order by rank") == [(300, 3), (200, 1), (100, 4), (400, 2)]
