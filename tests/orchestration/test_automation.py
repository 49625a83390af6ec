import os
import shutil
import time
from datetime import timedelta
from types import SimpleNamespace

import dagster as dg
import pytest

from pipeline.errors import UsageError
from pipeline.orchestration import automation
from pipeline.orchestration.history import prepare_history, record_process
from pipeline.orchestration.wiring import build_definitions
from pipeline.refresh import roots_digest
from tests.samples.json_logs import SAMPLES
from tests.support.lab import Lab


@pytest.fixture(scope="module")
def empty_history(tmp_path_factory):
    """Copying Dagster's databases is faster than making them."""
    home = prepare_history(Lab(tmp_path_factory.mktemp("history")).config())
    dg.DagsterInstance.from_config(str(home)).dispose()
    return home


@pytest.fixture
def instance(lab, empty_history):
    shutil.copytree(empty_history, lab.config().warehouse.dagster_home)
    with dg.DagsterInstance.from_config(str(prepare_history(lab.config()))) as instance:
        yield instance


@pytest.fixture
def definitions(lab, train):
    train("a", 0.5)
    lab.configure('roots = ["exp"]')
    return build_definitions(lab.config_file)


@pytest.fixture
def fires(definitions, instance):
    sensor = definitions.resolve_sensor_def("logs_changed")
    with dg.build_sensor_context(
        instance=instance, definitions=definitions, resources=definitions.resources
    ) as context:
        yield lambda: isinstance(sensor(context), dg.RunRequest)


def add_run(instance, status):
    @dg.job
    def ingest():
        pass

    run = instance.create_run_for_job(ingest, status=dg.DagsterRunStatus.STARTED)
    if status == "failed":
        instance.report_run_failed(run)
    if status == "succeeded":
        instance.report_dagster_event(
            dg.DagsterEvent(dg.DagsterEventType.RUN_SUCCESS.value, "ingest"), run.run_id
        )
    return run.run_id


def test_the_sensor_fires_once_for_each_change(lab, train, fires):
    assert [fires(), fires()] == [True, False]
    for change in [
        lambda: train("b", 0.4),
        lambda: lab.write("b/checkpoint-1/model.safetensors", "weights"),
        lambda: lab.configure('roots = ["exp"]\n[checkpoints]\ntop = 3'),
        lambda: lab.configure("rootz = []"),
        lambda: lab.configure('roots = ["exp"]\n[models]\npaths = ["sql"]'),
        lambda: lab.write("../sql/mine.sql", "select 1"),
        lambda: lab.root.rename(lab.directory / "unmounted"),
    ]:
        change()
        assert [fires(), fires()] == [True, False]


def test_a_warehouse_under_the_root_does_not_set_the_sensor_off(lab, instance, fires):
    lab.configure('roots = ["."]')
    assert fires()
    lab.refresh(lab.directory)
    add_run(instance, "failed")
    (lab.warehouse.parent / "experiments-report.html").write_text("<html>")
    assert not fires()


def test_only_what_its_own_run_has_not_read_sets_the_sensor_off(lab, instance, fires):
    settings = "m/20250301_080000/vis_data/config.py"
    lab.write_all(SAMPLES["mmengine"](), under="m")
    assert fires()
    seen = roots_digest(lab.config())
    lab.refresh()
    add_run(instance, "succeeded")
    assert roots_digest(lab.config()) != seen and not fires()
    lab.write(settings, "train_cfg = dict(max_epochs=3)\n")
    lab.refresh()  # As from cron, which Dagster has yet to record.
    assert [fires(), fires()] == [True, False]
    add_run(instance, "succeeded")
    lab.write(settings, "train_cfg = dict(max_epochs=40)\n")
    assert fires()


def test_a_change_waits_for_the_run_under_way(instance, fires):
    run_id = add_run(instance, "started")
    record_process(instance, run_id)
    assert not fires()
    instance.report_run_canceled(instance.get_run_by_id(run_id))
    assert fires()


def test_a_run_whose_process_died_holds_nothing_up(instance, fires, monkeypatch):
    run_id = add_run(instance, "started")
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: 2**22 + 1)
        record_process(instance, run_id)
    assert fires()
    assert instance.get_run_by_id(run_id).is_failure


def test_failures_are_retried_ever_more_slowly(instance, fires, monkeypatch):
    def fires_after(seconds):
        monkeypatch.setattr(automation, "time", SimpleNamespace(time=lambda: time.time() + seconds))
        return fires()

    assert fires()
    add_run(instance, "failed")
    assert [fires_after(0), fires_after(61)] == [False, True]
    add_run(instance, "failed")
    assert [fires_after(61), fires_after(121)] == [False, True]


def test_old_runs_are_deleted_from_our_own_history_only(lab, instance, fires, monkeypatch):
    monkeypatch.setattr(automation, "KEPT_RUNS", 1)
    old, new = add_run(instance, "failed"), add_run(instance, "failed")
    lab.configure('roots = ["exp"]\n[warehouse]\npath = "elsewhere.duckdb"')
    fires()
    assert instance.get_runs_count() == 2
    lab.configure('roots = ["exp"]')
    fires()
    assert [run.run_id for run in instance.get_runs()] == [new]
    assert [bool(list(lab.directory.rglob(f"{run_id}*"))) for run_id in (old, new)] == [False, True]


def test_the_schedule_is_on_and_runs_unless_a_run_is_under_way(definitions, instance):
    schedule = definitions.resolve_schedule_def("scheduled_refresh")
    assert (schedule.cron_schedule, schedule.default_status.name) == ("*/15 * * * *", "RUNNING")
    with dg.build_schedule_context(instance, resources=definitions.resources) as context:
        assert isinstance(schedule(context), dg.RunRequest)
        add_run(instance, "started")
        assert isinstance(schedule(context), dg.SkipReason)


@pytest.mark.parametrize(("cron", "hours"), [("*/15 * * * *", 0.25), ("@daily", 24), ("0 9-17 * * 1-5", 64)])
def test_the_longest_gap_counts_nights_and_weekends(cron, hours):
    assert automation.longest_gap(cron) == timedelta(hours=hours)


@pytest.mark.parametrize("cron", ["often", "* * * * * *", "0 0 31 2 *"])
def test_a_bad_cron_expression_is_a_usage_error(lab, cron):
    lab.configure(f'[schedule]\ncron = "{cron}"')
    with pytest.raises(UsageError, match="five fields"):
        build_definitions(lab.config_file)
