import socket

import dagster as dg
import pytest

from pipeline.errors import EpochalError
from pipeline.orchestration.history import prepare_history
from pipeline.orchestration.launch import HOST, run_job, serve_ui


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
