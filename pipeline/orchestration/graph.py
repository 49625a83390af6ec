"""Declares the assets and their checks, from what the files in `sql/` say about themselves."""

from datetime import timedelta

import dagster as dg

from pipeline.store.models.files import Model, Table, load_checks, load_models, load_stage_tables

LOGS = dg.AssetSpec(
    "training_logs",
    group_name="logs",
    description="The directories and buckets that training jobs write to. They are only ever read.",
)
INPUT_CHECKS = [
    dg.AssetCheckSpec(
        "no_rejected_records",
        asset="rejected_records",
        description="Warns of records that could not be used, with the file, line and reason.",
    ),
    dg.AssetCheckSpec(
        "no_failed_files",
        asset="source_files",
        description="Warns of logs that could not be read, and says why.",
    ),
]
_BOOKKEEPING = ("ingested.meta", "ingested.settings", "ingested.roots", "ingested.tracks")


def asset_key(table_name: str) -> dg.AssetKey:
    return dg.AssetKey(table_name.removeprefix("main.").split("."))


def shown_tables() -> list[Table]:
    """The tables that become assets, each after those that it reads."""
    return [table for table in [*load_stage_tables(), *load_models()] if table.name not in _BOOKKEEPING]


def table_specs(schedule_gap: timedelta) -> list[dg.AssetSpec]:
    """An asset for each table. A public one counts as stale once a few scheduled runs have been missed."""
    freshness = dg.FreshnessPolicy.time_window(
        warn_window=2 * schedule_gap + timedelta(minutes=30),
        fail_window=4 * schedule_gap + timedelta(hours=1),
    )
    return [
        dg.AssetSpec(
            asset_key(table.name),
            deps=_inputs(table),
            group_name=_group(table),
            description=table.description,
            kinds={"duckdb"},
            metadata={"dagster/table_name": table.name, **_source(table)},
            freshness_policy=freshness if table.name.startswith("main.") else None,
            skippable=True,
        )
        for table in shown_tables()
    ]


def gate_specs() -> dict[str, dg.AssetCheckSpec]:
    """The checks that must pass before anything is published, by name."""
    return {
        check.name: dg.AssetCheckSpec(
            check.name, asset=asset_key(check.guards), description=check.description, blocking=True
        )
        for check in load_checks()
    }


def _inputs(table: Table) -> list[dg.AssetKey]:
    if not isinstance(table, Model):
        return [LOGS.key]
    return [asset_key(name) for name in table.depends_on if name not in _BOOKKEEPING]


def _group(table: Table) -> str:
    if not isinstance(table, Model):
        return "ingested"
    if "severity" in table.columns:
        return "findings"
    if table.layer == "marts":
        is_record = all(name.startswith(("ingested.", "staged.")) for name in table.depends_on)
        return "records" if is_record else "results"
    return table.layer


def _source(table: Table) -> dict[str, dg.MetadataValue[str]]:
    return {"sql": dg.MetadataValue.md(f"```sql\n{table.sql}```")} if isinstance(table, Model) else {}
