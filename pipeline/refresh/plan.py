"""Groups the tracks that a change reached into runs, and decides which runs must be built again."""

from collections import defaultdict
from functools import cache, partial

import msgspec

from pipeline.discovery.dependencies import folder_for_grouping
from pipeline.grouping.configured import configured_run
from pipeline.grouping.evidence import Surroundings, Tracks
from pipeline.grouping.group import Decision, Grouping
from pipeline.grouping.run_ids import assign_runs, heirs_of
from pipeline.parsing.file_versions import Changes
from pipeline.refresh.invalidation import affected_tracks
from pipeline.refresh.workspace import Workspace
from pipeline.state.catalog import Catalog, RunEntry, TrackEntry
from pipeline.state.digests import digest
from pipeline.store.catalog_tables import describe
from pipeline.store.read_points import counted_points
from pipeline.validation.run import recency


class PlannedRun(msgspec.Struct, frozen=True):
    run: RunEntry
    old: RunEntry | None
    tracks: Tracks
    neighbours: list[Tracks]
    """The runs of its framework in its directory, itself included, with the latest last."""
    context: str

    def signature(self, tracks: Tracks) -> str:
        """Starts with the context, which can be checked without looking at any track."""
        run = self.run
        files = sorted(
            (e.file.file_id, e.key, e.file.source_path, e.file.presence, e.file.seal) for e in tracks
        )
        return self.context + digest(run.run_id, run.run_dir, run.is_missing, len(self.neighbours) > 1, files)


class Plan(msgspec.Struct, frozen=True):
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
    grouping = Grouping(entries, _surroundings(work, changes))
    runs = grouping.runs()
    heirs = heirs_of(
        runs, before, lambda own: {e: c.n_points for e, c in counted_points(work.connection, own).items()}
    )
    assigned = assign_runs(runs, heirs, catalog.runs, untouched, work.listing, formats, work.config)
    run_ids = {entry: run.run_id for tracks, run, _ in assigned for entry in tracks}
    _record_membership(catalog, grouping.decisions, run_ids)

    sharing: dict[tuple[str, str], list[Tracks]] = defaultdict(list)
    # A log that is caught empty or half-written has not left the disk, unlike one that another run overwrote.
    unfilled = {file.source_path for file in catalog.files.values() if file.presence == "present"}
    unfilled -= {entry.file.source_path for entry in entries if entry.is_present and entry.outline.n_points}
    planned = []
    for tracks, run, old in assigned:
        neighbours = sharing[run.run_dir, work.knowledge.framework(tracks)]
        neighbours.append(tracks)
        run.is_missing = not any(
            e.is_present or (e.file.presence == "overwritten" and e.file.source_path in unfilled)
            for e in tracks
        )
        planned.append(PlannedRun(run, old, tracks, neighbours, contexts.of(run, tracks)))
    for neighbours in sharing.values():
        neighbours.sort(key=recency)
    current = {item.run.run_id for item in planned if _is_current(item, work)}
    return Plan([item for item in planned if item.run.run_id not in current], before.keys() - current)


def _surroundings(work: Workspace, changes: Changes) -> Surroundings:
    return Surroundings(
        work.knowledge.formats,
        work.knowledge.layout,
        partial(folder_for_grouping, listing=work.listing),
        configured=cache(partial(configured_run, config=work.config)),
        curves=work.curves_of,
        settings=lambda entry: work.settings_of(entry.run_id, entry.home, entry.track.framework),
        is_settled=lambda entry: bool(entry.run_id) and entry.chunks is None and not changes.has_new_code,
        warnings=work.tally.warnings,
    )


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
