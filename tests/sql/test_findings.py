"""Each rule where it fires, where it nearly does, and where it lacks the data."""

import random
from itertools import accumulate

from pipeline.store.models.files import load_models
from tests.support.sql import INF, NAN, ago, at

FALL = [9.0, 4.0, 2.0, 1.5, 1.2, 1.1, 1.0, 1.0]


def verdicts(store, finding):
    sql = f"select run_id, severity from findings where finding = '{finding}'"
    return dict(store.rows(sql, behind=f"{finding} first_sightings"))


def said(store, finding, run_id):
    where = f"finding = '{finding}' and run_id = '{run_id}'"
    (row,) = store.rows(
        f"select step, message from findings where {where}", behind=f"{finding} first_sightings"
    )
    return row


def noisy(n, seed):
    """Single-batch losses with a heavy tail, falling close to zero."""
    generator = random.Random(seed)
    return [(0.02 + 2 / (1 + step / 10)) * generator.expovariate(1) for step in range(n)]


def test_a_run_with_no_data_is_not_checked_by_any_rule_that_needs_some(store):
    store.run("empty")
    (findings,) = (model for model in load_models() if model.name == "main.findings")
    rules = {name.partition(".")[2] for name in findings.depends_on} - {"first_sightings"}
    found = store.rows("select finding, severity, message is not null from findings")
    assert sorted(found) == [(rule, "not_checked", True) for rule in sorted(rules - {"restarted"})]


def test_diverged(store):
    store.train("nan", "loss", [*FALL, NAN, NAN])
    store.train("high", "loss", [*FALL, 6.0, 7.0, 7.0])
    store.train("last", "loss", [*FALL, 900.0])
    store.train("hidden", "loss", [*FALL, 0.0, 0.0])
    store.train("hidden", "grad_norm", [*FALL, NAN, NAN])
    for run_id, error in [("killed by nan", "Loss is nan, stopping"), ("oom", "No space for /nan/inf.pt")]:
        store.run(run_id, outcome="crashed", error=error)
        store.train(run_id, "loss", FALL)
    store.train("overflow", "loss", [*FALL, INF, 1.0])
    store.train("overflow", "grad_norm", [*FALL, 1.0, INF])
    store.train("hidden, no norm", "loss", [*FALL, 0.0])
    store.valid("hidden, no norm", "loss", [1.0, NAN])
    for run_id, batches in [("skipped", [NAN, INF, NAN]), ("one bad batch", [1.0, 1.0, NAN])]:
        store.train(run_id, "loss", FALL)
        store.train(run_id, "current_loss", [*FALL, *batches])
    store.train("drift", "loss", [*FALL, 1.5, 1.8, 1.9])
    store.train("grpo", "loss", [0.0, 0.0, 0.001, 0.02, 0.3, 0.0])
    store.train("grpo", "grad_norm", [1.0] * 5 + [NAN])
    for seed in range(5):
        store.train(f"noisy {seed}", "loss", noisy(80, seed))
    onsets = dict.fromkeys(["nan", "high", "last", "hidden", "hidden, no norm", "skipped"], 900) | {
        "killed by nan": None
    }
    assert verdicts(store, "diverged") == dict.fromkeys(onsets, "error")
    assert dict(store.rows("select run_id, step from derived.diverged")) == onsets
    assert said(store, "diverged", "nan")[1].startswith("The loss became NaN at step 900")
    assert said(store, "diverged", "high")[1].startswith("The loss, down to 1 and now 7, blew up at step 900")


def test_a_running_sum_divided_at_step_0_is_not_a_level_to_diverge_from(store):
    fall = FALL + [1.0] * 8
    curves = {
        "partial": [0.1, *fall],
        "partial, then high": [0.1, *fall, 6.0, 7.0, 7.0],
        "partial, then nan": [0.1, *fall, NAN],
        "beyond the interval": [0.001, *fall],
        "never fell": [0.1, 9.0, 9.5, 9.2, 9.9],
    }
    for run_id, values in curves.items():
        store.train(run_id, "loss", values, steps=range(0, 100 * len(values), 100))
    store.train("first value after 100 steps", "loss", [0.1, *fall])
    store.train("by batch", "loss", [0.1, *fall], steps=None, epochs=[1] * 17, batches=range(0, 1700, 100))
    store.train("by epoch", "loss", [0.1, *fall], steps=None, epochs=range(1, 18))
    errors = dict.fromkeys([*curves, "first value after 100 steps", "by epoch"], "error")
    assert verdicts(store, "diverged") == errors | dict.fromkeys(["partial", "by batch"], "not_checked")
    assert "divided before it was full" in said(store, "diverged", "partial")[1]
    assert said(store, "diverged", "partial, then high")[1].startswith("The loss, down to 1 and now 7,")


def test_loss_spike(store):
    store.train("short", "loss", [*FALL, 5.0, 1.0, 0.9])
    store.train("long", "loss", [75.0 if n == 1233 else 1.0 for n in range(2000)])
    store.train("gap", "loss", [*FALL, NAN, NAN, 1.0])
    store.train("bump", "loss", [*FALL, 1.9, 1.0, 0.9])
    store.train("vanished", "loss", [3.0, *[0.001] * 8, 0.004, 0.001, 0.001])
    store.train("first fall", "loss", [3.0, 90.0, *FALL])
    store.train("never back", "loss", [*FALL, 5.0, 6.0, 6.0])
    store.train("overflow", "loss", [*FALL, INF, 1.0])
    store.train("grpo", "loss", [0.001] * 8 + [0.5, 0.001])
    store.train("grpo", "reward", [0.5])
    for seed in range(5):
        store.train(f"noisy {seed}", "loss", noisy(300, seed))
    expected = dict.fromkeys(["short", "long", "gap"], "warning") | {"grpo": "not_checked"}
    assert verdicts(store, "loss_spike") == expected
    step, message = said(store, "loss_spike", "long")
    assert step == 123400
    assert message.startswith("The loss jumped from about 1 to 75 at step 123400 and recovered.")


def test_regressed_after_best(store):
    store.valid("worse", "wer", [37.8, 38.8, 39.1], seconds=[0, 4000, 8280])
    store.valid("nan", "accuracy", [0.8, NAN])
    store.valid("level", "wer", [37.8, 38.8, 38.5])
    store.valid("once", "wer", [50.0, 37.8], steps=[0, 100])
    expected = {"worse": "warning", "nan": "warning", "once": "not_checked"}
    assert verdicts(store, "regressed_after_best") == expected
    assert said(store, "regressed_after_best", "worse")[1].startswith(
        "Validation wer was best at step 100 (37.8) and ended at 39.1. "
        "The run went on for 2.3 hours after that."
    )


def test_a_regression_must_exceed_the_scatter_near_the_end(store):
    jumpy = [21.0, 23.0, 21.0, 23.0, 20.0, 23.0, 21.0]
    store.valid("within it", "wer", [*jumpy, 23.0, 26.0])
    store.valid("beyond it", "wer", [*jumpy, 23.0, 30.0])
    store.valid("too few to tell", "wer", jumpy)
    store.valid("calm by now", "wer", [*jumpy, *[21.0] * 12])
    store.valid("steep but smooth", "wer", [100.0, 50.0, 30.0, 22.0, 18.0, 16.0, 15.0, 15.5])
    store.valid("nan", "wer", [*jumpy, 23.0, INF, NAN])
    fired = ["beyond it", "too few to tell", "calm by now", "steep but smooth", "nan"]
    assert verdicts(store, "regressed_after_best") == dict.fromkeys(fired, "warning")


def test_still_improving(store):
    store.valid("falling", "wer", [110.0, 86.0, 84.0, 78.0, 76.0])
    store.valid("rising", "accuracy", [0.5, 0.6])
    store.valid("flat", "wer", [110.0, 86.0, 84.0, 78.0, 77.5])
    store.valid("past it", "wer", [110.0, 86.0, 84.0, 70.0, 76.0])
    assert verdicts(store, "still_improving") == {"falling": "info", "rising": "info"}
    assert "from 78 to 76 at step 500" in said(store, "still_improving", "falling")[1]


def test_metrics_disagree(store):
    for run_id, metric, values in [
        ("clearly", "accuracy", [0.70, 0.78, 0.83]),
        ("barely", "accuracy", [0.70, 0.82, 0.83]),
        ("agree", "accuracy", [0.70, 0.83, 0.78]),
        ("a part", "ctc_loss", [0.1, 0.9, 0.9]),
    ]:
        store.valid(run_id, "loss", [0.6, 0.4, 0.5])
        store.valid(run_id, metric, values)
    assert verdicts(store, "metrics_disagree") == {"clearly": "warning", "a part": "not_checked"}
    assert said(store, "metrics_disagree", "clearly")[1].startswith(
        "Validation loss is best at step 200 (0.4, with accuracy 0.78), "
        "but accuracy at step 300 (0.83, with loss 0.5)."
    )


def test_trainer_best_differs(store):
    store.run("by value", trainer_metric="wer", trainer_best_raw_value=0.44)
    store.run("by step", trainer_best_step=300)
    store.run("right", trainer_best_step=200)
    store.run("tied", trainer_best_step=400)
    store.run("best saved", trainer_best_step=300)
    store.checkpoint("best saved", "/c300", step=300)
    store.run("silent")
    for run_id in store.column("select run_id from runs"):
        store.valid(run_id, "wer", [0.44, 0.31, 0.35, 0.31], multiplier=100)
    expected = {"by value": "warning", "by step": "warning", "silent": "not_checked"}
    assert verdicts(store, "trainer_best_differs") == expected
    assert (
        "kept step 100, with wer 44, but step 200 has 31"
        in said(store, "trainer_best_differs", "by value")[1]
    )


def test_best_not_saved(store):
    for run_id, step in [("lost", 300), ("saved", 200), ("tied", 400), ("elsewhere", None)]:
        store.valid(run_id, "loss", [0.9, 0.4, 0.5, 0.4])
        if step:
            store.checkpoint(run_id, f"/c{step}", step=step)
    store.valid("alias", "loss", [0.4])
    store.checkpoint("alias", "/best.pt")
    store.valid("stepless", "loss", [0.4], steps=None)
    store.checkpoint("stepless", "/c100", step=100)
    expected = {"lost": "warning"} | dict.fromkeys(["elsewhere", "alias", "stepless"], "not_checked")
    assert verdicts(store, "best_not_saved") == expected
    assert "The best that has one is 0.5 at step 300." in said(store, "best_not_saved", "lost")[1]


def test_small_eval_set_and_its_threshold(store):
    for run_id, sizes in [
        ("stated", {"n_examples": 42.0}),
        ("enough", {"n_examples": 100.0}),
        ("derived", {"runtime": 4.0, "samples_per_second": 12.5}),
    ]:
        for metric, value in ({"wer": 9.0} | sizes).items():
            store.valid(run_id, metric, [value])
    assert verdicts(store, "small_eval_set") == {"stated": "warning", "derived": "warning"}
    assert "has about 50 examples" in said(store, "small_eval_set", "derived")[1]
    store.setting("small_eval_examples", 50)
    assert verdicts(store, "small_eval_set") == {"stated": "warning"}


def test_lr_still_rising(store):
    store.run("live", modified_at=ago(1), last_grown_at=ago(1))
    for run_id, rates in [
        ("warming", range(1, 1000)),
        ("live", [1, 2, 3]),
        ("constant", [1, 1, 1]),
        ("warmed", [1, 2, 3, 3]),
        ("decaying", [1, 3, 2]),
        ("cyclic", [1, 2, 1, 2, 3]),
        # A bar shows three digits, and the lines between the bars show more.
        ("rounded", [n if n % 7 else float(f"{n:.3g}") for n in range(1, 1401)] + [1404, 1400]),
        ("rounded plateau", [1, 500, 1000, 1000, 1004]),
    ]:
        store.train(run_id, "lr", [rate / 1000 for rate in rates])
    found = verdicts(store, "lr_still_rising")
    assert found == {"warming": "warning", "rounded": "warning", "live": "not_checked"}
    assert "rose from 0.001 to 0.999 " in said(store, "lr_still_rising", "warming")[1]


def test_slowdown(store):
    for run_id, gaps in [
        ("slower", [100] * 10 + [150] * 10),
        ("slightly", [100] * 10 + [115] * 10),
        ("fast start", [50] * 2 + [100] * 18),
        ("one pause", [100] * 18 + [9000, 100]),
        ("uneven", [100] + [20, 20, 100] * 10 + [20, 100, 100] * 3),
        ("brief", [100] * 90 + [200] * 10),
    ]:
        store.train(run_id, "loss", [1.0] * len(gaps), seconds=list(accumulate(gaps)))
    store.train("own timing", "step_time", [0.2] * 10 + [0.3] * 10)
    store.train("timer", "elapsed_time", [float(s) for s in accumulate([100] * 10 + [150] * 10)])
    assert verdicts(store, "slowdown") == dict.fromkeys(["slower", "own timing", "timer"], "warning")
    assert "step rose by 50%, from 1 s early on to 1.5 s" in said(store, "slowdown", "slower")[1]


def test_expensive_evaluation(store):
    for run_id, runtime in [("costly", 210.0), ("cheap", 120.0), ("timed in part", 600.0)]:
        store.train(run_id, "run_runtime", [1000.0], is_summary=True)
        store.valid(run_id, "runtime", [runtime] * 2)
    assert verdicts(store, "expensive_evaluation") == {"costly": "info", "timed in part": "not_checked"}
    assert "took 42% of the time" in said(store, "expensive_evaluation", "costly")[1]


def test_restarted(store):
    for run_id, lost in [("lost better", 0.5), ("lost worse", 0.9)]:
        store.valid(run_id, "loss", [0.8], steps=[200])
        store.valid(run_id, "loss", [lost], steps=[400], fate="superseded")
        store.restart(run_id, 300)
    store.restart("lost worse", 350, attempt=3)
    store.train("unvalidated", "loss", [1.0])
    store.restart("unvalidated", None)
    store.valid("straight", "loss", [0.8])
    assert verdicts(store, "restarted") == {
        "lost better": "warning",
        "lost worse": "info",
        "unvalidated": "info",
    }
    assert store.column("select message from derived.restarted order by run_id") == [
        "Restarted once, from step 300. Values moved to superseded_metrics: 1. "
        "They reached loss 0.5, better than the 0.8 that counts. See whether those weights survive.",
        "Restarted 2 times, last from step 350. Values moved to superseded_metrics: 1. "
        "They reached loss 0.9, no better than the 0.8 that counts.",
        "Restarted once. Values moved to superseded_metrics: 0.",
    ]


def test_crashed(store):
    store.run(
        "oom", outcome="crashed", error="OutOfMemoryError: 100%s full.", error_path="/log", error_line=7
    )
    store.train("oom", "loss", [1.0])
    store.run("done", outcome="finished")
    assert verdicts(store, "crashed") == {"oom": "error"}
    assert "after step 100: OutOfMemoryError: 100%s full (/log:7)." in said(store, "crashed", "oom")[1]


def test_stalled(store):
    for run_id, silence, interval, fields in [
        ("seen live", 9e5, 10, {"last_grown_at": ago(9e5)}),
        ("recent", 7200, 10, {}),
        ("slow logger", 7200, 3600, {"last_grown_at": ago(7200)}),
        ("paused briefly", 600, 10, {}),
        ("finished", 7200, 10, {"outcome": "finished"}),
        ("old", 9e5, 10, {}),
    ]:
        store.run(run_id, modified_at=ago(silence), **fields)
        end = (ago(silence) - at(0)).total_seconds()
        store.train(run_id, "loss", [1.0] * 2, seconds=[end - interval, end])
    assert verdicts(store, "stalled") == {"seen live": "warning", "recent": "warning", "old": "not_checked"}
    assert said(store, "stalled", "recent")[1].startswith("Nothing has been logged for 2.0 hours")
