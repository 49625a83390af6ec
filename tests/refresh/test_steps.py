"""A refresh that pauses between its steps, as it does under Dagster."""

from pipeline.refresh import refresh_step
from pipeline.refresh.steps import Step
from pipeline.state import spool
from tests.samples.everything import SAMPLES

TABLES = ("metrics", "leaderboard", "params", "rejected_records")


def test_steps_give_the_tables_of_one_refresh_and_publish_only_at_the_end(lab, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BUDGET_BYTES", 2000)
    for name, sample in SAMPLES.items():
        lab.write_all(sample(), under=name)
    for step in Step:
        assert not lab.warehouse.exists()
        stages = set()
        refresh_step(lab.config(), step, "a", progress=lambda stage, *_, seen=stages: seen.add(stage))
        assert ("parse" in stages, "validate" in stages) == (step == Step.PARSE, step == Step.LOAD)
    stepwise = [lab.query(f"from {name} order by all") for name in TABLES]
    assert not list(lab.warehouse.parent.glob("*.work"))
    lab.warehouse.unlink()
    lab.refresh()
    assert repr([lab.query(f"from {name} order by all") for name in TABLES]) == repr(stepwise)


def test_a_refresh_that_is_overtaken_between_steps_starts_again(lab):
    lab.write("a/metrics.jsonl", [{"step": 1, "val_loss": 0.5}])
    refresh_step(lab.config(), Step.LOAD, "slow")
    lab.write("b/metrics.jsonl", [{"step": 1, "val_loss": 0.4}])
    assert lab.refresh().new_runs == ["a", "b"]
    assert not refresh_step(lab.config(), Step.PUBLISH, "slow").tally.is_published
    assert lab.column("select run_id from runs order by 1") == ["a", "b"]


def test_a_full_refresh_of_the_same_logs_changes_no_run(lab):
    for name in "ab":
        lab.write(f"{name}/metrics.jsonl", [{"step": 1, "val_loss": 0.5}])
    lab.refresh()
    assert lab.refresh(full_refresh=True).changed_runs == []
    lab.write("b/metrics.jsonl", [{"step": 1, "val_loss": 0.5}, {"step": 2, "val_loss": 0.4}])
    assert lab.refresh(full_refresh=True).changed_runs == ["b"]
    assert lab.column("select n_runs_changed from ingestions order by started_at") == [2, 0, 1]
