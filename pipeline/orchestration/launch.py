"""Runs Dagster for a warehouse with no set-up: one recorded refresh, or the UI and its daemon."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import dagster as dg
import psutil

from pipeline.config import Config, load_config
from pipeline.errors import EpochalError, UsageError
from pipeline.orchestration.automation import longest_gap
from pipeline.orchestration.history import prepare_history
from pipeline.orchestration.links import REPORT_VARIABLE
from pipeline.orchestration.names import JOB, STEP, Names
from pipeline.orchestration.processes import family_of, update_family
from pipeline.orchestration.refresher import Refresher, locate
from pipeline.orchestration.steps import RefreshOptions
from pipeline.orchestration.wiring import DIRECTORY_VARIABLE, ROOTS_VARIABLE, definitions_for
from pipeline.report.server import HOST, listen, serving
from pipeline.state.digests import digest
from pipeline.state.tally import Refresh
from pipeline.store.models.custom_record import custom_digest

_POLL_S = 0.5
_RELOAD_S = 120


def run_job(config: Config, config_file: Path | None, full_refresh: bool) -> Refresh:
    """Runs one refresh as a recorded Dagster job. It returns and raises what `refresh` does."""
    tallies = []

    class AsGiven(Refresher):
        def load_config(self) -> Config:
            return config

        def note_refresh(self, tally: Refresh) -> None:
            tallies.append(tally)

    refresher = AsGiven(**locate(config_file, config.warehouse.path, config.roots)[0].model_dump())
    job = definitions_for(refresher, config, Names()).resolve_job_def(JOB)
    # Whoever waits at a terminal has chosen a lock timeout, which retries would multiply.
    options = RefreshOptions(full_refresh=full_refresh, retries=0)
    run_config = dg.RunConfig(ops={STEP: options}, loggers={"console": {"config": {"log_level": "CRITICAL"}}})
    tags = {"epochal/config": str(config_file)} if config_file else {}
    with dg.DagsterInstance.from_config(str(prepare_history(config))) as instance:
        try:
            job.execute_in_process(run_config, instance=instance, tags=tags)
        except dg.Failure as failure:
            raise failure.__cause__ or failure from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
    return tallies[-1]


def serve_ui(config: Config, config_file: Path | None, port: int, report_port: int | None = None) -> None:
    """Runs the UI, its daemon and the report until Ctrl-C, SIGTERM or SIGHUP, then ends them all."""
    # A mistake such as a bad cron expression is a sentence here, and a traceback in a child.
    refresher, _ = locate(config_file, config.warehouse.path, _pinned_roots(config, config_file))
    definitions_for(refresher, config, Names())
    listen(port, "--port").close()
    history = prepare_history(config)
    log = history / "ui.log"
    command = [sys.executable, "-m", "dagster", "dev", "--module-name", "pipeline.definitions"]
    with (
        _sole_daemon(history),
        _stop_signals() as stop,
        # The port that Dagster is about to take is held meanwhile, so that the report cannot take it.
        listen(port, "--port") as reserved,
        serving(config.warehouse.path, report_port, "--report-port") as report,
        log.open("w") as output,
    ):
        reserved.close()
        server = psutil.Popen(
            [*command, "--host", HOST, "--port", str(port), "--log-level", "warning"],
            cwd=history,
            env=_environment(config, config_file, history) | {REPORT_VARIABLE: report},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        with family_of(server) as family:
            print(f"Starting Dagster; its log is {log}", file=sys.stderr)
            print(f"The live report is at {report}", file=sys.stderr)
            is_announced, loaded = False, _shape(refresher)
            while not stop.wait(_POLL_S):
                if server.poll() is not None:
                    raise EpochalError(f"Dagster stopped by itself; the cause is at the end of {log}.")
                update_family(family)
                if not is_announced and _is_listening(port):
                    print(f"Open http://{HOST}:{port}/asset-groups (Ctrl-C stops it)", flush=True)
                    is_announced = True
                if is_announced and (shape := _shape(refresher)) not in (None, loaded) and _reload(port):
                    loaded = shape


def _shape(refresher: Refresher) -> str | None:
    """Changes with whatever the definitions are made from. None while the configuration has a mistake."""
    try:
        config = refresher.load_config()
        longest_gap(config.schedule.cron)
    except UsageError:
        return None
    return digest(config.roots, config.schedule, custom_digest(config.models.paths))


def _reload(port: int) -> bool:
    """Does what the UI's Reload definitions does, so that a new model or schedule shows by itself."""
    query = json.dumps({"query": "mutation { reloadWorkspace { __typename } }"})
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=_RELOAD_S)) as ui:
        ui.request("POST", "/graphql", query, {"Content-Type": "application/json"})
        return bool(ui.getresponse().read())
    return False


def _pinned_roots(config: Config, config_file: Path | None) -> tuple[str, ...]:
    """Only roots given as arguments are pinned, so that edits to the file take effect."""
    return () if config.roots == load_config(config_file).roots else config.roots


def _environment(config: Config, config_file: Path | None, history: Path) -> dict[str, str]:
    return os.environ | {
        "DAGSTER_HOME": str(history),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "EPOCHAL_CONFIG": str(config_file or ""),
        "EPOCHAL_WAREHOUSE": config.warehouse.path,
        ROOTS_VARIABLE: json.dumps(_pinned_roots(config, config_file)),
        DIRECTORY_VARIABLE: os.getcwd(),
    }


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def _sole_daemon(history: Path) -> Iterator[None]:
    """Refuses a second `epochal ui` on this history, whose daemon would launch every refresh again."""
    with (history / "ui.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EpochalError(
                "`epochal ui` already runs for this warehouse; use that one, or stop it."
            ) from None
        yield


@contextmanager
def _stop_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup keeps its meaning
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
