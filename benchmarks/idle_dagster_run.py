"""Prints the seconds that a Dagster run takes when no log has changed, from its start event to its end event.

python -m benchmarks.idle_dagster_run ROOT WAREHOUSE
"""

import os
import subprocess
import sys

import dagster as dg

from benchmarks.contenders import EPOCHAL
from pipeline.config import load_config


def idle_seconds(root: str, warehouse: str) -> float:
    """Each run has a process of its own, as under the daemon. The first may have tables to report."""
    history = load_config(os.devnull, warehouse=warehouse).warehouse.dagster_home
    command = [str(EPOCHAL), "ingest", root, "--dagster", "--warehouse", warehouse, "--config", os.devnull]
    for _ in range(2):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with dg.DagsterInstance.from_config(history) as instance:
            events = instance.all_logs(instance.get_runs(limit=1)[0].run_id)
        made = [event.asset_materialization for event in events if event.asset_materialization]
        if [one.asset_key.path for one in made] == [["last_refresh"]]:
            times = {event.dagster_event_type: event.timestamp for event in events}
            return times[dg.DagsterEventType.RUN_SUCCESS] - times[dg.DagsterEventType.RUN_START]
    sys.exit(f"Two runs in a row found changes in {root}.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(f"{idle_seconds(*sys.argv[1:]):.3f}")
