"""Brings the ingested tables up to date: read, plan, load."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pipeline.config import Config
from pipeline.discovery.listing import Listing
from pipeline.formats.registry import known_formats
from pipeline.refresh.load import load_runs
from pipeline.refresh.plan import plan_runs
from pipeline.refresh.read import read_changed_files
from pipeline.refresh.workspace import Workspace
from pipeline.state.digests import Digests
from pipeline.state.spool import spool_in
from pipeline.state.tally import Progress, Refresh
from pipeline.store.catalog_tables import read_catalog, write_catalog
from pipeline.store.connection import Connection
from pipeline.validation.knowledge import Knowledge

# Up to this many files that turned out to be no logs are looked at again rather than recorded.
MOST_UNRECORDED_FILES = 100


@dataclass(frozen=True)
class Update:
    run_ids: set[str]
    """The runs that were added, rewritten or removed."""
    n_rejected: int
    is_visible: bool
    """Whether any public table changed."""
    is_worth_keeping: bool
    is_complete: bool
    """False if a file could not be read for a reason that may pass."""


def update_ingested(
    connection: Connection,
    config: Config,
    digests: Digests,
    listing: Listing,
    scratch: Path,
    *,
    full_refresh: bool,
    progress: Progress,
    tally: Refresh,
    unsound: Collection[str] = (),
) -> Update:
    catalog, knowledge = read_catalog(connection), Knowledge(config, known_formats(config.formats))
    with spool_in(scratch) as spool:
        work = Workspace(
            connection, config, digests, listing, catalog, knowledge, spool, progress, tally, unsound
        )
        changes = read_changed_files(work, full_refresh)
        plan = plan_runs(work, changes)
        n_rejected = load_runs(work, plan) + sum(map(len, catalog.rejections.values()))
    write_catalog(
        connection, catalog, {file: cursor.n_rejections for file, cursor in changes.resumed.items()}
    )
    run_ids = plan.outdated | {item.run.run_id for item in plan.builds}
    is_visible = changes.is_visible or bool(run_ids)
    is_worth_keeping = is_visible or len(catalog.edited) > MOST_UNRECORDED_FILES
    return Update(run_ids, n_rejected, is_visible, is_worth_keeping, not changes.should_retry)
