"""Runs the trainings, each in a process of its own, while the daemon ingests them."""

import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.support.servers import free_port, wait_until
from tests.trainers.trainings import SETUPS, TRAININGS, Launch

MODULES = {framework: f"tests.trainers.with_{framework}" for framework in SETUPS}
LOGS = ("metrics.csv", "trainer_state.json", "*tfevents*")
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@contextmanager
def daemon(lab):
    """Serves `epochal ui`, and gives a function that waits until it has ingested all that is on disk."""

    def is_fresh():
        assert ui.poll() is None, "epochal ui has stopped"
        logs = {(str(path), path.stat().st_size) for name in LOGS for path in lab.root.rglob(name)}
        return lab.warehouse.exists() and logs <= {
            *lab.query("select source_path, size_bytes from source_files")
        }

    command = [sys.executable, "-m", "pipeline", "ui", lab.root, "--port", str(free_port())]
    with subprocess.Popen(command, cwd=lab.directory) as ui:
        try:
            yield lambda: wait_until(is_fresh)
        finally:
            ui.terminate()


def journal_of(lab, training):
    return lab.directory / f"{training}.jsonl"


def run_launch(launch):
    importlib.import_module(MODULES[launch.training.framework]).train(launch)


def train_all(lab, catch_up):
    """Calls `catch_up` when every training is halfway or killed, and again when all have ended."""
    os.environ.update(ENVIRONMENT)
    # The frameworks take longer to import than to train, so each process is forked from one that has them.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(list(MODULES.values()))

    def start(training, supervisor):
        launch = Launch(training, lab.root, journal_of(lab, training), supervisor)
        process = context.Process(target=run_launch, args=(launch,), daemon=True)
        process.start()
        return process

    halfway = []
    for training in TRAININGS:
        ours, theirs = context.Pipe()
        with theirs:
            halfway.append((training, start(training, theirs), ours))
        with suppress(EOFError):
            ours.recv()
    catch_up()
    for training, process, pipe in halfway:
        if training.is_killed:
            process.join()
            assert process.exitcode == -signal.SIGKILL, training
            process = start(training, None)
        else:
            pipe.send("go on")
        process.join()
        assert process.exitcode == 0, training
    catch_up()
