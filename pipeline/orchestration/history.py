"""Dagster's record of past refreshes: where it lies, and keeping it true and small."""

import json
import os
import socket
from pathlib import Path

import dagster as dg

import pipeline
from pipeline.config import Config
from pipeline.orchestration.processes import has_lived_since
from pipeline.store.locking import explain_write_errors

KEPT_RUNS = 200
_PROCESS_TAG = ".dagster/epochal_process"  # the UI hides tags with this prefix
_HISTORY_IN_SETTINGS = "warehouse/experiments-dagster"
_PACKAGE = Path(pipeline.__file__).parent


def prepare_history(config: Config) -> Path:
    """Makes a Dagster home beside the warehouse, with this release's instance settings."""
    home = Path(config.warehouse.dagster_home)
    shipped = _PACKAGE / "_dagster.yaml"
    settings = (shipped if shipped.exists() else _PACKAGE.parent / "dagster.yaml").read_text(encoding="utf-8")
    with explain_write_errors(Path(config.warehouse.path)):
        home.mkdir(parents=True, exist_ok=True)
        aside = home / f"dagster.yaml.{os.getpid()}"
        quoted = json.dumps(str(home), ensure_ascii=False)
        aside.write_text(settings.replace(_HISTORY_IN_SETTINGS, quoted), encoding="utf-8")
        aside.replace(home / "dagster.yaml")
    return home


def is_own_history(instance: dg.DagsterInstance, config: Config) -> bool:
    return Path(instance.root_directory).resolve() == Path(config.warehouse.dagster_home)


def record_process(instance: dg.DagsterInstance, run_id: str) -> None:
    instance.add_run_tags(run_id, {_PROCESS_TAG: f"{os.getpid()}@{socket.gethostname()}"})


def fail_dead_runs(instance: dg.DagsterInstance) -> None:
    """Marks runs whose process is gone as failed. Dagster would queue all others behind them."""
    for record in instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        pid, _, host = record.dagster_run.tags.get(_PROCESS_TAG, "").partition("@")
        if host == socket.gethostname() and not has_lived_since(
            int(pid), record.update_timestamp.timestamp()
        ):
            instance.report_run_failed(record.dagster_run, "The process of this run is gone.")


def delete_old_runs(instance: dg.DagsterInstance, n_kept: int) -> None:
    """Deletes finished runs beyond the newest few: live logs start a refresh every minute, for months."""
    runs = [record.dagster_run for record in instance.get_run_records(limit=n_kept + 20)]
    for run in runs[n_kept:]:
        if run.is_finished:
            instance.delete_run(run.run_id)
            for events_file in Path(instance.root_directory, "history", "runs").glob(f"{run.run_id}.db*"):
                events_file.unlink()
