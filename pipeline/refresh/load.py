"""Validates the planned runs, and replaces their rows in the ingested tables."""

from collections.abc import Collection
from contextlib import closing
from operator import itemgetter

from pipeline.discovery.dependencies import Dependencies
from pipeline.grouping.evidence import Tracks
from pipeline.grouping.moved_runs import SAME_TIME_S
from pipeline.grouping.resumes import launch_directories
from pipeline.refresh.invalidation import has_same_result
from pipeline.refresh.plan import Plan, PlannedRun
from pipeline.refresh.workspace import Workspace
from pipeline.state.containment import contained
from pipeline.state.tally import Refresh
from pipeline.store.catalog_tables import settings_read
from pipeline.store.loading import Loader, delete_runs
from pipeline.validation.quarantine import SET_ASIDE, set_aside
from pipeline.validation.run import RunValidation

LARGE_RUN_POINTS = 10_000


def load_runs(work: Workspace, plan: Plan) -> None:
    """The tracks keep their chunks, so that `set_runs_aside` can start again from what was read."""
    reread = {item.run.run_id for item in plan.builds if any(e.chunks is not None for e in item.tracks)}
    entries = [entry for item in plan.builds for entry in item.tracks]
    work.fetch_points(entries)
    for entry in entries:
        entry.chunks = work.points_of(entry)
    remembered = settings_read(work.connection, plan.outdated)
    with closing(Loader(work.connection)) as loader:
        delete_runs(work.connection, plan.outdated)
        for n_done, item in enumerate(_large_among_small(plan.builds)):
            work.progress("validate", n_done, len(plan.builds))
            item.run.settings_read = remembered[item.old.run_id] if item.old else None
            if kept := _add_validated(work, item, loader, asked := Dependencies()):
                for spent in set(item.tracks).difference(kept):
                    work.catalog.remove_track(spent)
            else:
                loader.take_back()
                _stamp(item, item.tracks)
                rows = set_aside(item.run, item.tracks, work.knowledge)
                work.contexts.record(asked, item.run, item.tracks, rows)
                loader.add(rows)
        loader.finish()
    for item in plan.builds:
        # A full refresh reads every file again, but the signature tells whether it held the same bytes.
        is_same = item.run.run_id not in reread or (item.old and item.old.signature == item.run.signature)
        if not (is_same and has_same_result(item.old, item.run)):
            _report(item, work.tally)


def _large_among_small(builds: list[PlannedRun]) -> list[PlannedRun]:
    """Spreads each kind evenly. A small run keeps Python busy and a large one DuckDB, so both cores work."""
    kinds: tuple[list[PlannedRun], ...] = [], []
    for item in builds:
        kinds[sum(entry.outline.n_points for entry in item.tracks) >= LARGE_RUN_POINTS].append(item)
    placed = [(nth / len(kind), item) for kind in kinds for nth, item in enumerate(kind)]
    return [item for _, item in sorted(placed, key=itemgetter(0))]


def set_runs_aside(work: Workspace, plan: Plan, run_ids: Collection[str]) -> set[str]:
    """Replaces the rows of runs that failed a check. Returns the ids of those that the plan loaded."""
    unsound = {item.run.run_id: item for item in plan.builds if item.run.run_id in run_ids}
    delete_runs(work.connection, unsound)
    with closing(Loader(work.connection)) as loader:
        for run_id, item in unsound.items():
            work.tally.warnings.append(f"{run_id}: {SET_ASIDE} (it failed a check). Please report this.")
            kept = [
                entry for entry in item.tracks if entry in work.catalog.tracks.get(entry.file.file_id, ())
            ]
            loader.add(set_aside(item.run, kept, work.knowledge))
        loader.finish()
    return set(unsound)


def _add_validated(work: Workspace, item: PlannedRun, loader: Loader, asked: Dependencies) -> Tracks:
    """Returns the tracks that the run still needs; none if it failed. The loader drives the last steps."""
    run, warnings = item.run, work.tally.warnings
    with contained(warnings, run.run_id, SET_ASIDE):
        validation = RunValidation(run, item.tracks, work.knowledge, warnings)
        _stamp(item, validation.tracks)
        layout = work.knowledge.layout(work.knowledge.framework(validation.tracks))
        directories = dict.fromkeys((run.run_dir, *launch_directories(item.tracks, layout)))
        folders = [asked.folder(path, work.listing, layout.weight_suffixes) for path in directories]
        rows = validation.rows(folders, item.neighbours)
        work.contexts.record(asked, run, item.tracks, rows)
        loader.add(rows)
        return validation.tracks
    return []


def _stamp(item: PlannedRun, kept: Tracks) -> None:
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
