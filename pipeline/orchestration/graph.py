"""Declares the assets and their checks, from what the SQL files say about themselves."""

from collections.abc import Iterable
from datetime import timedelta

import dagster as dg

from pipeline.config import Config
from pipeline.markup import markdown_text
from pipeline.orchestration.links import report_link
from pipeline.orchestration.names import Names
from pipeline.state.digests import Digests, digest
from pipeline.store.models.custom_files import CustomQuery, load_custom
from pipeline.store.models.files import Model, Table, load_checks, load_models, load_stage_tables

LOGS, LAST_REFRESH, REPORT = "training_logs", "last_refresh", "report"
WARNING_CHECKS = {
    "no_rejected_records": ("rejected_records", "records that could not be used, with the file and line"),
    "no_failed_files": ("source_files", "logs that could not be read, and says why"),
    "roots_have_logs": ("runs", "a root with no logs on disk, as after a lost mount"),
    "no_new_errors": ("findings", "a run that was first seen crashed or diverged in the last day"),
    "no_warnings": (LAST_REFRESH, "all that the refresh warned of"),
}
"""By name: the asset of each, and what it warns of."""
IS_BUILT = "is_built"
_RANKED = {"main.leaderboard", "main.best_checkpoints"}
_BOOKKEEPING = ("ingested.meta", "ingested.settings", "ingested.roots", "ingested.tracks")


class Graph:
    """One warehouse's tables, each after those that it reads, and the specs of their assets and checks."""

    def __init__(self, names: Names, config: Config, schedule_gap: timedelta) -> None:
        self.names = names
        custom = _distinct(query for query in load_custom(config.models.paths) if query.is_named)
        self.tables: dict[str, Table] = {
            table.name: table
            for table in [
                *load_stage_tables(),
                *load_models(),
                *(_model(q) for q in custom if not q.is_check),
            ]
            if table.name not in _BOOKKEEPING
        }
        self.logs = _logs_spec(names, config)
        code = Digests.of(config).code
        self.specs = {name: self._table_spec(table, code) for name, table in self.tables.items()}
        self.specs[LAST_REFRESH] = _last_refresh_spec(names, schedule_gap)
        self.checks = {
            check.name: dg.AssetCheckSpec(
                check.name, asset=names.key(check.guards), description=check.description, blocking=True
            )
            for check in load_checks()
        } | {
            name: dg.AssetCheckSpec(name, asset=names.key(asset), description=f"Warns of {subject}.")
            for name, (asset, subject) in WARNING_CHECKS.items()
        }
        self.custom_checks = {str(query.file): self._custom_check(query) for query in custom}
        """By file: the team's check, or the one that says whether their model was built."""

    def _table_spec(self, table: Table, code: str) -> dg.AssetSpec:
        inputs, metadata = [LOGS], {"dagster/table_name": table.name}
        if isinstance(table, Model):
            inputs, code = [name for name in table.depends_on if name in self.tables], digest(table.sql)
            fence = "`" * (3 + table.sql.count("```") * 3)
            metadata |= {"sql": dg.MetadataValue.md(f"{fence}sql\n{table.sql}\n{fence}")}  # type: ignore[dict-item]
        return dg.AssetSpec(
            self.names.key(table.name),
            deps=map(self.names.key, inputs),
            group_name=self.names.of(_group(table)),
            description=table.description,
            kinds={"duckdb"},
            code_version=code,
            metadata={**report_link(table.name), **metadata},
            skippable=True,
        )

    def _custom_check(self, query: CustomQuery) -> dg.AssetCheckSpec:
        if not query.is_check:
            description = "Fails, with the file and the cause, if the model could not be built."
            return dg.AssetCheckSpec(IS_BUILT, asset=self.names.key(query.name), description=description)
        read = (name for name in query.depends_on if name in self.tables)
        return dg.AssetCheckSpec(
            f"custom_{query.name}" if query.name in (*self.checks, IS_BUILT) else query.name,
            asset=self.names.key(query.guards or next(read, LAST_REFRESH)),
            description=query.description or f"The query in {markdown_text(query.file)} finds no rows.",
        )


def _distinct(queries: Iterable[CustomQuery]) -> list[CustomQuery]:
    """Of two files with one name, the refresh takes the first and warns of the second."""
    first: dict[str, CustomQuery] = {}
    return [query for query in queries if first.setdefault(query.name, query) is query]


def _model(query: CustomQuery) -> Model:
    description = query.description or f"The query in {markdown_text(query.file)}."
    return Model(query.name, description, {}, tuple(query.depends_on), query.sql, (), "custom", "table")


def _logs_spec(names: Names, config: Config) -> dg.AssetSpec:
    roots = ", ".join(map(markdown_text, config.roots)) or "No root is set yet"
    return dg.AssetSpec(
        names.key(LOGS),
        group_name=names.of("logs"),
        description=f"{roots}. Training jobs write here, and Epochal only ever reads.",
    )


def _last_refresh_spec(names: Names, schedule_gap: timedelta) -> dg.AssetSpec:
    """Freshness counts materializations alone, and an idle run must give a table none."""
    return dg.AssetSpec(
        names.key(LAST_REFRESH),
        deps=[names.key(LOGS)],
        group_name=names.of("logs"),
        description="When the logs were last looked at. While this is fresh, so are the tables.",
        freshness_policy=dg.FreshnessPolicy.time_window(
            warn_window=2 * schedule_gap + timedelta(minutes=30),
            fail_window=4 * schedule_gap + timedelta(hours=1),
        ),
        skippable=True,
    )


def _group(table: Table) -> str:
    """The first three lie in one outer group, so that the whole graph fits a laptop's screen."""
    if not isinstance(table, Model):
        return "internal/ingested"
    if "severity" in table.columns:
        return "findings"
    if table.layer == "rankings" or (table.layer == "marts" and _RANKED & {table.name, *table.depends_on}):
        return "leaderboards"
    if table.layer == "marts":
        is_record = all(name.startswith(("ingested.", "staged.")) for name in table.depends_on)
        return "records" if is_record else "results"
    return f"internal/{table.layer}" if table.layer in ("staging", "intermediate") else table.layer
