"""Parsing on a real Dask scheduler with worker processes on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import distributed
import pytest

import pipeline
from pipeline.config import load_config
from pipeline.errors import EpochalError, PassingError, UsageError
from pipeline.parsing import cluster, dispatch
from pipeline.refresh import refresh
from tests.samples.scoring import HEARD, wenet_wer
from tests.support.lab import Lab
from tests.support.logs import steps, valid
from tests.support.servers import free_port

pytestmark = pytest.mark.slow
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def started(program, *arguments, **options):
    command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments, *LOOPBACK]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """It cannot import Epochal, which only the workers need."""
    port, directory = free_port(), tmp_path_factory.mktemp("scheduler")
    (directory / "pipeline.py").write_text("raise ImportError")
    with (
        started("scheduler", "--port", str(port), cwd=directory),
        distributed.Client(f"tcp://127.0.0.1:{port}", timeout=90, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def workers(client, directory, count):
    arguments = (client.scheduler.address, "--no-nanny", "--nthreads", "1")
    with ExitStack() as stack:
        processes = [stack.enter_context(started("worker", *arguments, cwd=directory)) for _ in range(count)]
        client.wait_for_workers(count, timeout=90)
        yield processes
    deadline = time.monotonic() + 30
    while client.nthreads() and time.monotonic() < deadline:
        time.sleep(0.05)


def test_the_tables_equal_a_local_runs_although_a_worker_is_killed(lab, scheduler, monkeypatch):
    for run in range(24):
        lab.write(f"run{run}/log.jsonl", [*steps(1, 2000, 1, noise=run), valid(2000, loss=run / 7)])
        lab.write(f"run{run}/attention/wer", wenet_wer(HEARD[run % 2 :]))
    local = Lab(lab.directory / "local")
    local.refresh(lab.root)
    monkeypatch.setattr(dispatch, "BATCH_BYTES", 1)
    with workers(scheduler, lab.directory, 2) as (victim, _):

        def kill_midway(stage, done, total):
            if stage == "parse" and 0 < done < total / 2:
                victim.kill()

        refresh(lab.config(scheduler=scheduler.scheduler.address), progress=kill_midway)
        assert victim.poll() is not None
        # A worker's error comes back as itself, although the scheduler does not know its class.
        with (
            cluster.cluster_executor(scheduler.scheduler.address, lab.config()) as (executor, _, _),
            pytest.raises(UsageError, match="rootz"),
        ):
            executor.submit(load_config, lab.write("../typo.toml", "rootz = []")).result()
    for table in ("metrics", "leaderboard", "utterances"):
        assert lab.query(f"from {table} order by all") == local.query(f"from {table} order by all")


def test_a_worker_with_other_readers_is_refused(lab, scheduler):
    lab.write("a/log.jsonl", steps(10, 30))
    copy = shutil.copytree(Path(pipeline.__file__).parent, lab.directory / "other/pipeline")
    (copy / "formats/newer.py").write_text("FORMATS = []\n")
    with workers(scheduler, copy.parent, 1), pytest.raises(EpochalError, match="this version of Epochal"):
        refresh(lab.config(scheduler=scheduler.scheduler.address))
    assert not lab.warehouse.exists()


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="needs a path that differs between processes")
def test_a_worker_that_cannot_see_the_root_is_named(lab, scheduler, monkeypatch):
    lab.write("a/log.jsonl", steps(10, 30))
    monkeypatch.chdir(lab.directory)
    config = lab.config(scheduler=scheduler.scheduler.address)
    config = type(config)(roots=("/proc/self/cwd/exp",), warehouse=config.warehouse, ingest=config.ingest)
    with workers(scheduler, lab.root, 1), pytest.raises(EpochalError, match=r"127.0.0.1:\d+ cannot see"):
        refresh(config)


def test_a_scheduler_without_workers_is_not_waited_for(lab, scheduler, monkeypatch):
    lab.write("a/log.jsonl", steps(10, 30))
    monkeypatch.setattr(cluster, "WORKER_TIMEOUT_S", 0.3)
    with pytest.raises(PassingError, match="has no workers"):
        refresh(lab.config(scheduler=scheduler.scheduler.address))


def test_an_unreachable_scheduler_is_named(lab, monkeypatch):
    lab.write("a/log.jsonl", steps(10, 30))
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(PassingError, match="Cannot reach the Dask scheduler"):
            refresh(lab.config(scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}"))
