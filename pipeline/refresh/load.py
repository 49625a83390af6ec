"""Validates the planned runs, and replaces their rows in the ingested tables."""

from contextlib import closing

from pipeline.grouping.evidence import Group
from pipeline.grouping.moved_runs import SAME_TIME_S
from pipeline.grouping.resumes import version_directories
from pipeline.reading.layout import Folder
from pipeline.refresh.plan import Plan, PlannedRun
from pipeline.refresh.workspace import Workspace
from pipeline.state.containment import contained
from pipeline.state.rows import RunRows
from pipeline.state.tally import Refresh
from pipeline.store.catalog_tables import settings_read
from pipeline.store.loading import Loader, delete_runs
from pipeline.store.read_points import stored_chunks
from pipeline.validation.quarantine import SET_ASIDE, set_aside
from pipeline.validation.run import RunValidation


def load_runs(work: Workspace, plan: Plan) -> int:
    """Returns how many values the runs' rules rejected."""
    lacking = [entry for item in plan.builds for entry in item.group if entry.chunks is None]
    for entry, chunks in stored_chunks(work.connection, lacking, work.spool).items():
        entry.chunks = chunks
    remembered = settings_read(work.connection, plan.outdated)
    n_rejected = 0
    with closing(Loader(work.connection)) as loader:
        delete_runs(work.connection, plan.outdated)
        for n_done, item in enumerate(plan.builds):
            work.progress("validate", n_done, len(plan.builds))
            item.run.settings_read = remembered[item.old.run_id] if item.old else None
            rows = _validated(work, item)
            loader.add(rows)
            n_rejected += len(rows.rejections)
            _report(item, work.tally)
            for entry in item.group:
                entry.chunks = {}
        loader.finish()
    work.tally.n_points_loaded = loader.n_points
    return n_rejected


def _validated(work: Workspace, item: PlannedRun) -> RunRows:
    run, warnings = item.run, work.tally.warnings
    if run.run_id in work.unsound:
        warnings.append(f"{run.run_id}: {SET_ASIDE} (it failed a check). Please report this.")
    else:
        with contained(warnings, run.run_id, SET_ASIDE):
            validation = RunValidation(run, item.group, work.knowledge, warnings)
            _stamp(item, validation.tracks)
            directories = dict.fromkeys((run.run_dir, *version_directories(item.group)))
            folders = [Folder(path, work.listing.files, work.listing.subfolders) for path in directories]
            rows = validation.rows(folders, [group for group in item.neighbours if group is not item.group])
            for spent in set(item.group).difference(validation.tracks):
                work.catalog.remove_track(spent)
            return rows
    _stamp(item, item.group)
    return set_aside(run, item.group, work.knowledge)


def _stamp(item: PlannedRun, kept: Group) -> None:
    run, old = item.run, item.old
    run.signature = item.signature(kept)
    run.modified_at = max(entry.file.modified_at for entry in kept)
    if old:
        has_grown = run.run_dir == old.run_dir and run.modified_at > old.modified_at + SAME_TIME_S
        run.last_grown_at = run.modified_at if has_grown else old.last_grown_at


def _report(item: PlannedRun, tally: Refresh) -> None:
    run, old = item.run, item.old
    if old is None:
        tally.new_runs.append(run.run_id)
    elif old.run_id != run.run_id:
        tally.moved_runs[old.run_id] = run.run_id
    elif run.is_missing and not old.is_missing:
        tally.missing_runs.append(run.run_id)
    else:
        tally.changed_runs.append(run.run_id)
