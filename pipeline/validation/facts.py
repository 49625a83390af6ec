"""Combines what a run's files say about the run as a whole."""

from collections.abc import Mapping, Sequence

from msgspec.structs import asdict, replace

from pipeline.filesystem import MEANINGFUL_GAP_S
from pipeline.metrics.positions import distance
from pipeline.reading.endings import is_aftermath
from pipeline.reading.format import Format
from pipeline.records import Claim, Track
from pipeline.state.catalog import Mark, TrackEntry

# Result files are written as training ends, so one much older than the log is from an earlier launch.
STALE_RESULTS_S = 600.0
_LATEST_WINS = ("experiment", "planned_steps", "planned_epochs", "first_epoch")


def combined(settings: Track, tracks: Sequence[Track]) -> Track:
    """Later tracks override earlier ones. The outcome is that of `settings`; `ending` finds the logs'."""
    facts = Track("", outcome=settings.outcome)
    for track in (settings, *tracks):
        facts.params.update(track.params)
        facts.launches += track.launches
        for name in _LATEST_WINS:
            if getattr(track, name) is not None:
                setattr(facts, name, getattr(track, name))
        if track.claim:
            said = {name: value for name, value in asdict(track.claim).items() if value is not None}
            facts.claim = replace(facts.claim or Claim(), **said)
    return facts


def furthest(tracks: Sequence[TrackEntry]) -> Mark:
    """Where the run stands: the furthest end among each format's last file with a training curve."""
    logs = sorted((e for e in tracks if e.outline.has_training), key=lambda e: not e.may_be_excerpt)
    ends = {e.format: e.outline.end for e in logs if not e.track.rank}
    end = Mark()
    for mark in ends.values():
        if end == Mark() or (distance(end, mark) or 0) > 0:
            end = mark
    return end


def ending(tracks: Sequence[TrackEntry], formats: Mapping[str, Format]) -> TrackEntry | None:
    """The track that says how the run ended. One that stops short of the run's last position is ignored."""
    if not any(entry.track.outcome for entry in tracks):
        return None
    end, newest = furthest(tracks), max(entry.file.modified_at for entry in tracks)
    witnesses: dict[str, list[TrackEntry]] = {}
    for entry in sorted(tracks, key=lambda entry: not entry.may_be_excerpt):
        log_format = formats[entry.format]
        is_result_file = log_format.is_companion and not entry.identity
        if is_result_file and entry.file.modified_at < newest - STALE_RESULTS_S:
            continue
        if entry.is_failed_launch and not log_format.is_companion and _was_relaunched(entry, tracks):
            continue
        if entry.outline.has_training and not entry.track.rank and not log_format.is_companion:
            is_passed = (distance(entry.outline.end, end) or 0) > _stride(entry)
            witnesses[entry.format] = [] if is_passed else [entry]
        else:
            witnesses.setdefault(entry.format, []).append(entry)
    said = [entry for entries in witnesses.values() for entry in entries if entry.track.outcome]
    finished = (entry for entry in said if entry.track.outcome == "finished")
    return next(
        finished, min(reversed(said), key=lambda entry: is_aftermath(entry.track.error), default=None)
    )


def _was_relaunched(dead: TrackEntry, tracks: Sequence[TrackEntry]) -> bool:
    """Unless it is clearly the newest log, or another stream of the newest."""
    logs = (entry for entry in tracks if entry.outline.has_training)
    if (newest := max(logs, key=lambda entry: entry.file.modified_at, default=None)) is None:
        return False
    gap = dead.file.modified_at - newest.file.modified_at
    is_its_stream = dead.is_present and dead.stem == newest.stem
    return gap < -STALE_RESULTS_S if is_its_stream else gap <= MEANINGFUL_GAP_S


def _stride(entry: TrackEntry) -> float:
    marks = entry.outline.openings[0].marks
    return (distance(marks[-2], marks[-1]) or 0) if len(marks) > 1 else float("inf")
