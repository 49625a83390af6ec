"""Starts refreshes unasked: when something changes, after a failure, and by the clock."""

import hashlib
import time
from datetime import timedelta
from itertools import pairwise, takewhile

import dagster as dg
import msgspec
from croniter import CroniterError, croniter

from pipeline.config import Config
from pipeline.errors import EpochalError, UsageError
from pipeline.orchestration.history import KEPT_RUNS, delete_old_runs, fail_dead_runs, is_own_history
from pipeline.orchestration.refresher import JOB, Refresher
from pipeline.refresh import roots_digest

SENSOR_INTERVAL_S = 30
MAX_DOUBLINGS = 6
_BUSY = "A refresh is already queued or running."
_NO_ROOTS = "No roots are set; add `roots` to the configuration, or start `epochal ui ROOT`."
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]


@dg.sensor(
    job_name=JOB, minimum_interval_seconds=SENSOR_INTERVAL_S, default_status=dg.DefaultSensorStatus.RUNNING
)
def logs_changed(
    context: dg.SensorEvaluationContext, refresher: dg.ResourceParam[Refresher]
) -> dg.RunRequest | dg.SkipReason:
    """Refreshes when the logs or the configuration have changed, and tries again after a failure."""
    config = refresher.load_config()
    if is_own_history(context.instance, config):
        delete_old_runs(context.instance, KEPT_RUNS)
    if obstacle := _obstacle(context.instance, config):
        return obstacle
    digest = _digest(config)
    if digest == context.cursor and not _is_retry_due(context.instance):
        return dg.SkipReason("Nothing has changed.")
    context.update_cursor(digest)
    # No run key: Dagster never uses one twice, which would rule out the retry.
    return dg.RunRequest()


def build_schedule(cron: str) -> dg.ScheduleDefinition:
    def scheduled_refresh(
        context: dg.ScheduleEvaluationContext, refresher: dg.ResourceParam[Refresher]
    ) -> dg.RunRequest | dg.SkipReason:
        """Refreshes even when nothing has changed, so that stale assets mean trouble."""
        return _obstacle(context.instance, refresher.load_config()) or dg.RunRequest()

    try:
        schedule = dg.schedule(cron, job_name=JOB, default_status=dg.DefaultScheduleStatus.RUNNING)
        return schedule(scheduled_refresh)
    except dg.DagsterInvalidDefinitionError:
        raise _bad_cron(cron) from None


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


def _obstacle(instance: dg.DagsterInstance, config: Config) -> dg.SkipReason | None:
    fail_dead_runs(instance)
    if instance.get_runs(dg.RunsFilter(job_name=JOB, statuses=_UNFINISHED), limit=1):
        return dg.SkipReason(_BUSY)
    return None if config.roots else dg.SkipReason(_NO_ROOTS)


def _digest(config: Config) -> str:
    try:
        roots = roots_digest(config)
    except EpochalError as error:
        # A root that has gone is a change too. The run that follows fails, where people look.
        roots = str(error)
    return hashlib.sha256(msgspec.json.encode([roots, config])).hexdigest()


def _is_retry_due(instance: dg.DagsterInstance) -> bool:
    """Whether to try a failed run again. The wait doubles each time, from a minute to about half an hour."""
    latest = instance.get_run_records(dg.RunsFilter(job_name=JOB), limit=MAX_DOUBLINGS)
    failures = list(takewhile(lambda record: record.dagster_run.is_failure, latest))
    if not failures:
        return False
    return bool(time.time() - failures[0].update_timestamp.timestamp() >= SENSOR_INTERVAL_S << len(failures))
