"""Tells Dagster what the published warehouse holds: the tables that it has not yet seen, and the checks."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import dagster as dg

from pipeline.config import Config
from pipeline.filesystem import fingerprint_at
from pipeline.orchestration.graph import LAST_REFRESH, REPORT, Graph
from pipeline.orchestration.names import JOB
from pipeline.orchestration.pages import Metadata, refresh_page, shown, table_pages
from pipeline.queries.gates import recent_errors
from pipeline.queries.previews import bad_input, empty_roots
from pipeline.queries.published import Result, published
from pipeline.queries.versions import data_versions
from pipeline.state.digests import digest
from pipeline.state.tally import CheckResult, Refresh
from pipeline.store.connection import Connection
from pipeline.store.models.checks import run_checks
from pipeline.store.models.custom_record import custom_outcomes

Event = dg.MaterializeResult[None] | dg.AssetMaterialization | dg.AssetCheckResult
Latest = dict[str, dg.EventLogEntry]
"""By name: each asset's last materialization."""
_DATA_VERSION, _CODE_VERSION = "dagster/data_version", "dagster/code_version"
_STATE = "epochal/state"
"""A tag of `last_refresh`: a digest of the file that was seen, and of its tables' versions."""


def report_path(config: Config) -> Path:
    warehouse = Path(config.warehouse.path)
    return warehouse.with_name(f"{warehouse.stem}-report.html")


def published_events(
    context: dg.OpExecutionContext,
    graph: Graph,
    config: Config,
    tally: Refresh | None,
    rebuilt: Collection[str],
) -> list[Event]:
    """A list, so that the file is not held while Dagster stores them. No `tally` means no refresh."""
    latest, file = _latest_events(context, graph), fingerprint_at(config.warehouse.path)
    with published(config.warehouse.path) as connection:
        versions = _recorded_versions(latest, graph, file) or data_versions(connection, graph.tables.values())
        due = _due(context, graph, config, versions, latest) | versions.keys() & rebuilt
        pages = table_pages(connection, [t for name, t in graph.tables.items() if name in due], tally)
        checks = [
            *gate_results(graph, (tally and tally.checks) or run_checks(connection, None)),
            *_warnings(connection, graph, config, tally),
            *_custom_results(connection, graph),
        ]
    events = [
        _materialization(context, graph.specs[name], page, versions[name], {}) for name, page in pages.items()
    ]
    if tally:
        page, version = refresh_page(tally), versions["ingested.ingestions"]
        tags = {_STATE: digest(file, versions)}
        events.append(_materialization(context, graph.specs[LAST_REFRESH], page, version, tags))
    return [*events, *selected(context, checks)]


def gate_results(graph: Graph, checks: list[CheckResult]) -> Iterator[dg.AssetCheckResult]:
    # A warehouse that another release built may have other checks.
    for check in (check for check in checks if check.name in graph.checks):
        sample = Result(list(check.sample[0]) if check.sample else [], check.sample)
        yield _result(graph.checks[check.name], check.n_bad_rows, sample, dg.AssetCheckSeverity.ERROR)


def selected(context: dg.OpExecutionContext, results: Collection[dg.AssetCheckResult]) -> list[Event]:
    keys = {(key.asset_key, key.name) for key in context.selected_asset_check_keys}
    return [result for result in results if (result.asset_key, result.check_name) in keys]


def _latest_events(context: dg.OpExecutionContext, graph: Graph) -> Latest:
    names = {graph.names.key(name): name for name in (*graph.specs, REPORT)}
    entries = (record.asset_entry for record in context.instance.get_asset_records(list(names)))
    return {names[e.asset_key]: e.last_materialization for e in entries if e.last_materialization}


def _tags(event: dg.EventLogEntry | None) -> Mapping[str, str]:
    return (event and event.asset_materialization and event.asset_materialization.tags) or {}


def _recorded_versions(latest: Latest, graph: Graph, file: object) -> dict[str, str] | None:
    """The versions that Dagster has, if they are this very file's. Working them out reads every row."""
    versions = {name: _tags(latest[name]).get(_DATA_VERSION, "") for name in graph.tables if name in latest}
    return versions if _tags(latest.get(LAST_REFRESH)).get(_STATE) == digest(file, versions) else None


def _due(
    context: dg.OpExecutionContext, graph: Graph, config: Config, versions: dict[str, str], latest: Latest
) -> set[str]:
    """The tables that differ from what Dagster last recorded, whoever refreshed them, and what reads them."""
    due: set[str] = set()
    for name, version in versions.items():
        tags, spec = _tags(latest.get(name)), graph.specs[name]
        is_known = (tags.get(_DATA_VERSION), tags.get(_CODE_VERSION)) == (version, spec.code_version)
        if not is_known or {dep.asset_key for dep in spec.deps} & set(map(graph.names.key, due)):
            due.add(name)
    # Dagster skips a step if any one of its inputs is left out, so ours are reported together. That is also
    # the only way to have the job write a report that is lost, or whose last writing failed.
    report, runs = latest.get(REPORT), latest.get("main.runs")
    has_report = report and runs and report.timestamp >= runs.timestamp and report_path(config).exists()
    owes_report = (
        context.job_name == graph.names.of(JOB) and not context.run.asset_selection and not has_report
    )
    if owes_report or any(not name.startswith("custom.") for name in due):
        return set(versions)
    return due


def _materialization(
    context: dg.OpExecutionContext, spec: dg.AssetSpec, page: Metadata, version: str, tags: dict[str, str]
) -> Event:
    if spec.key in context.selected_asset_keys:
        return dg.MaterializeResult(
            asset_key=spec.key, metadata=page, data_version=dg.DataVersion(version), tags=tags
        )
    # The tables are published together, so those that were not asked for have changed all the same.
    tags = tags | {_DATA_VERSION: version} | ({_CODE_VERSION: spec.code_version} if spec.code_version else {})
    return dg.AssetMaterialization(spec.key, metadata=page, tags=tags)


def _warnings(
    connection: Connection, graph: Graph, config: Config, tally: Refresh | None
) -> Iterator[dg.AssetCheckResult]:
    roots = empty_roots(connection, config.roots)
    errors = recent_errors(connection)
    found = {
        "no_rejected_records": bad_input(connection, "rejected_records"),
        "no_failed_files": bad_input(connection, "source_files"),
        "no_new_errors": (len(errors.records), errors),
        "roots_have_logs": (len(roots.records), roots),
    }
    if tally:
        found["no_warnings"] = (
            len(tally.warnings),
            Result(["warning"], [{"warning": w} for w in tally.warnings]),
        )
    for name, (n_rows, sample) in found.items():
        yield _result(graph.checks[name], n_rows, sample, dg.AssetCheckSeverity.WARN)


def _custom_results(connection: Connection, graph: Graph) -> Iterator[dg.AssetCheckResult]:
    for outcome in custom_outcomes(connection):
        if spec := graph.custom_checks.get(outcome.file):
            metadata: Metadata = {"file": dg.MetadataValue.path(outcome.file)}
            if outcome.problem:
                metadata["problem"] = outcome.problem
            if outcome.sample:
                sample = Result(list(outcome.sample[0]), outcome.sample)
                metadata |= {"n_rows": outcome.n_bad_rows, "first_rows": shown(sample)}
            yield dg.AssetCheckResult(
                asset_key=spec.asset_key, check_name=spec.name, passed=not outcome.problem, metadata=metadata
            )


def _result(
    spec: dg.AssetCheckSpec, n_rows: int, sample: Result, severity: dg.AssetCheckSeverity
) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=spec.asset_key,
        check_name=spec.name,
        passed=not n_rows,
        severity=severity,
        metadata={"n_rows": n_rows, "first_rows": shown(sample)},
    )
