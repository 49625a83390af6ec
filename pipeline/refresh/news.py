"""Tells what has just happened to a run from what a refresh merely sees for the first time."""

import json
from collections.abc import Collection
from typing import TYPE_CHECKING

from pipeline.config import Config
from pipeline.filesystem import is_within
from pipeline.state.digests import Digests, digest
from pipeline.state.tally import Finding
from pipeline.store.bookkeeping import root_digests
from pipeline.store.connection import Connection, scalar
from pipeline.store.migrations import read_meta, write_meta
from pipeline.store.sightings import record_sightings, stalled_unseen

if TYPE_CHECKING:
    from pipeline.refresh.plan import PlannedRun

_WATCHED = "watched_roots"
"""The entry of `ingested.meta` that has, for each root, a digest of the rules that last judged its runs."""
_MODELS = "sighted_models_digest"
# Logs that are synced from elsewhere keep their times, and arrive after them.
LATE_ARRIVAL_S = 86400


def has_something_to_record(
    connection: Connection, config: Config, roots: Collection[str], looked_at: float
) -> bool:
    """New models; a new root, even an empty one, so that its first run is news; or a stall."""
    meta = read_meta(connection)
    watched = json.loads(meta.get(_WATCHED, "{}"))
    return (
        meta.get(_MODELS) != Digests.of(config).models
        or not all(any(is_within(root, known) for known in watched) for root in roots)
        or bool(stalled_unseen(connection, roots, looked_at))
    )


def record_findings(
    connection: Connection,
    config: Config,
    roots: Collection[str],
    looked_at: float,
    builds: "list[PlannedRun]",
) -> list[Finding]:
    """Call it when the models are built, and before the refresh's own bookkeeping is written."""
    meta, digests = read_meta(connection), Digests.of(config)
    # A warehouse of an earlier release knows its roots, but not their rules.
    watched = dict.fromkeys(root_digests(connection), "") | json.loads(meta.get(_WATCHED, "{}"))
    rules = digest(digests, config.runs, config.exclude)
    previous_s = scalar(connection, "select epoch(max(started_at)) from ingested.ingestions") or 0
    active = [item.run.run_id for item in builds if _is_active(item, watched, rules, previous_s)]
    changed = {item.run.run_id for item in builds}.union(stalled_unseen(connection, roots, looked_at))
    run_ids = changed if meta.get(_MODELS) == digests.models else None
    found = record_sightings(connection, run_ids, active, roots, looked_at)
    covered = [known for known in watched if any(is_within(known, root) for root in roots)]
    write_meta(connection, _WATCHED, json.dumps(watched | dict.fromkeys([*covered, *roots], rules)))
    write_meta(connection, _MODELS, digests.models)
    return found


def _is_active(item: "PlannedRun", watched: dict[str, str], rules: str, previous_s: float) -> bool:
    """Whether a new finding comes from something that the run did, and not from a new root or new rules."""
    run, old = item.run, item.old
    last_rules = {seen for root, seen in watched.items() if is_within(run.run_dir, root) or root == run.root}
    if old:
        return rules in last_rules or run.last_grown_at != old.last_grown_at
    # New rules can also make new runs of old logs.
    return bool(last_rules) and run.modified_at > previous_s - (LATE_ARRIVAL_S if rules in last_rules else 0)
