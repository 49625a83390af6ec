"""Reads one file, wherever the work is done. Nothing here touches the warehouse."""

import errno
from dataclasses import dataclass

import msgspec
import pyarrow as pa

from pipeline import filesystem
from pipeline.config import PatternFormat
from pipeline.errors import BadFile, PassingError, UsageError
from pipeline.formats.registry import first_look, known_formats, last_look, recognise
from pipeline.parsing.prefix_hash import WHOLE_UP_TO_BYTES, prefix_hash
from pipeline.reading.format import Probe
from pipeline.reading.lookalikes import looks_like_log
from pipeline.reading.passes import Cursor, read_pass
from pipeline.reading.source import Source, open_source
from pipeline.reading.wandb_folders import CONSOLE_COPY, is_diagnostics
from pipeline.records import Points, Rejection, Status
from pipeline.state.parcel import Parcel
from pipeline.state.tally import LOOKS_LIKE_LOG

_LFS_POINTER = b"version https://git-lfs"


class Earlier(msgspec.Struct, frozen=True):
    """What was read from this path before."""

    format: str | None
    size: int
    seal: str
    cursor: bytes | None
    is_reusable: bool
    """False if its format's code has changed since, or a full refresh was asked for."""
    is_untouched: bool = False
    """Reusable and the same on disk, so that it is read only if another format now recognises it."""


@dataclass(frozen=True, slots=True)
class Job:
    path: str
    size: int
    earlier: Earlier | None = None
    paused: "Reading | None" = None
    """The pass before this one, where a large file takes several."""


class Reading(msgspec.Struct):
    status: Status
    reason: str | None = None
    format: str | None = None
    seal: str = ""
    has_grown: bool = False
    """The file still starts with what was read before."""
    is_unchanged: bool = False
    is_resumed: bool = False
    """The points here follow those that the earlier cursor counts."""
    should_retry: bool = False
    is_done: bool = True
    n_bytes: int = 0
    cursor: bytes | None = None
    tracks: bytes = b"\x80"
    series: list[tuple[str, int]] = []
    """Track key and series index of each of this file's items in the parcel."""
    rejections: list[Rejection] = []
    utterances: dict[tuple[str, int], pa.Table] = {}
    """By track key and series index, until they are spooled."""


def read_files(jobs: list[Job], patterns: tuple[PatternFormat, ...]) -> tuple[list[Reading], Parcel]:
    readings, items = [], []
    for job in jobs:
        reading, points = _read_guarded(job, patterns)
        readings.append(reading)
        items += points
    return readings, Parcel.of(items)


def _read_guarded(job: Job, patterns: tuple[PatternFormat, ...]) -> tuple[Reading, list[Points]]:
    if is_diagnostics(job.path):
        return Reading("ignored"), []
    reading = Reading("failed")
    try:
        with open_source(job.path, job.size) as source:
            return reading, _read(job, source, patterns, reading)
    except (UsageError, PassingError):
        raise
    except BadFile as error:
        reason, should_retry = str(error), False
    except OSError as error:
        # Mending permissions changes a local file's fingerprint; other faults leave no trace when they pass.
        should_retry = error.errno != errno.EACCES or filesystem.is_url(job.path)
        cause = type(error).__name__ if filesystem.is_url(job.path) else error.strerror
        reason = f"it cannot be read ({cause}); check that it is there and readable"
    except Exception as error:
        reason = f"its reader failed ({type(error).__name__}: {str(error)[:200]!a}); please report this"
        should_retry = False
    return Reading("failed", reason, reading.format, should_retry=should_retry), []


def _read(job: Job, source: Source, patterns: tuple[PatternFormat, ...], reading: Reading) -> list[Points]:
    formats, earlier, cursor = known_formats(patterns), job.earlier, None
    if job.paused:
        reading.format, reading.seal, cursor = job.paused.format, job.paused.seal, job.paused.cursor
    else:
        probe = first_look(source)
        log_format = recognise(source, probe, list(formats.values()))
        if log_format is None:
            reading.status, reading.reason = _why_not(source, probe)
            return []
        if earlier and earlier.is_untouched and earlier.format == log_format.name:
            reading.format, reading.is_unchanged = log_format.name, True
            return []
        reading.format, reading.seal = log_format.name, prefix_hash(source.file, job.size)
        if earlier and job.size >= earlier.size:
            is_same_size = job.size == earlier.size
            reading.has_grown = earlier.seal == (
                reading.seal if is_same_size else prefix_hash(source.file, earlier.size)
            )
            if reading.has_grown and earlier.is_reusable and earlier.format == log_format.name:
                # A sampled seal can miss an edit, and a large file that changed without growing was edited.
                is_alone = not (log_format.also_reads or log_format.read_with)
                if is_same_size and job.size <= WHOLE_UP_TO_BYTES and is_alone:
                    reading.is_unchanged = True
                    return []
                cursor = None if is_same_size else earlier.cursor
                reading.is_resumed = cursor is not None

    assert reading.format
    start = msgspec.msgpack.decode(cursor, type=Cursor) if cursor else None
    result = read_pass(source, formats[reading.format], start)
    if result.has_started_over:
        reading.is_resumed, start = False, None
    reading.status, reading.is_done, reading.rejections = "loaded", result.is_done, result.rejections
    reading.tracks = msgspec.msgpack.encode(result.tracks)
    reading.cursor = msgspec.msgpack.encode(result.cursor) if result.cursor else None
    reading.utterances = result.utterances
    reading.series = [(key, index) for key, index, _ in result.points]
    end = result.cursor.offset if result.cursor and not (result.is_done and source.is_plain) else job.size
    reading.n_bytes = end - (start.offset if start else 0)
    return [points for _, _, points in result.points]


def _why_not(source: Source, probe: Probe) -> tuple[Status, str | None]:
    if probe.head.startswith(_LFS_POINTER):
        return "failed", "it is a Git LFS pointer, not the file itself; run `git lfs pull`"
    # Every W&B run has a copy of its console, so that name suggests nothing.
    is_named_like_log = probe.name.endswith((".log", ".out")) and not CONSOLE_COPY.fullmatch(probe.path)
    # A console may open with pages of settings.
    if looks_like_log(probe) or (is_named_like_log and looks_like_log(last_look(source, probe))):
        return "unrecognised", LOOKS_LIKE_LOG
    if is_named_like_log:
        return "unrecognised", "it holds no training metrics so far; it is read again when it changes"
    return "ignored", None
