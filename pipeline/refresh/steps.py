"""A refresh, in the four steps that it can pause between.

discover -> parse -> load (group, validate, load) -> publish (models, checks, publish)
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING

from pipeline.config import Config
from pipeline.discovery.listing import Listing
from pipeline.discovery.walk import walk
from pipeline.refresh.models import build_and_check
from pipeline.refresh.news import has_something_to_record, record_findings
from pipeline.refresh.standing import has_new_models, is_current, note_standing, root_digests
from pipeline.state.tally import Progress, Refresh
from pipeline.store import bookkeeping
from pipeline.store.connection import start_ahead
from pipeline.store.models.custom_record import has_new_custom
from pipeline.store.publishing import Draft, PutDown, apply_mode, draft, hold_published, scratch_directory

if TYPE_CHECKING:
    from pipeline.refresh.update import Update
    from pipeline.refresh.workspace import Workspace


class Step(IntEnum):
    DISCOVER = 1
    PARSE = 2
    LOAD = 3
    PUBLISH = 4


@dataclass
class Underway:
    """All that a step leaves for the next. It can be pickled."""

    config: Config
    is_full: bool
    started_at: float
    listing: Listing
    tally: Refresh = field(default_factory=Refresh)
    done: Step | None = None
    is_idle: bool = False
    copy: PutDown | None = None
    update: "Update | None" = None


def begin(config: Config, is_full: bool, progress: Progress) -> Underway:
    started_at = time.time()
    progress("discover", 0, 0)
    start_ahead()
    return Underway(config, is_full, started_at, walk(config))


def advance(underway: Underway, last: Step, progress: Progress) -> None:
    """Does the steps that are left, as far as `last`. The caller holds the warehouse's turn."""
    if underway.done is None:
        _discover(underway)
    if last > Step.DISCOVER and not underway.is_idle:
        _work_on_a_copy(underway, last, progress)
    underway.done = last
    if last == Step.PUBLISH:
        _conclude(underway.config, underway.tally)
        underway.tally.duration_s = time.time() - underway.started_at


def _conclude(config: Config, tally: Refresh) -> None:
    """What follows the publish of every refresh, idle ones too, from the command line and Dagster alike."""
    if not tally.is_published:
        apply_mode(config.warehouse)
    if config.alerts:
        from pipeline.alerts import send_alerts

        tally.warnings += send_alerts(config)


def _discover(underway: Underway) -> None:
    config = underway.config
    if _was_published_since(config, underway.started_at):
        underway.listing = walk(config)
    underway.tally.warnings += underway.listing.warnings
    if config.alerts:
        from pipeline.alerts import enrol_destinations

        underway.tally.warnings += enrol_destinations(config)
    with hold_published(config.warehouse) as connection:
        if (
            connection
            and not underway.is_full
            and is_current(connection, underway.listing, config)
            and not has_something_to_record(connection, config, underway.listing.roots, underway.started_at)
        ):
            underway.is_idle = True
            note_standing(connection, underway.listing, config, underway.tally)


def _was_published_since(config: Config, moment: float) -> bool:
    """If so, another refresh saw the roots later than this one did."""
    try:
        return os.stat(config.warehouse.path).st_ctime > moment - 0.05
    except OSError:
        return False


def _work_on_a_copy(underway: Underway, last: Step, progress: Progress) -> None:
    config, update = underway.config, underway.update
    with ExitStack() as stack:
        # Copying, opening and migrating leave the interpreter free for the slow imports.
        with ThreadPoolExecutor(1) as thread:
            opening = thread.submit(stack.enter_context, draft(config.warehouse, underway.copy))
            from pipeline.formats.registry import known_formats
            from pipeline.refresh.update import Update
            from pipeline.refresh.workspace import Workspace
            from pipeline.state.spool import Spool

            known_formats(config.formats)
        copy = opening.result()
        scratch = stack.enter_context(scratch_directory(config.warehouse))
        spool = update.spool if update else Spool(scratch)
        stack.callback(spool.close)
        work = Workspace(copy.connection, config, underway.listing, spool, underway.tally, progress)
        if update:
            work.catalog = update.catalog
        else:
            update = underway.update = Update.read(work, underway.is_full)
        if last >= Step.LOAD and not update.is_loaded:
            update.load(work)
            underway.tally.duration_s = time.time() - underway.started_at
        if last == Step.PUBLISH:
            _publish(underway, update, work, copy)
        else:
            underway.copy = copy.put_down()


def _publish(underway: Underway, update: "Update", work: "Workspace", copy: Draft) -> None:
    from pipeline.store.loading import count_loaded
    from pipeline.store.models.custom import build_custom

    connection, config, listing, tally = copy.connection, work.config, work.listing, work.tally
    has_new_sql = has_new_models(connection, config) or has_new_custom(connection, config.models.paths)
    look = (connection, config, listing.roots, underway.started_at)
    if is_wanted := update.is_worth_keeping or has_new_sql or has_something_to_record(*look):
        work.progress("model", 0, 0)
        run_ids = None if underway.is_full else update.run_ids
        tally.checks = build_and_check(copy, config, run_ids, set_aside=update.setting_aside(work))
        tally.new_findings = record_findings(*look, update.plan.builds)
        wanted = root_digests(connection, listing, config)
        seen = dict.fromkeys(wanted, "") if update.changes.should_retry else wanted
        bookkeeping.write_root_digests(connection, seen)
        if update.is_visible:
            tally.n_points_loaded, n_rejected = count_loaded(connection, update.run_ids)
            n_rejected += update.n_rejected
            bookkeeping.add_ingestion(
                connection, underway.started_at, tally, n_rejected, update.n_runs_changed
            )
        build_custom(connection, config.models.paths)
    note_standing(connection, listing, config, tally)
    if is_wanted:
        work.progress("publish", 0, 0)
        copy.publish()
        tally.is_published = True
