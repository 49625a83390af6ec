"""Epochal and its rivals, each as a whole process that reads a root and says how many points it found."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import BenchmarkFailed, Cost, Meter, run

EPOCHAL = Path(sys.executable).with_name("epochal")
_TBPARSE = (
    "import sys, tbparse; print(len(tbparse.SummaryReader(sys.argv[1], event_types={'scalars'}).scalars))"
)


class Reading(NamedTuple):
    cost: Cost
    n_points: int


def refresh(root: Path, warehouse: Path, table: str = "metrics", flags: Sequence[str | Path] = ()) -> Reading:
    cost, _ = run(EPOCHAL, "ingest", root, "--strict", "--warehouse", warehouse, *flags)
    _, rows = query(warehouse, "sql", f"select count(*) as n from {table}")
    return Reading(cost, int(rows[0]["n"]))


def cold_ingest(
    root: Path, warehouse: Path, table: str = "metrics", flags: Sequence[str | Path] = ()
) -> Reading:
    warehouse.unlink(missing_ok=True)
    return refresh(root, warehouse, table, flags)


def query(warehouse: Path, *arguments: str) -> tuple[Cost, list[dict[str, str]]]:
    cost, output = run(EPOCHAL, *arguments, "--warehouse", warehouse, "--format", "json")
    return cost, json.loads(output)


def idle_dagster_run(root: Path, warehouse: Path) -> Reading:
    """Timed as the UI shows it, from the run's start to its end. Memory is that of the whole command."""
    cost, output = run(sys.executable, "-m", "benchmarks.idle_dagster_run", root, warehouse)
    _, rows = query(warehouse, "sql", "select count(*) as n from metrics")
    seconds = float(output)
    return Reading(
        Cost(seconds, cost.cpu_seconds * seconds / cost.seconds, cost.peak_bytes), int(rows[0]["n"])
    )


def pandas_baseline(root: Path, database: Path, script: str = "pandas_baseline.py") -> Reading:
    database.unlink(missing_ok=True)
    cost, output = run(sys.executable, Path(__file__).with_name(script), root, database)
    return Reading(cost, int(output.split()[-1]))


def tbparse(root: Path) -> Reading:
    cost, output = run(sys.executable, "-c", _TBPARSE, root)
    return Reading(cost, int(output.split()[-1]))


def tensorboard_server(root: Path) -> Reading:
    """Timed until it has loaded everything, unsampled. Its points are counted after the clock stops."""
    from tensorboard_data_server import server_binary

    with tempfile.TemporaryDirectory() as directory:
        port_file = Path(directory, "port")
        command = [
            *(
                server_binary(),
                "--logdir",
                root,
                "--host",
                "127.0.0.1",
                "--port",
                "0",
                "--port-file",
                port_file,
            ),
            *("--reload", "once", "--samples-per-plugin", "scalars=all", "--verbose", "--die-after-stdin"),
        ]
        meter = Meter()
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as server:
            meter.watch(server.pid)
            assert server.stderr
            has_loaded = any("Finished load" in line for line in server.stderr)
            cost = meter.stop()
            if not has_loaded:
                raise BenchmarkFailed(f"TensorBoard's server ended before it had loaded {root}.")
            return Reading(cost, _count_served(int(port_file.read_text()), root))


def _count_served(port: int, root: Path) -> int:
    import grpc
    from tensorboard.data.proto import data_provider_pb2, data_provider_pb2_grpc

    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    n_points = 0
    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        provider = data_provider_pb2_grpc.TensorBoardDataProviderStub(channel)
        for directory in root.iterdir():
            request = data_provider_pb2.ReadScalarsRequest()
            request.plugin_filter.plugin_name = "scalars"
            request.run_tag_filter.runs.names.append(directory.name)
            request.downsample.num_points = 2**31
            n_points += sum(
                len(tag.data.step) for run in provider.ReadScalars(request).runs for tag in run.tags
            )
    return n_points
