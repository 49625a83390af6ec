"""The real daemon: one long story under `epochal ui`, and one in a team's own deployment."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import dagster as dg
import distributed
import psutil
import pytest

from pipeline.errors import EpochalError
from pipeline.orchestration.history import is_alive, prepare_history
from pipeline.orchestration.launch import HOST, _family_of, serve_ui
from pipeline.orchestration.wiring import build_definitions
from tests.discovery.test_walk_remote import server as server
from tests.support.lab import Lab
from tests.support.servers import free_port, wait_until

pytestmark = pytest.mark.slow
LAUNCH = """
mutation ($config: RunConfigData) {
  launchRun(executionParams: {runConfigData: $config, selector: {
    repositoryLocationName: "pipeline.definitions", repositoryName: "__repository__", jobName: "ingest"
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

b = build_definitions("b/epochal.toml", key_prefix="b")
defs = dg.Definitions.merge(
    build_definitions("epochal.toml", key_prefix="a"),
    dg.Definitions(assets=b.assets, resources=b.resources),
    dg.Definitions(
        assets=[runs],
        jobs=[dg.define_asset_job("theirs", dg.AssetSelection.assets(runs).upstream())],
        sensors=[once],
        resources={"io_manager": NeverUsed()},
        executor=dg.multiprocess_executor.configured({"start_method": {"forkserver": {}}}),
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


def test_a_day_with_the_ui(lab, train, server):
    train("local", 0.5)
    server.put("remote/metrics.jsonl", [{"step": 1, "val_loss": 0.4}])
    lab.write("../sql/n_runs.sql", "select count(*) from runs")
    settings = f'roots = ["exp", "{server.root}"]\nmodels.paths = ["sql"]\nschedule.poll_seconds = 1\n'
    config, port = lab.config(), free_port()
    lab.config_file.unlink()
    with dg.DagsterInstance.from_config(str(prepare_history(config))) as instance, running_ui(lab, port):
        with pytest.raises(EpochalError, match="already runs"):
            serve_ui(config, None, free_port())

        # A file that is made after the start applies, and its mistake fails a run.
        replace_config(lab, 'rootz = ["exp"]')
        failed = finished(instance, "FAILURE")
        (event,) = instance.all_logs(failed.run_id, dg.DagsterEventType.STEP_FAILURE)
        assert "change it to 'roots'" in event.dagster_event.step_failure_data.user_failure_data.description

        # Once it is mended, the sensor ingests both roots, and the team's model joins the graph.
        replace_config(lab, settings)
        assert finished(instance).tags["dagster/sensor_name"] == "logs_changed"
        assert lab.column("select run_id from runs order by 1") == ["local", "remote"]
        assert page(instance, "custom", "n_runs")["dagster/row_count"] == 1
        wait_until(lambda: "n_runs" in str(ask(port, "{ assetNodes { assetKey { path } } }")))

        lab.warehouse.rename(lab.directory / "aside.duckdb")
        wait_until(lab.warehouse.exists)
        assert lab.scalar("from custom.n_runs") == 2

        # This is what the Launchpad sends.
        loopback = {"host": HOST, "protocol": "tcp", "dashboard_address": f"{HOST}:0"}
        with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **loopback) as dask:
            options = {"full_refresh": True, "scheduler": dask.scheduler_address}
            launched = ask(port, LAUNCH, config={"ops": {"refresh": {"config": options}}})
            finished(instance, run_ids=[launched["launchRun"]["run"]["runId"]])
            assert dask.workers[0].state.executed_count > 0
        assert page(instance, "ingestions")["n_runs_changed"] == 0

        # A mount is lost, and a new schedule applies without a restart.
        lab.root.rename(lab.directory / "unmounted")
        lab.root.mkdir()
        replace_config(lab, f'{settings}schedule.cron = "* * * * *"')
        scheduled = finished(instance, tags={"dagster/schedule_name": "scheduled_refresh"})
        events = instance.all_logs(scheduled.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        checks = [event.dagster_event.event_specific_data for event in events]
        assert {check.check_name for check in checks if not check.passed} == {
            "roots_have_logs",
            "no_warnings",
        }
        assert "missing (unknown)" in [
            row.data["status"] for row in page(instance, "runs")["preview"].records
        ]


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
    home = lab.write("../home/dagster.yaml", "telemetry: {enabled: false}").parent
    program = os.path.join(os.path.dirname(sys.executable), "dagster-daemon")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        environment = os.environ | {"DAGSTER_HOME": str(home)}
        daemon = psutil.Popen([program, "run", "-f", "deployment.py"], cwd=lab.directory, env=environment)
        with _family_of(daemon):
            theirs = finished(instance, job_name="theirs")
        started = instance.all_logs(theirs.run_id, dg.DagsterEventType.STEP_START)
        assert len({event.dagster_event.pid for event in started}) == len(started) == 5
        logged = [(event.step_key, event.user_message) for event in instance.all_logs(theirs.run_id)]
        assert [step for step, message in logged if message == "Reading logs"] == ["b_refresh.parse"]
        assert page(instance, "b", "leaderboard")["dagster/row_count"] == 1
    assert other.column("select run_id from runs") == ["second"] and not lab.warehouse.exists()
