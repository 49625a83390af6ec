"""Puts the assets, jobs, sensor and schedule together."""

import os
from collections.abc import Sequence
from functools import partial

import dagster as dg

from pipeline.config import config_path, load_config
from pipeline.orchestration.assets import STEP, RefreshOptions, build_table_assets, report
from pipeline.orchestration.automation import build_schedule, logs_changed, longest_gap
from pipeline.orchestration.graph import LOGS
from pipeline.orchestration.refresher import JOB, Refresher

ROOTS_VARIABLE = "EPOCHAL_UI_ROOTS"
"""How `epochal ui ROOT...` hands its arguments to Dagster's processes, as a JSON list."""


def build_definitions(
    config: str | os.PathLike[str] | None = None,
    *,
    warehouse: str | os.PathLike[str] | None = None,
    roots: Sequence[str | os.PathLike[str]] = (),
) -> dg.Definitions:
    """Definitions for any Dagster deployment. The arguments mean what the command line's do."""
    return definitions_for(
        Refresher(partial(load_config, config_path(config), warehouse=warehouse, roots=roots))
    )


def definitions_for(refresher: Refresher) -> dg.Definitions:
    cron = refresher.load_config().schedule.cron
    schedule = build_schedule(cron)
    tables = build_table_assets(longest_gap(cron))
    job = dg.define_asset_job(
        JOB,
        selection=[tables, report],
        description="Updates the warehouse and the report. The Launchpad offers `full_refresh`.",
        config=dg.RunConfig(ops={STEP: RefreshOptions()}),
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(
        assets=[LOGS, tables, report],
        jobs=[job],
        sensors=[logs_changed],
        schedules=[schedule],
        resources={"refresher": refresher},
    )
