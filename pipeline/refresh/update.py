"""Brings the ingested tables up to date: read, plan, load."""

from collections.abc import Callable, Collection
from functools import partial

import msgspec

from pipeline.parsing.file_versions import Changes
from pipeline.refresh.load import load_runs, set_runs_aside
from pipeline.refresh.plan import Plan, plan_runs
from pipeline.refresh.read import read_changed_files
from pipeline.refresh.workspace import Workspace
from pipeline.state.catalog import Catalog
from pipeline.state.spool import Spool
from pipeline.store.catalog_tables import write_catalog

# Up to this many files that turned out to be no logs are looked at again rather than recorded.
MOST_UNRECORDED_FILES = 100
# Likewise for the points of the runs that such a file had built again, to the same result.
MOST_UNRECORDED_POINTS = 100_000


class Update(msgspec.Struct):
    """It holds no connection, so it can be read with one workspace and loaded with another."""

    catalog: Catalog
    spool: Spool
    changes: Changes
    plan: Plan = msgspec.field(default_factory=lambda: Plan([], set()))
    is_loaded: bool = False
    n_runs_changed: int = 0
    """The runs that were added or removed, or that now differ."""

    @staticmethod
    def read(work: Workspace, full_refresh: bool = False) -> "Update":
        return Update(work.catalog, work.spool, read_changed_files(work, full_refresh))

    def load(self, work: Workspace) -> None:
        self.plan = plan = plan_runs(work, self.changes)
        load_runs(work, plan)
        resumed = {file_id: cursor.n_rejections for file_id, cursor in self.changes.resumed.items()}
        write_catalog(work.connection, self.catalog, resumed)
        tally = work.tally
        removed = self.run_ids - {item.run.run_id for item in plan.builds} - tally.moved_runs.keys()
        changed = (tally.new_runs, tally.changed_runs, tally.moved_runs, tally.missing_runs, removed)
        self.n_runs_changed, self.is_loaded = sum(map(len, changed)), True

    def setting_aside(self, work: Workspace) -> Callable[[Collection[str]], set[str]]:
        return partial(set_runs_aside, work, self.plan)

    @property
    def run_ids(self) -> set[str]:
        """The runs that were added, rewritten or removed."""
        return self.plan.outdated | {item.run.run_id for item in self.plan.builds}

    @property
    def n_rejected(self) -> int:
        """Records that the readers rejected."""
        return sum(map(len, self.catalog.rejections.values()))

    @property
    def is_visible(self) -> bool:
        """Whether any public table changed."""
        return self.changes.is_visible or self.n_runs_changed > 0

    @property
    def is_worth_keeping(self) -> bool:
        n_points = sum(entry.outline.n_points for item in self.plan.builds for entry in item.tracks)
        is_costly = len(self.catalog.edited) > MOST_UNRECORDED_FILES or n_points > MOST_UNRECORDED_POINTS
        return self.is_visible or is_costly or self.changes.has_new_code
