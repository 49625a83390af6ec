"""What each step of a run does. `assets.py` makes ops of these."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from pydantic import Field

from pipeline.cli.progress import LABELS
from pipeline.config import Config
from pipeline.errors import EpochalError, PassingError, UsageError
from pipeline.markup import counted, printable
from pipeline.orchestration.events import Event, gate_results, published_events, report_path, selected
from pipeline.orchestration.graph import LAST_REFRESH, Graph
from pipeline.orchestration.history import is_own_history, record_process
from pipeline.orchestration.names import JOB, RESOURCE, Names
from pipeline.orchestration.refresher import Refresher
from pipeline.refresh import rebuild_models, refresh_step
from pipeline.refresh.steps import Step, Underway
from pipeline.report import write_report
from pipeline.state.tally import ChecksFailed, Progress, Stage

FIRST_RETRY_WAIT_S = 15
PROGRESS_EVERY_S = 5


class RefreshOptions(dg.Config):
    full_refresh: bool = Field(
        default=False, description="Read every log again. History that left the disk is kept."
    )
    strict: bool = Field(
        default=False,
        description="After publishing, fail if a record or log could not be used, or your own SQL failed.",
    )
    workers: int | None = Field(default=None, description="Processes that read logs. Default: as configured.")
    scheduler: str | None = Field(
        default=None, description="A Dask cluster's address. Default: as configured."
    )
    retries: int = Field(default=3, description="Further tries after a passing fault, such as a held lock.")


def prepare(context: dg.OpExecutionContext, options: RefreshOptions, graph: Graph, step: Step) -> None:
    """One of the steps before the publish. They change only a private copy, so they report no table."""
    with _explained(context, options.retries):
        config = _config(context, options, graph.names)
        if not _reads_logs(context, options, graph):
            context.log.info("No log is read, since no `ingested` table is selected.")
            return
        underway = _advance(context, options, config, step)
    if step == Step.DISCOVER:
        found = {"roots": printable(", ".join(config.roots)), "n_files": len(underway.listing.candidates)}
        context.log_event(dg.AssetObservation(graph.logs.key, metadata=found))  # type: ignore[arg-type]
    context.log.info(_summary(underway, step))


def publish(context: dg.OpExecutionContext, options: RefreshOptions, graph: Graph) -> Iterator[Event]:
    with _explained(context, options.retries):
        config, tally = _config(context, options, graph.names), None
        rebuilt = [name for name in graph.tables if graph.specs[name].key in context.selected_asset_keys]
        try:
            if _reads_logs(context, options, graph):
                underway = _advance(context, options, config, Step.PUBLISH)
                tally, rebuilt = underway.tally, list(graph.tables) if options.full_refresh else []
                _refresher(context, graph.names).note_refresh(tally)
                context.log.info(_summary(underway, Step.PUBLISH))
                for warning in tally.warnings:
                    context.log.warning(printable(warning))
            elif rebuilt:
                rebuild_models(config, rebuilt)
        except ChecksFailed as error:
            yield from selected(context, list(gate_results(graph, error.results)))
            raise
        yield from published_events(context, graph, config, tally, rebuilt)
        if options.strict and tally and (tally.n_rejected or tally.n_failed_files or tally.n_custom_problems):
            raise EpochalError(
                "`strict` allows no bad input; the checks say what it is. The rest is published."
            )


def report(context: dg.AssetExecutionContext, names: Names) -> dg.MaterializeResult[None]:
    with _explained(context.op_execution_context, retries=0):
        config = _config(context.op_execution_context, RefreshOptions(), names)
        output = report_path(config)
        write_report(config.warehouse.path, output)
    return dg.MaterializeResult(
        metadata={"path": dg.MetadataValue.path(output), "size_bytes": output.stat().st_size}
    )


@contextmanager
def _explained(context: dg.OpExecutionContext, retries: int) -> Iterator[None]:
    """Fails the step with the sentence that the command line would print, unless another try may help."""
    try:
        yield
    except (EpochalError, OSError) as error:
        if isinstance(error, PassingError) and context.retry_number < retries:
            context.log.warning(printable(str(error)))
            raise dg.RetryRequested(retries, FIRST_RETRY_WAIT_S << context.retry_number) from error
        raise dg.Failure(printable(str(error)), allow_retries=False) from error


def _refresher(context: dg.OpExecutionContext, names: Names) -> Refresher:
    """Its key depends on the prefix, so it cannot be asked for as a parameter."""
    refresher: Refresher = getattr(context.resources, names.of(RESOURCE))
    return refresher


def _config(context: dg.OpExecutionContext, options: RefreshOptions, names: Names) -> Config:
    for name, least in (("workers", 1), ("retries", 0)):
        if (value := getattr(options, name)) is not None and value < least:
            raise UsageError(f"`{name}: {value}` is too few; give {least} or more, or leave it out.")
    config = _refresher(context, names).load_config()
    # Under another executor a step's process ends long before its run does.
    if context.job_name == names.of(JOB) or is_own_history(context.instance, config):
        record_process(context.instance, context.run_id)
    return config.with_ingest(options.workers, options.scheduler)


def _reads_logs(context: dg.OpExecutionContext, options: RefreshOptions, graph: Graph) -> bool:
    sources = (spec.key for name, spec in graph.specs.items() if name.startswith(("ingested.", LAST_REFRESH)))
    return options.full_refresh or not context.selected_asset_keys.isdisjoint(sources)


def _advance(context: dg.OpExecutionContext, options: RefreshOptions, config: Config, step: Step) -> Underway:
    progress = _logged_progress(context.log)
    return refresh_step(config, step, context.run_id, full_refresh=options.full_refresh, progress=progress)


def _logged_progress(log: dg.DagsterLogManager) -> Progress:
    logged_at: dict[Stage, float] = {}

    def progress(stage: Stage, done: int, total: int) -> None:
        if stage not in logged_at or time.monotonic() - logged_at[stage] >= PROGRESS_EVERY_S:
            logged_at[stage] = time.monotonic()
            log.info(f"{LABELS[stage]}: {done / total:.0%}" if done and total else LABELS[stage])

    return progress


def _summary(underway: Underway, step: Step) -> str:
    tally = underway.tally
    if step == Step.DISCOVER:
        return f"Found {counted(len(underway.listing.candidates), 'file')} that may be logs."
    if underway.update is None or (step == Step.PUBLISH and not tally.is_published):
        return "Nothing changed."
    return {
        Step.PARSE: f"Read {counted(tally.n_files_parsed, 'file')}, {counted(tally.n_bytes_parsed, 'byte')}.",
        Step.LOAD: f"Validated {counted(len(underway.update.plan.builds), 'run')} into a private copy.",
        Step.PUBLISH: f"Published, with {counted(tally.n_points_loaded, 'point')} loaded.",
    }[step]
