import json
import signal
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import dagster as dg
import psutil
import pytest

from pipeline.errors import EpochalError
from pipeline.orchestration.history import is_alive, prepare_history
from pipeline.orchestration.launch import HOST, run_job, serve_ui
from tests.support.servers import free_port, wait_until


def statuses_in_the_ui(port):
    query = json.dumps({"query": "{ runsOrError { ... on Runs { results { status } } } }"})
    with closing(HTTPConnection(HOST, port)) as ui:
        ui.request("POST", "/graphql", query, {"Content-Type": "application/json"})
        return [run["status"] for run in json.load(ui.getresponse())["data"]["runsOrError"]["results"]]


def test_a_failed_job_raises_what_the_refresh_raised_and_is_recorded(lab, capfd):
    config = lab.config(lab.root / "absent")
    with pytest.raises(EpochalError, match="absent"):
        run_job(config, lab.config_file, full_refresh=False)
    assert capfd.readouterr() == ("", "")
    with dg.DagsterInstance.from_config(str(prepare_history(config))) as instance:
        assert [run.is_failure for run in instance.get_runs()] == [True]
        assert not instance.telemetry_enabled


def test_a_root_with_no_logs_gives_a_hint(lab):
    assert "No training logs" in run_job(lab.config(), None, full_refresh=False).warnings[0]


def test_a_port_in_use_gives_a_sentence(lab):
    with socket.create_server((HOST, 0)) as listener, pytest.raises(EpochalError, match="--port"):
        serve_ui(lab.config(), lab.config_file, listener.getsockname()[1])


@pytest.mark.slow
def test_the_daemon_ingests_a_new_run_and_stops_with_all_its_processes(lab, train):
    train("first", 0.5)
    assert run_job(lab.config(), None, full_refresh=False).new_runs == ["first"]
    port = free_port()
    command = [sys.executable, "-m", "pipeline", "ui", "exp", "--port", str(port)]
    with psutil.Popen(command, cwd=lab.directory, stdout=subprocess.PIPE, text=True) as ui:
        try:
            assert f"{HOST}:{port}" in ui.stdout.readline()
            with pytest.raises(EpochalError, match="already runs"):
                serve_ui(lab.config(), lab.config_file, free_port())
            wait_until(lambda: statuses_in_the_ui(port).count("SUCCESS") >= 2)
            train("second", 0.4)
            wait_until(lambda: lab.column("select run_id from runs order by 1") == ["first", "second"])
            descendants = ui.children(recursive=True)
        finally:
            ui.send_signal(signal.SIGTERM)
    assert ui.returncode == 0
    assert len(descendants) > 2
    assert not [process for process in descendants if is_alive(process)]
