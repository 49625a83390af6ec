"""Measures a process together with everything that it starts."""

import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.05


class BenchmarkFailed(Exception):
    pass


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Resident memory summed over processes, so pages that they share count more than once."""


def typical(costs: Sequence[Cost]) -> Cost:
    """Median times, and the highest peak."""
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
        max(cost.peak_bytes for cost in costs),
    )


class Meter:
    """Create it just before starting a process."""

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._cpu_before = _cpu_of_ended_children()
        self._cpu_by_process: dict[int, float] = {}
        self._peak_bytes = 0
        self._stopped = threading.Event()

    def watch(self, pid: int) -> None:
        self._family = [psutil.Process(pid)]
        self._sampler = threading.Thread(target=self._keep_sampling, daemon=True)
        self._sampler.start()

    def stop(self) -> Cost:
        seconds = time.perf_counter() - self._started
        self._stopped.set()
        self._sampler.join()
        self._sample()
        # The system's count misses processes that nobody waited for; the samples miss the last moments.
        cpu_seconds = max(_cpu_of_ended_children() - self._cpu_before, sum(self._cpu_by_process.values()))
        return Cost(seconds, cpu_seconds, self._peak_bytes)

    def _keep_sampling(self) -> None:
        listed: list[int] = []
        while not self._stopped.wait(SAMPLE_SECONDS):
            # Listing children reads every process on the machine, which takes time from the one measured.
            if (pids := psutil.pids()) != listed:
                listed = pids
                with suppress(psutil.Error):
                    self._family[1:] = self._family[0].children(recursive=True)
            self._sample()

    def _sample(self) -> None:
        n_bytes = 0
        for process in self._family:
            with suppress(psutil.Error):
                n_bytes += process.memory_info().rss
                times = process.cpu_times()
                self._cpu_by_process[process.pid] = times.user + times.system
        self._peak_bytes = max(self._peak_bytes, n_bytes)


def _cpu_of_ended_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(*command: str | Path) -> tuple[Cost, str]:
    """The command's cost and its output. It runs in an empty directory, away from any configuration."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EPOCHAL_")}
    with tempfile.TemporaryDirectory() as directory:
        meter = Meter()
        with subprocess.Popen(
            command, cwd=directory, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            meter.watch(process.pid)
            output, errors = process.communicate()
        cost = meter.stop()
    if process.returncode:
        raise BenchmarkFailed(f"{' '.join(map(str, command))} exited with {process.returncode}:\n{errors}")
    return cost, output


def read_bytes(path: Path) -> tuple[int, float]:
    """The size of a file or a tree, and the seconds to just read it. It also warms the page cache."""
    files = [file for file in (path, *path.rglob("*")) if file.is_file()]
    buffer = bytearray(1 << 20)
    for _ in range(2):
        started, n_bytes = time.perf_counter(), 0
        for name in files:
            with open(name, "rb", buffering=0) as file:
                while n_read := file.readinto(buffer):
                    n_bytes += n_read
    return n_bytes, time.perf_counter() - started
