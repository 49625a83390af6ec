"""Ingestion through a Dask cluster on this machine's loopback address."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

from benchmarks import home_made_logs
from benchmarks.bench import Bench, Row, expect_equal
from benchmarks.contenders import Reading, cold_ingest
from benchmarks.measure import read_bytes
from pipeline.parsing.read_file import Job, read_files

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
START_TIMEOUT_S = 90


@contextmanager
def _started(program: str, *arguments: str, directory: str) -> Iterator[psutil.Process]:
    command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments, *_LOOPBACK]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.kill()


@contextmanager
def _cluster(n_workers: int, sample: Path) -> Iterator[tuple[str, list[psutil.Process]]]:
    """The scheduler's address, and all of the cluster's processes."""
    import distributed

    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        file = Path(directory, "scheduler.json")
        start = partial(_started, directory=directory)
        processes = [stack.enter_context(start("scheduler", "--port=0", f"--scheduler-file={file}"))]
        for _ in range(n_workers):
            worker = start("worker", f"--scheduler-file={file}", "--no-nanny", "--nthreads=1")
            processes.append(stack.enter_context(worker))
        with distributed.Client(scheduler_file=str(file), timeout=START_TIMEOUT_S) as client:
            client.wait_for_workers(n_workers, START_TIMEOUT_S)
            # Each worker of a standing cluster has imported the readers already.
            client.run(read_files, [Job(str(sample), sample.stat().st_size)], ())
        yield json.loads(file.read_text())["address"], processes


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def dask(bench: Bench) -> Iterator[Row]:
    """Cold ingest of the home-made consoles through Dask: two one-thread workers against one."""
    # The larger size shows how much of the writer's share is start-up and the planning of the models.
    for times in (1, 4):
        yield _two_against_one(bench, replace(bench.corpora, scale=times * bench.corpora.scale).home_made())


def _two_against_one(bench: Bench, root: Path) -> Row:
    sample = bench.scratch / "train.log"
    sample.write_bytes(home_made_logs.console(0, 50))
    shares = []

    def through(n_workers: int) -> Reading:
        with _cluster(n_workers, sample) as (address, processes):
            before = _cpu_seconds(processes)
            cost, _ = reading = cold_ingest(root, bench.warehouse, flags=("--scheduler", address))
            if n_workers == 1:
                shares.append(cost.cpu_seconds / (cost.cpu_seconds + _cpu_seconds(processes) - before))
        return reading

    size = read_bytes(root)
    one, two = bench.in_turn(partial(through, 1), partial(through, 2))
    expect_equal((one, two))
    share = statistics.median(shares)
    eight, many = (1 / (share + (1 - share) / n_workers) for n_workers in (8, 64))
    result = (
        f"{one.cost.seconds / two.cost.seconds:.2f}x faster. The writer has {share:.0%} of the CPU, "
        f"which allows {eight:.1f}x on 8 workers and {many:.1f}x on 64"
    )
    work = "Home-made logs on two Dask workers (memory and cores: the writer's)"
    return Row(work, "one worker", two.cost, one.cost, result, "1.5x", two.n_points, *size)
