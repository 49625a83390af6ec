"""All that the command line and Dagster call to change a warehouse. `steps.py` has a refresh's stages.

An idle refresh stops after the walk, so the modules for the rest are imported only when needed.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from pipeline.config import Config
from pipeline.discovery.walk import walk
from pipeline.errors import EpochalError
from pipeline.parsing.process_tuning import collecting_garbage_rarely
from pipeline.refresh.models import build_and_check
from pipeline.refresh.standing import has_new_models, root_digests
from pipeline.refresh.steps import Step, Underway, advance, begin
from pipeline.state.digests import Digests, digest
from pipeline.state.tally import CheckResult, Progress, Refresh, no_progress
from pipeline.store import bookkeeping
from pipeline.store.publishing import Draft, draft, hold_published, scratch_path, take_turn


@collecting_garbage_rarely()
def refresh(config: Config, *, full_refresh: bool = False, progress: Progress = no_progress) -> Refresh:
    """Brings the warehouse up to date with the roots. If it raises EpochalError, nothing has changed."""
    # Walking first keeps a wrong root from leaving an empty warehouse directory behind.
    underway = begin(config, full_refresh, progress)
    with take_turn(config.warehouse):
        advance(underway, Step.PUBLISH, progress)
    return underway.tally


@collecting_garbage_rarely()
def refresh_step(
    config: Config, step: Step, name: str, *, full_refresh: bool = False, progress: Progress = no_progress
) -> Underway:
    """Takes the refresh of this name to the end of one step. Any process can go on with the next.

    If the earlier steps' work is gone, as after a failure or another refresh's turn, they are done again.
    """
    from pipeline.refresh.handover import hand_over, take_over

    handover = scratch_path(config.warehouse) / digest(name, config, full_refresh, Digests.of(config))
    underway = None if handover.exists() else begin(config, full_refresh, progress)
    with take_turn(config.warehouse, handover):
        underway = underway or take_over(handover) or begin(config, full_refresh, progress)
        advance(underway, step, progress)
        if step != Step.PUBLISH:
            hand_over(underway, handover)
    return underway


@collecting_garbage_rarely()
def roots_digest(config: Config) -> str:
    """Changes when a refresh would find something to look at."""
    listing = walk(config)
    with hold_published(config.warehouse) as connection:
        return digest(root_digests(connection, listing, config))


def rebuild_models(config: Config, names: Collection[str]) -> list[CheckResult]:
    """Builds these models again from what is ingested, and then the team's own."""
    with _editing(config) as copy:
        only = None if has_new_models(copy.connection, config) else names
        return build_and_check(copy, config, run_ids=None, only=only)


def forget(config: Config, run_ids: Collection[str]) -> None:
    from pipeline.store.loading import forget_runs

    with _editing(config) as copy:
        started_at = time.time()
        forget_runs(copy.connection, run_ids)
        bookkeeping.forget_root_digests(copy.connection)
        bookkeeping.add_ingestion(copy.connection, started_at, Refresh(), 0, len(run_ids))
        build_and_check(copy, config, run_ids)


@contextmanager
def _editing(config: Config) -> Iterator[Draft]:
    from pipeline.store.models.custom import build_custom

    with take_turn(config.warehouse):
        with hold_published(config.warehouse) as connection:
            if connection is None:
                raise EpochalError(
                    f"There is no warehouse at {config.warehouse.path}; run `epochal ingest ROOT`."
                )
        with draft(config.warehouse) as copy:
            yield copy
            build_custom(copy.connection, config.models.paths)
            copy.publish()
