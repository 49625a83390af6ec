"""The served report and TensorBoard, each timed from its start until it has something to show."""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import psutil

from benchmarks.contenders import EPOCHAL
from benchmarks.measure import BenchmarkFailed, Cost, Meter

PATIENCE_S = 300
N_ZOOMED_RUNS = 6


@contextmanager
def _server(*command: str | Path) -> Iterator[tuple[Meter, str, int]]:
    """Gives the meter that started with it, the host and port that it announces, and its process id."""
    meter = Meter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            meter.watch(process.pid)
            assert process.stdout
            announced = (re.search(r"http://(127\.0\.0\.1:\d+)/", line) for line in process.stdout)
            if not (address := next(filter(None, announced), None)):
                raise BenchmarkFailed(f"{' '.join(map(str, command))} ended before it served anything.")
            yield meter, address[1], process.pid
        finally:
            process.terminate()


def _get(address: str, path: str, *query: tuple[str, str]) -> Any:
    with closing(HTTPConnection(address, timeout=PATIENCE_S)) as connection:
        connection.request("GET", f"{path}?{urlencode(query)}")
        response = connection.getresponse()
        return json.load(response) if response.status == 200 else None


def report(warehouse: Path) -> tuple[Cost, Cost]:
    """Until a browser that was already open shows the first ranking; and one zoom, from request to answer."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        raise BenchmarkFailed("The report's benchmark needs `chromium` on the path.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        with _server(EPOCHAL, "report", "--serve", "--port", "0", "--warehouse", warehouse) as started:
            meter, address, pid = started
            page.goto(f"http://{address}/", wait_until="commit")
            page.wait_for_function("() => document.querySelector('[aria-label=Ranking] td')")
            first = meter.stop()
            page.wait_for_function("() => document.querySelector('.legend li')")
            page.close()
            return first, _zoom(address, pid)


def _zoom(address: str, pid: int) -> Cost:
    """To the middle third of the training loss of as many runs as a board ticks, spread over all runs."""
    runs = _get(address, "/answers/overview")[""]["runs"]
    keys = [("key", run["run_id"]) for run in runs[:: max(1, len(runs) // N_ZOOMED_RUNS)][:N_ZOOMED_RUNS]]
    windows = [
        ("key", f"{curve['curve_id']}:{curve['n_points'] // 3}:{2 * curve['n_points'] // 3}")
        for run in _get(address, "/answers/curves", *keys).values()
        for curve in run["curves"]
        if (curve["split"], curve["metric"]) == ("train", "loss")
    ]
    meter, cpu_before = Meter(), sum(psutil.Process(pid).cpu_times()[:2])
    meter.watch(pid)
    answers = _get(address, "/answers/points", *windows)
    cost = meter.stop()
    if len(answers or ()) != len(keys):
        raise BenchmarkFailed("The zoom did not give a curve for each run.")
    return replace(cost, cpu_seconds=cost.cpu_seconds - cpu_before)


def tensorboard(root: Path) -> Cost:
    """Until it gives the points of any one curve. It has no page to draw, and may have more runs to load."""
    command = (sys.executable, "-m", "tensorboard.main", "--host", "127.0.0.1", "--port", "0")
    with _server(*command, "--logdir", root) as (meter, address, _):
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            runs = _get(address, "/data/plugin/scalars/tags") or {}
            curve = next(((("run", run), ("tag", tag)) for run in runs for tag in runs[run]), None)
            if curve and _get(address, "/data/plugin/scalars/scalars", *curve):
                return meter.stop()
            time.sleep(0.02)
    raise BenchmarkFailed(f"TensorBoard served no curve of {root}.")
