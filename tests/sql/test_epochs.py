from tests.support.sql import INF, NAN, at


def bounds(store, run_id="a"):
    return store.rows(f"select epoch, n_steps, is_complete from epochs where run_id = '{run_id}' order by 1")


def durations(store, run_id="a"):
    return store.column(f"select duration_s from epochs where run_id = '{run_id}' order by epoch")


def test_epoch_metrics_count_nonfinite_values_and_leave_them_out_of_the_rest(store):
    store.run("a", first_epoch=0)
    store.train("a", "loss", [4.0, INF, 2.0], steps=[1, 2, 3], epochs=[0, 0, 0])
    store.train("a", "loss", [6.0, NAN, 1e200, 3e200], steps=[4, 5, 6, 7], epochs=[0, 1, 2, 2])
    assert store.rows("select * exclude (run_id, split, dataset, metric) from epoch_metrics order by 1") == [
        (0, 1, 4, 1, 4.0, 2.0, 6.0, 2.0, 4.0, 6.0, 1, 4),
        (1, 2, 1, 1, None, None, None, None, "nan", "nan", 5, 5),
        (2, 3, 2, 0, 2e200, 1e200, 3e200, None, 1e200, 3e200, 6, 7),
    ]


def test_the_frameworks_summary_gives_the_mean_and_is_not_mixed_with_steps(store):
    store.train("a", "loss", [4.0, 2.0], epochs=[1, 1])
    store.train("a", "loss", [2.5, 1.5], epochs=[1, 2], grain="epoch", steps=[200, 400])
    store.train("a", "run_mean_loss", [9.0], epochs=[2], is_summary=True)
    store.valid("a", "loss", [9.0], epochs=[2], variant="after_training")
    assert store.rows("select epoch, n_points, mean_value, min_value from epoch_metrics order by 1") == [
        (1, 2, 2.5, 2.0),
        (2, 1, 1.5, 1.5),
    ]
    assert store.rows("select train_loss, valid_loss from epochs order by epoch") == [
        (2.5, None),
        (1.5, None),
    ]


def test_losses_are_weighted_only_by_the_metric_that_the_run_names(store):
    for run_id, weight in {"examples": "n_examples", "none": None, "tokens": "n_tokens"}.items():
        store.run(run_id, loss_weight=weight)
        store.train(run_id, "loss", [10.0, 2.0], epochs=[1, 1])
        store.train(run_id, "n_examples", [1.0, 3.0], epochs=[1, 1])
        store.train(run_id, "n_tokens", [3.0, 1.0], epochs=[1, 1])
        store.valid(run_id, "loss", [1.0], steps=[200])
    expected = [("examples", 4.0), ("none", 6.0), ("tokens", 8.0)]
    assert store.rows("select run_id, train_loss from epochs order by 1") == expected
    assert store.rows("select run_id, train_loss from evaluations order by 1") == expected


def test_an_epoch_shows_its_last_readings_on_the_primary_dataset(store):
    store.train("a", "lr", [0.1, 0.2], epochs=[1, 1])
    store.valid("a", "wer", [30.0, 35.0], epochs=[1, 1], dataset="dev")
    store.valid("a", "loss", [0.5, 0.6], epochs=[1, 1], dataset="dev")
    store.valid("a", "loss", [7.0, 8.0], epochs=[1, 1], dataset="other")
    assert store.rows("select valid_loss, primary_value, lr from epochs") == [(0.6, 35.0, 0.2)]


def test_evaluations_close_whole_epochs_between_sparse_training_records(store):
    store.run("a", first_epoch=0)
    store.train("a", "loss", [1.0] * 3, steps=[100, 232, 369], epochs=[0, 1, 2])
    store.valid("a", "loss", [1.0] * 2, steps=[132, 269], epochs=[0, 1])
    assert bounds(store) == [(0, 132, True), (1, 137, True), (2, 100, False)]


def test_steps_counted_from_zero_and_a_test_after_the_last_epoch(store):
    store.run("a", first_step=0, first_epoch=0)
    store.train("a", "loss", [1.0] * 2, steps=[49, 99], epochs=[0, 1])
    store.train("a", "lr", [1.0] * 2, steps=[0, 60], epochs=[0, 0], logged_epochs=None)
    store.valid("a", "loss", [1.0] * 2, steps=[59, 119], epochs=[0, 1])
    store.curve("a", "test", "loss", [1.0], steps=[120], epochs=[2])
    assert bounds(store) == [(0, 60, True), (1, 60, True)]
    assert store.rows("select n_epochs, last_step from runs") == [(2, 119)]


def test_an_epochs_length_is_null_unless_the_log_implies_it(store):
    store.train("sparse", "loss", [1.0] * 3, epochs=[1, 1, 2])
    store.valid("sparse", "loss", [1.0], steps=[200], epochs=[1], logged_epochs=None)
    store.train("dense", "loss", [1.0] * 4, steps=[1, 2, 3, 4], epochs=[1, 1, 1, 2])
    store.train("resumed", "loss", [1.0] * 2, steps=[500, 600], epochs=[5, 6], grain="epoch")
    store.train("stepless", "loss", [1.0], steps=None, epochs=[1], grain="epoch")
    assert bounds(store, "sparse") == [(1, None, True), (2, None, None)]
    assert bounds(store, "dense") == [(1, 3, True), (2, 1, None)]
    assert bounds(store, "resumed") == [(5, None, True), (6, 100, True)]
    assert bounds(store, "stepless") == [(1, None, True)]


def test_fractional_epochs_give_their_ends_by_proportion(store):
    store.train("a", "loss", [1.0] * 3, epochs=[1, 2, 3], logged_epochs=[0.8, 1.6, 2.4])
    store.train("skips", "loss", [1.0] * 2, epochs=[3, 5], logged_epochs=[2.5, 5.0])
    store.train("ends", "loss", [1.0] * 2, epochs=[1, 2], logged_epochs=[0.8, 1.6])
    store.train("ends", "run_runtime", [9.0], steps=[250], epochs=[2], is_summary=True)
    store.train("short", "loss", [1.0] * 2, epochs=[1, 1], logged_epochs=[0.43, 0.86])
    store.valid("whole", "loss", [1.0] * 3, epochs=[1, 2, 3])
    assert bounds(store) == [(1, 125, True), (2, 125, True), (3, 50, False)]
    assert bounds(store, "skips") == [(3, 40, True), (5, 40, True)]
    assert bounds(store, "ends") == [(1, 125, True), (2, 125, True)]
    assert bounds(store, "short") == [(1, 200, False)]
    assert bounds(store, "whole") == [(1, 100, True), (2, 100, True), (3, 100, True)]


def test_rounded_epochs_still_give_whole_lengths(store):
    store.valid("a", "loss", [1.0] * 2, steps=[8800, 9000], epochs=[44, 45], logged_epochs=[43.99, 44.99])
    store.train("b", "loss", [1.0] * 2, steps=[400, 800], epochs=[1, 2], logged_epochs=[0.97, 1.95])
    store.train("b", "run_runtime", [9.0], steps=None, epochs=[2], is_summary=True)
    assert bounds(store) == [(44, 200, True), (45, 200, True)]
    assert bounds(store, "b") == [(1, 410, True), (2, 410, True)]


def test_an_epoch_cut_short_by_a_step_limit_is_incomplete(store):
    store.train("a", "loss", [1.0] * 3, steps=[100, 200, 240], epochs=[1, 2, 3], grain="epoch")
    assert bounds(store)[-1] == (3, 40, False)


def test_a_baselines_step_gives_no_length_to_a_log_without_steps(store):
    store.valid("a", "loss", [9.0, 1.0], steps=[0, None], epochs=[1, 1])
    assert bounds(store)[0][:2] == (1, None)
    assert store.column("select last_step from runs") == [None]


def test_a_baseline_is_no_epoch(store):
    store.valid("a", "loss", [9.0, 1.0], steps=None, epochs=[0, 1])
    assert store.rows("select epoch, valid_loss from epochs") == [(1, 1.0)]


def test_durations_run_from_end_to_end_and_leave_out_the_time_between_jobs(store):
    store.run("a", launched_at=at(0))
    seconds = [20, 50, 80, 110, 140, 170, 90000, 90040]
    store.train("a", "loss", [1.0] * 8, epochs=[1, 1, 2, 2, 3, 3, 4, 4], seconds=seconds)
    store.train("rows", "loss", [1.0] * 3, epochs=[1, 2, 3], seconds=[10, 70, 140], grain="epoch")
    store.train("timer", "elapsed_time", [30.0, 70.0], epochs=[1, 2], grain="epoch")
    store.train("untimed", "loss", [1.0], epochs=[1])
    store.train("only", "loss", [1.0], epochs=[1])
    store.train("only", "run_runtime", [90.0], is_summary=True)
    assert durations(store, "only") == [90]
    assert durations(store) == [50, 60, 60, 40]
    assert durations(store, "rows") == [None, 60, 70]
    assert durations(store, "timer") == [30, 40]
    assert durations(store, "untimed") == [None]
