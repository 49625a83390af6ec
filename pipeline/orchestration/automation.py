"""Starts refreshes unasked: when something changes, after a failure, and by the clock."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from itertools import pairwise, takewhile

import dagster as dg
from croniter import CroniterError, croniter

from pipeline.config import Config
from pipeline.errors import EpochalError, UsageError
from pipeline.orchestration.history import KEPT_RUNS, delete_old_runs, fail_dead_runs, is_own_history
from pipeline.orchestration.names import JOB, Names
from pipeline.orchestration.refresher import Refresher
from pipeline.refresh import roots_digest
from pipeline.state.digests import digest
from pipeline.store.bookkeeping import root_digests
from pipeline.store.models.custom_record import custom_digest
from pipeline.store.publishing import hold_published

FIRST_WAIT_S = 60
MAX_DOUBLINGS = 6
_BUSY = "A refresh is already queued or running."
_NO_ROOTS = "No roots are set; add `roots` to the configuration, or start `epochal ui ROOT`."
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]


def build_sensor(interval_s: int, refresher: Refresher, names: Names) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("logs_changed"),
        job_name=names.of(JOB),
        minimum_interval_seconds=interval_s,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def logs_changed(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Refreshes when the logs, models or configuration have changed, and tries again after a failure."""
        config = _config_or_mistake(refresher)
        if isinstance(config, Config) and is_own_history(context.instance, config):
            delete_old_runs(context.instance, KEPT_RUNS)
        if obstacle := _obstacle(context.instance, names, config):
            return obstacle
        latest = context.instance.get_run_records(dg.RunsFilter(job_name=names.of(JOB)), limit=MAX_DOUBLINGS)
        (settings, roots), before = _digests(config), (context.cursor or "").partition(" ")[::2]
        context.update_cursor(f"{settings} {roots}")
        is_same = settings == before[0] and (roots == before[1] or _has_read(latest, config, roots))
        if is_same and not _is_retry_due(latest) and not _is_warehouse_lost(latest, config):
            return dg.SkipReason("Nothing has changed.")
        # No run key: Dagster never uses one twice, which would rule out the retry.
        return dg.RunRequest()

    return logs_changed


def build_schedule(cron: str, refresher: Refresher, names: Names) -> dg.ScheduleDefinition:
    def scheduled_refresh(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Refreshes even when nothing has changed, so that a stale `last_refresh` means trouble."""
        config = _config_or_mistake(refresher)
        return _obstacle(context.instance, names, config) or dg.RunRequest()

    try:
        return dg.schedule(
            cron,
            name=names.of("scheduled_refresh"),
            job_name=names.of(JOB),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )(scheduled_refresh)
    except dg.DagsterInvalidDefinitionError:
        raise _bad_cron(cron) from None


@cache
def longest_gap(cron: str) -> timedelta:
    """The longest wait between two scheduled runs, such as a night or a weekend that is left out."""
    try:
        clock = croniter(cron, start_time=0)
        ticks = [clock.get_next(float)]
        while ticks[-1] - ticks[0] < timedelta(weeks=1).total_seconds():
            ticks.append(clock.get_next(float))
    except CroniterError:
        raise _bad_cron(cron) from None
    return timedelta(seconds=max(later - earlier for earlier, later in pairwise(ticks)))


def _bad_cron(cron: str) -> UsageError:
    return UsageError(f"[schedule] cron = {cron!r} is not valid; give five fields, such as '*/15 * * * *'.")


def _config_or_mistake(refresher: Refresher) -> Config | str:
    """A mistake starts a run too, which fails with the sentence where people look."""
    try:
        return refresher.load_config()
    except UsageError as error:
        return str(error)


def _obstacle(instance: dg.DagsterInstance, names: Names, config: Config | str) -> dg.SkipReason | None:
    fail_dead_runs(instance)
    if instance.get_run_records(dg.RunsFilter(job_name=names.of(JOB), statuses=_UNFINISHED), limit=1):
        return dg.SkipReason(_BUSY)
    return dg.SkipReason(_NO_ROOTS) if isinstance(config, Config) and not config.roots else None


def _digests(config: Config | str) -> tuple[str, str]:
    """Of the configuration with the team's models, and of the roots."""
    if isinstance(config, str):
        return digest(config), ""
    try:
        roots = roots_digest(config)
    except EpochalError as error:
        # A root that has gone is a change too.
        roots = digest(str(error))
    return digest(config, custom_digest(config.models.paths)), roots


def _has_read(latest: Sequence[dg.RunRecord], config: Config | str, roots: str) -> bool:
    """Whether the last run left the warehouse up to date with the roots as they are now.

    A refresh changes their digest by itself, as it learns which further files its runs depend on.
    """
    if isinstance(config, str) or not (latest and latest[0].dagster_run.is_success):
        return False
    with suppress(EpochalError, OSError), hold_published(config.warehouse) as connection:
        # What a later refresh from cron published is still news to Dagster.
        if connection and os.path.getmtime(config.warehouse.path) <= (latest[0].end_time or 0):
            stored = root_digests(connection)
            return roots == digest({root: stored[root] for root in config.roots if root in stored})
    return False


def _is_warehouse_lost(latest: Sequence[dg.RunRecord], config: Config | str) -> bool:
    was_built = bool(latest) and latest[0].dagster_run.is_success
    return was_built and isinstance(config, Config) and not os.path.exists(config.warehouse.path)


def _is_retry_due(latest: Sequence[dg.RunRecord]) -> bool:
    """Whether to try a failed run again. The wait doubles each time, from a minute to about half an hour."""
    failures = list(takewhile(lambda record: record.dagster_run.is_failure, latest))
    if not failures:
        return False
    return bool(time.time() - failures[0].update_timestamp.timestamp() >= FIRST_WAIT_S << len(failures) - 1)
