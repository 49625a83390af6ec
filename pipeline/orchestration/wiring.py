"""Puts the assets, the job, the sensor and the schedule together."""

from collections.abc import Sequence

import dagster as dg

from pipeline.config import Config
from pipeline.orchestration.assets import build_report_asset, build_table_assets
from pipeline.orchestration.automation import build_schedule, build_sensor, longest_gap
from pipeline.orchestration.graph import Graph
from pipeline.orchestration.names import JOB, RESOURCE, STEP, Names
from pipeline.orchestration.refresher import AnyPath, Refresher, locate
from pipeline.orchestration.steps import RefreshOptions

ROOTS_VARIABLE, DIRECTORY_VARIABLE = "EPOCHAL_UI_ROOTS", "EPOCHAL_UI_DIRECTORY"
"""How `epochal ui` hands Dagster's processes its arguments, as a JSON list, and where it was started."""


def build_definitions(
    config: AnyPath | None = None,
    *,
    warehouse: AnyPath | None = None,
    roots: Sequence[AnyPath] = (),
    key_prefix: str | Sequence[str] = (),
) -> dg.Definitions:
    """Definitions for any Dagster deployment. The first three arguments mean what the command line's do.

    `key_prefix` goes before every asset key, and before the name of the job and of all that belongs to it.
    """
    parts = [key_prefix] if isinstance(key_prefix, str) else key_prefix or ()
    return definitions_for(*locate(config, warehouse, roots), Names(tuple(filter(None, parts))))


def definitions_for(refresher: Refresher, config: Config, names: Names) -> dg.Definitions:
    schedule = build_schedule(config.schedule.cron, refresher, names)
    graph = Graph(names, config, longest_gap(config.schedule.cron))
    tables, report = build_table_assets(graph), build_report_asset(names)
    job = dg.define_asset_job(
        names.of(JOB),
        selection=[tables, report],
        description="Updates the warehouse and the report. Its launchpad offers `full_refresh`.",
        config=dg.RunConfig(ops={names.of(STEP): RefreshOptions()}),
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(
        assets=[graph.logs, tables, report],
        jobs=[job],
        sensors=[build_sensor(config.schedule.poll_seconds, refresher, names)],
        schedules=[schedule],
        resources={names.of(RESOURCE): refresher},
    )
