"""Groups the tracks that a change reached into runs, and decides which runs must be built again."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from pipeline.discovery.dependencies import folder_for_grouping
from pipeline.grouping.evidence import Surroundings, Tracks
from pipeline.grouping.group import Decision, Grouping
from pipeline.grouping.run_ids import assign_runs
from pipeline.parsing.file_versions import Changes
from pipeline.refresh.invalidation import affected_tracks
from pipeline.refresh.workspace import Workspace
from pipeline.state.catalog import Catalog, RunEntry, TrackEntry
from pipeline.state.digests import digest
from pipeline.store.catalog_tables import describe


@dataclass(frozen=True)
class PlannedRun:
    run: RunEntry
    old: RunEntry | None
    tracks: Tracks
    neighbours: list[Tracks]
    """The runs of its framework in its directory, itself included."""
    context: str

    def signature(self, tracks: Tracks) -> str:
        """Starts with the context, which can be checked without looking at any track."""
        run = self.run
        files = sorted(
            (e.file.file_id, e.key, e.file.source_path, e.file.presence, e.file.seal) for e in tracks
        )
        return self.context + digest(run.run_id, run.run_dir, run.is_missing, len(self.neighbours) > 1, files)


@dataclass(frozen=True)
class Plan:
    builds: list[PlannedRun]
    outdated: set[str]
    """The ids of the stored runs that these replace."""


def plan_runs(work: Workspace, changes: Changes) -> Plan:
    catalog, formats = work.catalog, work.knowledge.formats
    contexts = work.contexts
    entries = affected_tracks(catalog, changes, work.listing, contexts, formats)
    describe(work.connection, entries)
    unreached = {entry.run_id for entry in catalog.entries()} - {entry.run_id for entry in entries}
    before = {run_id: run for run_id, run in catalog.runs.items() if run_id not in unreached}
    untouched = {run_id: run for run_id, run in catalog.runs.items() if run_id in unreached}
    folder = partial(folder_for_grouping, listing=work.listing)
    grouping = Grouping(entries, Surroundings(formats, work.knowledge.layout, folder, work.tally.warnings))
    assigned = assign_runs(grouping.runs(), before, untouched, work.listing, formats)
    run_ids = {entry: run.run_id for tracks, run, _ in assigned for entry in tracks}
    _record_membership(catalog, grouping.decisions, run_ids)

    sharing: dict[tuple[str, str], list[Tracks]] = defaultdict(list)
    on_disk = {file.source_path for file in catalog.files.values() if file.presence == "present"}
    planned = []
    for tracks, run, old in assigned:
        neighbours = sharing[run.run_dir, work.knowledge.framework(tracks)]
        neighbours.append(tracks)
        run.is_missing = not any(entry.file.source_path in on_disk for entry in tracks)
        planned.append(PlannedRun(run, old, tracks, neighbours, contexts.of(run, tracks)))
    current = {item.run.run_id for item in planned if _is_current(item, work)}
    return Plan([item for item in planned if item.run.run_id not in current], before.keys() - current)


def _is_current(item: PlannedRun, work: Workspace) -> bool:
    if item.old is None or any(entry.chunks is not None for entry in item.tracks):
        return False
    stored, wanted = item.old.signature, item.signature(item.tracks)
    # The walk did not see the surroundings of a run under another root, so they cannot have changed.
    is_listed = work.listing.covers_run(item.run.run_dir, item.run.root)
    if is_listed:
        return stored == wanted and not work.contexts.is_outdated(item.old, item.tracks)
    return stored.endswith(wanted.removeprefix(item.context))


def _record_membership(
    catalog: Catalog, decisions: dict[TrackEntry, Decision], run_ids: dict[TrackEntry, str]
) -> None:
    for entry, decision in decisions.items():
        if (entry.run_id, entry.joined_by, entry.is_guess) != (run_ids.get(entry), *decision):
            entry.run_id, (entry.joined_by, entry.is_guess) = run_ids.get(entry), decision
            catalog.edited.add(entry.file.file_id)
        if entry.run_id is None and not entry.is_present:
            catalog.remove_track(entry)
