"""Brings the ingested tables up to date: read, plan, load."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from pipeline.refresh.load import load_runs, set_runs_aside
from pipeline.refresh.plan import plan_runs
from pipeline.refresh.read import read_changed_files
from pipeline.refresh.workspace import Workspace
from pipeline.store.catalog_tables import write_catalog

# Up to this many files that turned out to be no logs are looked at again rather than recorded.
MOST_UNRECORDED_FILES = 100
# Likewise for the points of the runs that such a file had built again, to the same result.
MOST_UNRECORDED_POINTS = 100_000


@dataclass(frozen=True)
class Update:
    run_ids: set[str]
    """The runs that were added, rewritten or removed."""
    n_rejected: int
    """Records that the readers rejected."""
    is_visible: bool
    """Whether any public table changed."""
    is_worth_keeping: bool
    is_complete: bool
    """False if a file could not be read for a reason that may pass."""
    set_aside: Callable[[Collection[str]], set[str]]
    """Works for as long as the spool is open."""


def update_ingested(work: Workspace, full_refresh: bool = False) -> Update:
    catalog, tally = work.catalog, work.tally
    changes = read_changed_files(work, full_refresh)
    plan = plan_runs(work, changes)
    load_runs(work, plan)
    write_catalog(work.connection, catalog, {i: cursor.n_rejections for i, cursor in changes.resumed.items()})
    run_ids = plan.outdated | {item.run.run_id for item in plan.builds}
    reported = tally.new_runs or tally.changed_runs or tally.moved_runs or tally.missing_runs
    is_visible = changes.is_visible or bool(reported) or len(run_ids) > len(plan.builds)
    n_points = sum(entry.outline.n_points for item in plan.builds for entry in item.tracks)
    is_costly = len(catalog.edited) > MOST_UNRECORDED_FILES or n_points > MOST_UNRECORDED_POINTS
    is_worth_keeping = is_visible or is_costly or changes.has_new_code
    n_rejected, set_aside = sum(map(len, catalog.rejections.values())), partial(set_runs_aside, work, plan)
    return Update(run_ids, n_rejected, is_visible, is_worth_keeping, not changes.should_retry, set_aside)
