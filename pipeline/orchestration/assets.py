"""One step refreshes every table, since they are published together; a second writes the report."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import dagster as dg
from pydantic import Field

from pipeline.errors import EpochalError, PassingError
from pipeline.markup import counted, printable
from pipeline.orchestration.graph import INPUT_CHECKS, asset_key, gate_specs, shown_tables, table_specs
from pipeline.orchestration.history import record_process
from pipeline.orchestration.pages import refresh_page, shown, table_pages
from pipeline.orchestration.refresher import Refresher
from pipeline.queries.previews import bad_input
from pipeline.queries.published import Result, published
from pipeline.refresh import rebuild_models, refresh
from pipeline.report import write_report
from pipeline.state.tally import CheckResult, ChecksFailed, Refresh
from pipeline.store.models.checks import run_checks
from pipeline.store.models.files import Model

STEP = "refresh"
FIRST_RETRY_WAIT_S = 15
_REPORTED = (
    "runs",
    "metrics",
    "epochs",
    "leaderboard",
    "group_leaderboard",
    "best_checkpoints",
    "findings",
    "params",
    "rejected_records",
    "source_files",
)

Events = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]


class RefreshOptions(dg.Config):
    full_refresh: bool = Field(
        default=False, description="Read every log again. History that left the disk is kept."
    )
    strict: bool = Field(
        default=False, description="After publishing, fail if any record or log could not be used."
    )
    workers: int | None = Field(
        default=None, ge=1, description="Processes that read logs. Default: as configured."
    )
    scheduler: str | None = Field(
        default=None, description="A Dask cluster's address. Default: as configured."
    )
    retries: int = Field(
        default=3, ge=0, description="Further tries after a passing fault, such as a held lock."
    )


def build_table_assets(schedule_gap: timedelta) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=STEP,
        specs=table_specs(schedule_gap),
        check_specs=[*gate_specs().values(), *INPUT_CHECKS],
        can_subset=True,
    )
    def tables(
        context: dg.AssetExecutionContext, config: RefreshOptions, refresher: dg.ResourceParam[Refresher]
    ) -> Events:
        """Reads the logs if an `ingested` table is selected, and otherwise rebuilds the selected models."""
        record_process(context.instance, context.run.run_id)
        try:
            yield from _materialize(context, config, refresher)
        except EpochalError as error:
            if isinstance(error, ChecksFailed):
                yield from _gate_results(context, error.results)
            if isinstance(error, PassingError) and context.retry_number < config.retries:
                context.log.warning(printable(str(error)))
                raise dg.RetryRequested(config.retries, FIRST_RETRY_WAIT_S << context.retry_number) from error
            raise dg.Failure(printable(str(error)), allow_retries=False) from error

    return tables


@dg.asset(deps=_REPORTED, group_name="report", kinds={"html"})
def report(
    context: dg.AssetExecutionContext, refresher: dg.ResourceParam[Refresher]
) -> dg.MaterializeResult[None]:
    """Leaderboards, curves and findings in one HTML file beside the warehouse. It works offline."""
    record_process(context.instance, context.run.run_id)
    warehouse = Path(refresher.load_config().warehouse.path)
    output = warehouse.with_name(f"{warehouse.stem}-report.html")
    try:
        write_report(str(warehouse), output)
    except (EpochalError, OSError) as error:
        raise dg.Failure(printable(str(error))) from error
    return dg.MaterializeResult(
        metadata={"path": dg.MetadataValue.path(output), "size_bytes": output.stat().st_size}
    )


def _materialize(context: dg.AssetExecutionContext, options: RefreshOptions, refresher: Refresher) -> Events:
    config = refresher.load_config().with_ingest(options.workers, options.scheduler)
    selected = [table for table in shown_tables() if asset_key(table.name) in context.selected_asset_keys]
    tally, checks = None, []
    if options.full_refresh or not all(isinstance(table, Model) for table in selected):
        refresher.tally = tally = refresh(config, full_refresh=options.full_refresh)
        checks = tally.checks
        _log_outcome(context.log, tally)
    elif selected:
        checks = rebuild_models(config, [table.name for table in selected])
    # Events are gathered first, so that the file is not held while Dagster stores them.
    with published(config.warehouse.path) as connection:
        pages = table_pages(connection, selected)
        checks = checks or run_checks(connection, None)
        warnings = {
            spec.key: _check_result(
                spec, *bad_input(connection, spec.asset_key.path[-1]), dg.AssetCheckSeverity.WARN
            )
            for spec in INPUT_CHECKS
        }
    if tally and "main.ingestions" in pages:
        pages["main.ingestions"] = refresh_page(tally) | pages["main.ingestions"]
    for name, page in pages.items():
        yield dg.MaterializeResult(asset_key=asset_key(name), metadata=page)
    yield from _gate_results(context, checks)
    yield from (result for key, result in warnings.items() if key in context.selected_asset_check_keys)
    if options.strict and not all(result.passed for result in warnings.values()):
        raise EpochalError("`strict` allows no bad input; the checks say what it is. The rest is published.")


def _log_outcome(log: dg.DagsterLogManager, tally: Refresh) -> None:
    files, points = counted(tally.n_files_parsed, "file"), counted(tally.n_points_loaded, "point")
    log.info(f"Read {files} and loaded {points}." if tally.is_published else "Nothing changed.")
    for warning in tally.warnings:
        log.warning(printable(warning))


def _gate_results(context: dg.AssetExecutionContext, checks: list[CheckResult]) -> Events:
    specs = gate_specs()
    for check in checks:
        if specs[check.name].key in context.selected_asset_check_keys:
            sample = Result(list(check.sample[0]) if check.sample else [], check.sample)
            yield _check_result(specs[check.name], check.n_bad_rows, sample, dg.AssetCheckSeverity.ERROR)


def _check_result(
    spec: dg.AssetCheckSpec, n_rows: int, sample: Result, severity: dg.AssetCheckSeverity
) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=spec.asset_key,
        check_name=spec.name,
        passed=not n_rows,
        severity=severity,
        metadata={"n_rows": n_rows, "first_rows": shown(sample)},
    )
