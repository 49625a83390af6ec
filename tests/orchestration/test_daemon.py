"""The real daemon: one long story under `epochal ui`, and one in a team's own deployment."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import dagster as dg
import distributed
import psutil
import pytest

from pipeline.errors import EpochalError
from pipeline.markup import value_text
from pipeline.orchestration.history import prepare_history
from pipeline.orchestration.launch import HOST, serve_ui
from pipeline.orchestration.processes import family_of, is_alive
from pipeline.orchestration.wiring import build_definitions
from tests.discovery.test_walk_remote import server as server
from tests.orchestration.pages import cells, svg
from tests.support.lab import Lab
from tests.support.servers import free_port, wait_until

pytestmark = pytest.mark.slow
WENET = Path(__file__).parents[2] / "examples/lab/conformer/base"
REPOSITORY = {"repositoryLocationName": "pipeline.definitions", "repositoryName": "__repository__"}
AUTOMATION = """
query ($own: RepositorySelector!) {
  sensorsOrError(repositorySelector: $own) { ... on Sensors { results { id } } }
  schedulesOrError(repositorySelector: $own) { ... on Schedules { results { id } } }
}
"""
RESET = "mutation ($own: ScheduleSelector!) { resetSchedule(scheduleSelector: $own) { __typename } }"
BY_SENSOR = {"dagster/sensor_name": "logs_changed"}
LAUNCH = """
mutation ($config: RunConfigData) {
  launchRun(executionParams: {runConfigData: $config, selector: {
    repositoryLocationName: "pipeline.definitions", repositoryName: "__repository__", jobName: "ingest",
    assetSelection: [{path: ["ingested", "runs"]}], assetCheckSelection: []
  }}) { ... on LaunchRunSuccess { run { runId } } }
}
"""
DEPLOYMENT = """
import dagster as dg
from pipeline.orchestration.wiring import build_definitions

class NeverUsed(dg.IOManager):
    def handle_output(self, context, obj): raise AssertionError
    def load_input(self, context): raise AssertionError

@dg.asset(deps=[["b", "leaderboard"]])
def runs() -> None: ...

@dg.sensor(job_name="theirs", default_status=dg.DefaultSensorStatus.RUNNING)
def once():
    return dg.RunRequest(run_key="once")

SLOW = ["pipeline.orchestration.wiring", "dagster._core.executor.multiprocess"]
SLOW += [f"dagster._core.storage.{part}" for part in ("event_log", "runs", "schedules")]
PRELOAD = {"preload_modules": SLOW}
b = build_definitions("b/epochal.toml", key_prefix="b")
defs = dg.Definitions.merge(
    build_definitions("epochal.toml", key_prefix="a"),
    dg.Definitions(assets=b.assets, resources=b.resources),
    dg.Definitions(
        assets=[runs],
        jobs=[dg.define_asset_job("theirs", dg.AssetSelection.assets(runs).upstream())],
        sensors=[once],
        resources={"io_manager": NeverUsed()},
        executor=dg.multiprocess_executor.configured({"start_method": {"forkserver": PRELOAD}}),
    ),
)
del b
"""


def ask(port, query, **variables):
    with closing(HTTPConnection(HOST, port)) as ui:
        body = json.dumps({"query": query, "variables": variables})
        ui.request("POST", "/graphql", body, {"Content-Type": "application/json"})
        return json.load(ui.getresponse())["data"]


def finished(instance, status="SUCCESS", **filters):
    def found():
        return instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus[status]], **filters))

    wait_until(found)
    return found()[0]


def page(instance, *key):
    event = instance.get_latest_materialization_event(dg.AssetKey(key))
    return (
        {name: entry.value for name, entry in event.asset_materialization.metadata.items()} if event else {}
    )


def replace_config(lab, text):
    aside = lab.write("../aside.toml", text)
    aside.replace(lab.config_file)


@contextmanager
def running_ui(lab, port):
    command = [sys.executable, "-m", "pipeline", "ui", "--port", str(port)]
    with psutil.Popen(command, cwd=lab.directory, stdout=subprocess.PIPE, text=True) as ui:
        try:
            assert f"{HOST}:{port}" in ui.stdout.readline()
            yield
            descendants = ui.children(recursive=True)
        finally:
            ui.send_signal(signal.SIGTERM)
    assert ui.returncode == 0
    assert len(descendants) > 2
    assert not [process for process in descendants if is_alive(process)]


def write_forty_runs(lab, train, server):
    """The winners would be cut from a list by name, and `mounted` lies under a root of its own."""
    for number in range(36):
        lab.write(
            f"sweep/run{number:02}/metrics.jsonl", [{"step": 1, "train_loss": 2, "val_loss": 1 + number}]
        )
    lab.append("sweep/run00/metrics.jsonl", '{"step": 2, "train_lo\n{"step": 3, "train_loss": 1}\n')
    shutil.copytree(WENET, lab.root / "wenet", ignore=shutil.ignore_patterns("dev", "ctc_greedy_search"))
    server.put("remote/metrics.jsonl", [{"step": 1, "val_loss": 0.4}])
    lab.write("../mount/mounted/metrics.jsonl", [{"step": 1, "val_loss": 0.5}])
    train("z_winner", 0.1)
    lab.write("z_winner/checkpoint-1/model.safetensors", "weights")


def assert_the_pages_name_the_winners(lab, instance):
    assert page(instance, "runs")["shown"].startswith("25 of 40 runs")
    for name in ("leaderboard", "best_checkpoints"):
        assert page(instance, name)["valid loss (jsonl): checkpoint"] == str(
            lab.root / "z_winner/checkpoint-1"
        )
    boards = cells(page(instance, "leaderboard")["preview"], "board", "run_id", "value")
    assert ("test wer [attention_rescoring]", "wenet", "20.72") in boards
    chart = svg(page(instance, "metrics")["chart"])
    assert ("z_winner" in chart, "sweep/" in chart) == (True, False)


def latest_ingestion(lab, instance):
    """The head of its page, which must agree with the first row below it and with the table."""
    head = page(instance, "ingestions")
    stored = lab.query("select n_rejected, duration_s from ingestions order by started_at desc")[0]
    assert (head["n_rejected"], head["duration_s"]) == stored
    assert cells(head["preview"], "n_rejected", "duration_s")[0] == tuple(map(value_text, stored))
    return head


def test_a_day_with_the_ui(lab, train, server):
    write_forty_runs(lab, train, server)
    lab.write("../sql/n_runs.sql", "select count(*) from runs")
    settings = (
        f'roots = ["exp", "mount", "{server.root}"]\nmodels.paths = ["sql"]\nschedule.poll_seconds = 1\n'
    )
    config, port = lab.config(), free_port()
    lab.config_file.unlink()
    with dg.DagsterInstance.from_config(str(prepare_history(config))) as instance, running_ui(lab, port):
        with pytest.raises(EpochalError, match="already runs"):
            serve_ui(config, None, free_port())

        # The schedule waits until its part, or a quarter of an hour could strike before the sensor.
        (sensor,), (schedule,) = (one["results"] for one in ask(port, AUTOMATION, own=REPOSITORY).values())
        ask(port, "mutation ($id: String) { stopRunningSchedule(id: $id) { __typename } }", **schedule)

        # A file that is made after the start applies, and its mistake fails a run.
        replace_config(lab, 'rootz = ["exp"]')
        failed = finished(instance, "FAILURE", tags=BY_SENSOR)
        (event,) = instance.all_logs(failed.run_id, dg.DagsterEventType.STEP_FAILURE)
        assert "change it to 'roots'" in event.dagster_event.step_failure_data.user_failure_data.description

        # Once it is mended, the sensor ingests every root, and the team's model joins the graph.
        replace_config(lab, settings)
        assert finished(instance).tags["dagster/sensor_name"] == "logs_changed"
        assert {"mounted", "remote", "z_winner"} < set(lab.column("select run_id from runs"))
        assert_the_pages_name_the_winners(lab, instance)
        assert latest_ingestion(lab, instance)["n_rejected"] == 1
        assert page(instance, "custom", "n_runs")["dagster/row_count"] == 1
        wait_until(lambda: "n_runs" in str(ask(port, "{ assetNodes { assetKey { path } } }")))

        lab.warehouse.rename(lab.directory / "aside.duckdb")
        wait_until(lab.warehouse.exists)
        assert lab.scalar("from custom.n_runs") == 40
        n_files = lab.scalar("select n_files_parsed from ingestions")

        # The sensor is switched off, so that what follows is the work of the Launchpad and the schedule.
        ask(port, "mutation ($id: String) { stopSensor(id: $id) { __typename } }", **sensor)
        loopback = {"host": HOST, "protocol": "tcp", "dashboard_address": f"{HOST}:0"}
        with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **loopback) as dask:
            options = {"full_refresh": True, "scheduler": dask.scheduler_address}
            launched = ask(port, LAUNCH, config={"ops": {"refresh": {"config": options}}})
            finished(instance, run_ids=[launched["launchRun"]["run"]["runId"]])
            assert dask.workers[0].state.executed_count > 0
        head = latest_ingestion(lab, instance)
        assert (head["n_files_parsed"], head["n_runs_changed"], head.get("changed_runs")) == (
            n_files,
            0,
            None,
        )

        # A mount is lost, an old run is copied in, and a new schedule applies without a restart.
        (lab.directory / "mount").rename(lab.directory / "unmounted")
        (lab.directory / "mount").mkdir()
        lab.write("zz_new/metrics.jsonl", [{"step": 1, "train_loss": 99, "val_loss": 99}], modified_at=10**9)
        ask(port, RESET, own=REPOSITORY | {"scheduleName": "scheduled_refresh"})
        replace_config(lab, f'{settings}schedule.cron = "* * * * *"')
        scheduled = finished(instance, tags={"dagster/schedule_name": "scheduled_refresh"})
        events = instance.all_logs(scheduled.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        checks = [event.dagster_event.event_specific_data for event in events]
        assert {check.check_name: check.severity for check in checks if not check.passed} == dict.fromkeys(
            ("roots_have_logs", "no_warnings", "no_rejected_records"), dg.AssetCheckSeverity.WARN
        )
        assert ("mounted", "missing (unknown)") in cells(
            page(instance, "runs")["preview"], "run_id", "status"
        )
        for name in ("runs", "leaderboard", "best_checkpoints"):
            assert {("z_winner",), ("zz_new",)} < set(cells(page(instance, name)["preview"], "run_id"))


def test_two_warehouses_in_a_deployment_with_its_own_runs_and_executor(lab):
    other = Lab(lab.directory / "b")
    other.write("second/metrics.jsonl", [{"step": 1, "val_loss": 0.4}])
    other.configure('roots = ["exp"]')
    whole = (build_definitions(x.config_file, key_prefix=p) for x, p in ((lab, "a"), (other, ["lab", "b-2"])))
    merged = dg.Definitions.merge(*whole, build_definitions(lab.config_file))
    dg.Definitions.validate_loadable(merged)
    options = {"ops": {"lab_b_2_refresh": {"config": {"full_refresh": True}}}}
    dg.validate_run_config(merged.resolve_job_def("lab_b_2_ingest"), options)

    lab.write("../deployment.py", DEPLOYMENT)
    home = lab.write(
        "../home/dagster.yaml", "telemetry: {enabled: false}\nrun_queue: {dequeue_interval_seconds: 1}"
    ).parent
    program = os.path.join(os.path.dirname(sys.executable), "dagster-daemon")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        environment = os.environ | {"DAGSTER_HOME": str(home)}
        daemon = psutil.Popen([program, "run", "-f", "deployment.py"], cwd=lab.directory, env=environment)
        with family_of(daemon):
            theirs = finished(instance, job_name="theirs")
        started = instance.all_logs(theirs.run_id, dg.DagsterEventType.STEP_START)
        assert len({event.dagster_event.pid for event in started}) == len(started) == 5
        logged = [(event.step_key, event.user_message) for event in instance.all_logs(theirs.run_id)]
        assert [step for step, message in logged if message == "Reading logs"] == ["b_refresh.parse"]
        assert page(instance, "b", "leaderboard")["dagster/row_count"] == 1
    assert other.column("select run_id from runs") == ["second"] and not lab.warehouse.exists()
