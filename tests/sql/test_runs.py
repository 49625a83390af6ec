from tests.support.sql import RUN, ago, at


def test_a_run_sums_up_its_curves(store):
    store.run("a", launched_at=at(0), first_epoch=0)
    store.train("a", "loss", [3.0, 2.0], epochs=[0, 1], seconds=[50, 100])
    store.valid("a", "wer", [20.0, 30.0], epochs=[0, 1], seconds=[60, 110], dataset="dev")
    store.curve("a", "test", "wer", [9.0], steps=[999], seconds=[5000], variant="greedy")
    store.restart("a", 100)
    store.train("unvalidated", "reward", [0.1])
    store.run("empty")
    columns = "columns('_at|duration|last_step|^n_|primary|best')"
    assert store.rows(f"select {columns} from runs order by run_id") == [
        (at(0), at(5000), 110, 200, 2, 2, "wer", "dev", 20.0),
        (None, RUN["modified_at"], None, None, None, 1, None, None, None),
        (None, RUN["modified_at"], None, 100, None, 1, None, None, None),
    ]


def test_without_a_clock_the_runs_own_timer_gives_its_duration(store):
    store.train("summary", "run_runtime", [900.0], is_summary=True)
    store.train("timer", "elapsed_time", [10.0, 60.0, 5.0, 30.0])
    assert store.column("select duration_s from runs order by run_id") == [900, 90]


def test_status_rests_on_evidence(store):
    live = {"modified_at": ago(60), "last_grown_at": ago(60)}
    store.run("crashed", outcome="crashed", **live)
    store.run("finished by its log", outcome="finished")
    store.run("finished by steps", planned_steps=200)
    store.run("finished by epochs", planned_epochs=2)
    store.run("running by growth", **live)
    store.run("running by its clock", modified_at=ago(60))
    store.run("unknown, copied", modified_at=ago(60))
    store.run("unknown, gone", is_missing=True, **live)
    store.run("unknown, quiet", modified_at=ago(7200), last_grown_at=ago(7200))
    store.run("unknown, short of its steps", planned_steps=201, planned_epochs=2)
    lately = (ago(60) - at(0)).total_seconds()
    for run_id in store.column("select run_id from runs"):
        seconds = [lately - 10, lately] if "clock" in run_id else [0, 10]
        store.train(run_id, "loss", [1.0] * 2, epochs=[1, 2], grain="epoch", seconds=seconds)
    assert store.column("select run_id from runs where not starts_with(run_id, status)") == []


def test_run_costs(store):
    store.train("a", "loss", [1.0] * 4, seconds=[0, 100, 200, 400])
    store.valid("a", "loss", [0.1, 0.2], steps=[200, 400], seconds=[150, 400])
    store.valid("a", "runtime", [30.0, 50.0], steps=[200, 400])
    store.valid("a", "runtime", [99.0], variant="after_training")
    store.valid("untimed", "loss", [0.1, 0.2])
    assert store.rows("select * exclude (training_s) from run_costs order by run_id") == [
        ("a", 400, 80, 0.2, 250, 200),
        ("untimed", None, None, None, None, 100),
    ]
