"""Gives each run its id and key: those that it had before, or new ones."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import count

from pipeline.config import Config
from pipeline.discovery.listing import Listing
from pipeline.filesystem import basename, is_url, is_within, parent
from pipeline.grouping.evidence import Tracks
from pipeline.reading.format import Format
from pipeline.reading.source import plain_name
from pipeline.reading.wandb_folders import CONSOLE_COPY
from pipeline.state.catalog import RunEntry, TrackEntry
from pipeline.state.digests import digest


def _leading_track(tracks: Tracks, formats: Mapping[str, Format]) -> TrackEntry:
    """A framework's own record beats a tracker's."""

    def standing(entry: TrackEntry) -> tuple[object, ...]:
        log_format = formats[entry.format]
        has_curves = bool(entry.outline.n_points) and not log_format.is_companion
        is_own, is_full = not entry.identity, not entry.may_be_excerpt
        return has_curves, bool(log_format.framework), is_full, is_own, log_format.precision

    return max(tracks, key=standing)


def _placed_run(tracks: Tracks, formats: Mapping[str, Format]) -> RunEntry:
    """Its directory is that of its checkpoints, if any has a record beside it, else of its leading track."""
    anchor = next((e for e in reversed(tracks) if e.track.saved_with), None) or _leading_track(
        tracks, formats
    )
    present = next((e for e in tracks if e.home == anchor.home and e.is_present), anchor)
    return RunEntry("", "", present.file.root, anchor.home)


def _label(tracks: Tracks, leader: TrackEntry, formats: Mapping[str, Format]) -> str:
    named = next((e.track.label for e in (leader, *tracks) if e.track.label), leader.track.saved_with)
    name = basename(path := plain_name(leader.file.source_path))
    named = named or formats[leader.format].label(path)
    # Every console that W&B captures has the same name.
    return named or (CONSOLE_COPY.fullmatch(path) and leader.identity) or name.rpartition(".")[0] or name


def run_label(tracks: Tracks, formats: Mapping[str, Format]) -> str:
    """What the run's logs call it, whether or not its id needs that to tell it from its neighbours."""
    return _label(tracks, _leading_track(tracks, formats), formats)


def _plain_id(run: RunEntry, top: str, holders: Mapping[str, str]) -> str:
    top_name = basename(top) or "root"
    is_below = run.run_dir != top and is_within(run.run_dir, top)
    base = run.run_dir.removeprefix(top).lstrip("/") if is_below else basename(run.run_dir) or top_name
    if holders.get(base, run.run_dir) != run.run_dir:
        base = f"{top_name if is_below else basename(parent(run.run_dir))}/{base}"
    return base


def _configured_id(tracks: Tracks, config: Config) -> str | None:
    blocks = (config.file_settings(entry.file.source_path, entry.file.root) for entry in tracks)
    return next((block.run for block in blocks if block and block.run), None)


def _possible_ids(base: str, label: str, is_labelled: bool) -> Iterator[str]:
    if not is_labelled:
        yield base
    yield f"{base}#{label}"
    yield from (f"{base}#{label}-{number}" for number in count(2))


def _is_same_place(one: str, other: str) -> bool:
    return one == other or (not is_url(one) and os.path.realpath(one) == os.path.realpath(other))


def heirs_of(
    runs: list[Tracks],
    before: Mapping[str, RunEntry],
    count_points: Callable[[Tracks], Mapping[TrackEntry, int]],
) -> dict[int, RunEntry]:
    """By index: the stored run that each run carries on.

    One that is split stays with the part whose points counted. Of several that merge, the oldest stays.
    """
    claims: dict[str, dict[int, Tracks]] = defaultdict(dict)
    stored = (
        (entry, index) for index, tracks in enumerate(runs) for entry in tracks if entry.run_id in before
    )
    for entry, index in sorted(stored, key=lambda claim: claim[0].file.file_id):
        claims[entry.run_id or ""].setdefault(index, []).append(entry)
    counts = count_points(
        [e for parts in claims.values() if len(parts) > 1 for own in parts.values() for e in own]
    )
    heirs: dict[int, RunEntry] = {}
    for run_id, parts in claims.items():
        n_counted = {
            index: sum(counts.get(e, 0) for e in own) for index, own in parts.items() if index not in heirs
        }
        if n_counted:
            heirs[max(n_counted, key=n_counted.__getitem__)] = before[run_id]
    return heirs


def assign_runs(
    runs: list[Tracks],
    heirs: Mapping[int, RunEntry],
    stored: Mapping[str, RunEntry],
    untouched: Mapping[str, RunEntry],
    listing: Listing,
    formats: Mapping[str, Format],
    config: Config,
) -> list[tuple[Tracks, RunEntry, RunEntry | None]]:
    """Each run's tracks, its entry, and the stored one that it carries on."""
    assigned = []
    for index, tracks in enumerate(runs):
        run, old = _placed_run(tracks, formats), heirs.get(index)
        run.run_key = old.run_key if old else ""
        if old and _is_same_place(old.run_dir, run.run_dir):
            wanted = _configured_id(tracks, config)
            is_kept = wanted is None or old.run_id.startswith(f"{wanted}#") or old.run_id == wanted
            run.run_id, run.root = old.run_id if is_kept else "", old.root
        assigned.append((tracks, run, old))

    settled = [*untouched.values(), *(run for _, run, _ in assigned if run.run_id)]
    holders = {run.run_id: run.run_dir for run in settled}
    keys = {run.run_key for run in stored.values()}
    unconfigured = (run for tracks, run, _ in assigned if not _configured_id(tracks, config))
    n_runs = Counter(run.run_dir for run in (*untouched.values(), *unconfigured))
    roots = {root: place for place, root in enumerate(listing.roots)}

    def precedence(item: tuple[Tracks, RunEntry, RunEntry | None]) -> tuple[bool, bool, int, bool]:
        tracks, run, old = item
        is_elsewhere = not any(is_within(entry.file.source_path, run.run_dir) for entry in tracks)
        return not _configured_id(tracks, config), old is None, roots.get(run.root, -1), is_elsewhere

    for tracks, run, old in sorted(assigned, key=precedence):
        if not run.run_id:
            leader = _leading_track(tracks, formats)
            # A console that a tracker captured is one of its many runs too, unless it saves elsewhere.
            beside = (e for e in tracks if e.identity and e.home == leader.home)
            own = (leader, *(e for e in beside if e.identity == leader.identity))
            is_labelled = n_runs[run.run_dir] > 1 or any(
                formats[entry.format].is_always_labelled for entry in own
            )
            top = listing.roots.get(run.root, run.root)
            wanted = _configured_id(tracks, config)
            base = wanted or _plain_id(run, top, holders)
            options = _possible_ids(base, _label(tracks, leader, formats), is_labelled and not wanted)
            run.run_id = next(option for option in options if option not in holders)
            holders[run.run_id] = run.run_dir
        if old is None:
            run.run_key = next(
                key for n in count() if (key := digest(run.run_dir, run.run_id, n)) not in keys
            )
            keys.add(run.run_key)
    return assigned
