"""The stages in order. The command line and Dagster both come here.

    walk the roots -> read -> group into runs -> validate -> load -> models -> checks -> publish

An idle refresh stops after the walk, so the modules for the rest are imported only when needed.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from pipeline.config import Config
from pipeline.discovery.dependencies import beyond_the_walk
from pipeline.discovery.listing import Listing
from pipeline.discovery.walk import walk
from pipeline.errors import EpochalError
from pipeline.refresh.unmatched_blocks import unmatched_blocks
from pipeline.state.digests import Digests, digest
from pipeline.state.tally import CheckResult, ChecksFailed, Progress, Refresh, no_progress
from pipeline.store import bookkeeping
from pipeline.store.connection import Connection
from pipeline.store.migrations import read_meta, write_meta
from pipeline.store.publishing import Draft, apply_mode, draft, hold_published, scratch_directory, take_turn

_MODELS_DIGEST = "models_digest"


def refresh(config: Config, *, full_refresh: bool = False, progress: Progress = no_progress) -> Refresh:
    """Brings the warehouse up to date with the roots. If it raises EpochalError, nothing has changed."""
    started_at = time.time()
    progress("discover", 0, 0)
    # Walking first keeps a wrong root from leaving an empty warehouse directory behind.
    listing = walk(config)
    with take_turn(config.warehouse):
        if _was_published_since(config, started_at):
            listing = walk(config)
        tally = Refresh(warnings=list(listing.warnings))
        with hold_published(config.warehouse) as connection:
            is_current = connection and not full_refresh and _is_current(connection, listing, config)
            if connection and is_current:
                _note_state(connection, listing, config, tally)
        if not is_current:
            tally = _update(config, listing, started_at, full_refresh, progress)
        if not tally.is_published:
            apply_mode(config.warehouse)
    tally.duration_s = time.time() - started_at
    return tally


def roots_digest(config: Config) -> str:
    """Changes when a refresh would find something to look at."""
    listing = walk(config)
    with hold_published(config.warehouse) as connection:
        return digest(_root_digests(connection, listing, config))


def rebuild_models(config: Config, names: Collection[str]) -> list[CheckResult]:
    """Builds just these models again from what is ingested."""
    with _editing(config) as copy:
        is_current = read_meta(copy.connection).get(_MODELS_DIGEST) == Digests.of(config).models
        return _build(copy, config, run_ids=None, only=names if is_current else None)


def forget(config: Config, run_ids: Collection[str]) -> None:
    from pipeline.store.loading import forget_runs

    with _editing(config) as copy:
        started_at = time.time()
        forget_runs(copy.connection, run_ids)
        bookkeeping.forget_root_digests(copy.connection)
        bookkeeping.add_ingestion(copy.connection, started_at, Refresh(), 0, len(run_ids))
        _build(copy, config, run_ids)


def _was_published_since(config: Config, moment: float) -> bool:
    """If so, another refresh saw the roots later than this one did."""
    try:
        return os.stat(config.warehouse.path).st_ctime > moment - 0.05
    except OSError:
        return False


def _root_digests(connection: Connection | None, listing: Listing, config: Config) -> dict[str, str]:
    rules = Digests.of(config).code, config.runs, config.exclude, listing.unreadable
    stored = bookkeeping.stored_dependencies(connection) if connection else []
    # The first refresh makes the warehouse's directory, which may lie under a root.
    more = [
        x for x in beyond_the_walk(listing, stored) if x[:2] != (os.path.dirname(config.warehouse.path), "")
    ]
    return {root: digest(rules, listing.contents(root, more)) for root in listing.roots}


def _is_current(connection: Connection, listing: Listing, config: Config) -> bool:
    if read_meta(connection).get(_MODELS_DIGEST) != Digests.of(config).models:
        return False
    wanted = _root_digests(connection, listing, config)
    return wanted.items() <= bookkeeping.root_digests(connection).items()


def _update(config: Config, listing: Listing, began: float, is_full: bool, progress: Progress) -> Refresh:
    from pipeline.refresh.update import update_ingested
    from pipeline.refresh.workspace import Workspace
    from pipeline.state.spool import spool_in
    from pipeline.store.loading import count_loaded

    tally = Refresh(warnings=list(listing.warnings))
    with draft(config.warehouse) as copy, scratch_directory(config.warehouse) as scratch:
        connection = copy.connection
        has_new_models = read_meta(connection).get(_MODELS_DIGEST) != Digests.of(config).models
        with spool_in(scratch) as spool:
            update = update_ingested(Workspace(connection, config, listing, spool, tally, progress), is_full)
            tally.duration_s = time.time() - began
            if is_wanted := update.is_worth_keeping or has_new_models:
                progress("model", 0, 0)
                run_ids = None if is_full else update.run_ids
                tally.checks = _build(copy, config, run_ids, set_aside=update.set_aside)
        _note_state(connection, listing, config, tally)
        if not is_wanted:
            return tally
        wanted = _root_digests(connection, listing, config)
        seen = wanted if update.is_complete else dict.fromkeys(wanted, "")
        bookkeeping.write_root_digests(connection, seen)
        if update.is_visible:
            tally.n_points_loaded, n_rejected = count_loaded(connection, update.run_ids)
            n_rejected += update.n_rejected
            bookkeeping.add_ingestion(connection, began, tally, n_rejected, len(update.run_ids))
        progress("publish", 0, 0)
        copy.publish()
        tally.is_published = True
    return tally


@contextmanager
def _editing(config: Config) -> Iterator[Draft]:
    with take_turn(config.warehouse):
        with hold_published(config.warehouse) as connection:
            if connection is None:
                raise EpochalError(
                    f"There is no warehouse at {config.warehouse.path}; run `epochal ingest ROOT`."
                )
        with draft(config.warehouse) as copy:
            yield copy
            copy.publish()


def _build(
    copy: Draft,
    config: Config,
    run_ids: Collection[str] | None,
    only: Collection[str] | None = None,
    set_aside: Callable[[Collection[str]], set[str]] | None = None,
) -> list[CheckResult]:
    """Builds the models and runs the checks. A run that fails one is set aside, to spare the rest."""
    from pipeline.store.models.building import build_models
    from pipeline.store.models.checks import run_checks

    connection, models_digest = copy.connection, Digests.of(config).models
    if read_meta(connection).get(_MODELS_DIGEST) != models_digest:
        bookkeeping.write_settings(connection, config)
        write_meta(connection, _MODELS_DIGEST, models_digest)
        run_ids = None
    copy.start_flush()
    build_models(connection, run_ids, only)
    results = run_checks(connection, run_ids)
    failed = {run_id for result in results for run_id in result.run_ids}
    if failed and set_aside and (unsound := set_aside(failed)):
        build_models(connection, unsound)
        results = run_checks(connection, run_ids)
    if any(result.n_bad_rows for result in results):
        raise ChecksFailed(results)
    return results


def _note_state(connection: Connection, listing: Listing, config: Config, tally: Refresh) -> None:
    tally.warnings += unmatched_blocks(connection, config)
    bookkeeping.note_problems(connection, listing.roots, tally)
    for root in listing.roots:
        n_runs, n_missing = bookkeeping.count_runs(connection, root)
        if n_runs == 0:
            tally.warnings.append(f"No training logs were found in {root}; `epochal inspect` says why.")
        elif n_runs == n_missing:
            tally.warnings.append(
                f"ALL LOGS ARE GONE from {root}; is it mounted? Its runs are kept, with is_missing."
            )
