"""Combines what a run's files say about the run as a whole."""

from collections.abc import Mapping, Sequence

from msgspec.structs import asdict, replace

from pipeline.catalog import Mark, TrackEntry
from pipeline.reading.format import Format
from pipeline.records import Claim, Track
from pipeline.validation.positions import distance

# Result files are written as training ends, so one much older than the log is from an earlier launch.
STALE_RESULTS_S = 600.0
_LATEST_WINS = ("experiment", "planned_steps", "planned_epochs", "first_epoch")


def combined(tracks: Sequence[Track]) -> Track:
    """Later tracks override earlier ones."""
    facts = Track("")
    for track in tracks:
        facts.params.update(track.params)
        facts.launches += track.launches
        for name in _LATEST_WINS:
            if getattr(track, name) is not None:
                setattr(facts, name, getattr(track, name))
        if track.claim:
            said = {name: value for name, value in asdict(track.claim).items() if value is not None}
            facts.claim = replace(facts.claim or Claim(), **said)
    return facts


def furthest(group: Sequence[TrackEntry]) -> Mark:
    """Where the run stands: the furthest end among each format's last file with a training curve."""
    ends = {e.file.format: e.outline.end for e in group if _trains(e) and not e.track.rank}
    end = Mark()
    for mark in ends.values():
        if end == Mark() or (distance(end, mark) or 0) > 0:
            end = mark
    return end


def _trains(entry: TrackEntry) -> bool:
    return any(opening.curve[0] == "train" for opening in entry.outline.openings)


def ending(group: Sequence[TrackEntry], formats: Mapping[str, Format]) -> TrackEntry | None:
    """The track that says how the run ended. One that training has since passed says nothing."""
    end, newest = furthest(group), max(entry.file.modified_at for entry in group)
    witnesses: dict[str | None, list[TrackEntry]] = {}
    for entry in group:
        log_format = formats[entry.file.format or ""]
        if (
            log_format.is_companion
            and not entry.identity
            and entry.file.modified_at < newest - STALE_RESULTS_S
        ):
            continue
        if _trains(entry) and not entry.track.rank and not log_format.is_companion:
            is_passed = (distance(entry.outline.end, end) or 0) > _stride(entry)
            witnesses[entry.file.format] = [] if is_passed else [entry]
        else:
            witnesses.setdefault(entry.file.format, []).append(entry)
    said = [entry for entries in witnesses.values() for entry in entries if entry.track.outcome]
    return next((entry for entry in said if entry.track.outcome == "finished"), said[-1] if said else None)


def _stride(entry: TrackEntry) -> float:
    marks = entry.outline.openings[0].marks
    return (distance(marks[-2], marks[-1]) or 0) if len(marks) > 1 else float("inf")
