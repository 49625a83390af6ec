"""What the warehouse remembers about files, the trainings in them, and runs."""

import os
from dataclasses import dataclass
from typing import Literal

import msgspec

from pipeline.records import Grain, Rejection, Split, Status, Track
from pipeline.state.spool import Chunk

PART_MARK = "\x1f"


@dataclass(slots=True, eq=False)
class LogFile:
    """One version of a file. Growing keeps the version; any other change starts a new one."""

    file_id: int
    source_path: str
    root: str
    presence: Literal["present", "gone", "overwritten"]
    format: str | None
    status: Status
    reason: str | None
    size_bytes: int
    modified_at: float
    fingerprint: str
    seal: str
    cursor: bytes | None


class Mark(msgspec.Struct, frozen=True, array_like=True):
    """A place in training."""

    step: float | None = None
    epoch: float | None = None
    """With the place inside the epoch as its fraction."""


class Opening(msgspec.Struct, frozen=True, array_like=True):
    """The first values of a curve, by which two records of one training are recognised."""

    curve: tuple[Split, str, str, Grain]
    """Split, dataset, metric and grain."""
    marks: tuple[Mark, ...]
    values: tuple[float, ...]


class Outline(msgspec.Struct, frozen=True):
    """Enough about a track's points to group it with others without loading them."""

    openings: tuple[Opening, ...] = ()
    start: Mark = Mark()
    end: Mark = Mark()
    first_time: float | None = None
    last_time: float | None = None
    n_points: int = 0
    has_closing_values: bool = False
    last_valid_loss: float | None = None

    @property
    def has_training(self) -> bool:
        return any(opening.curve[0] == "train" for opening in self.openings)


class Description(msgspec.Struct):
    track: Track
    outline: Outline


@dataclass(slots=True, eq=False)
class TrackEntry:
    file: LogFile
    key: str
    run_id: str | None
    home: str
    output_dir: str | None
    identity: str | None
    first_loss: float | None
    joined_by: str | None = None
    is_guess: bool = False
    last_valid_loss: float | None = None
    may_be_excerpt: bool = False
    """See `grouping/outlines.py`."""
    description: Description | None = None
    """Fetched only for the tracks that a refresh has to look at."""
    chunks: dict[int, list[Chunk]] | None = None
    """By index into `Track.series`. Fetched only for the runs that it has to rebuild."""

    @property
    def format(self) -> str:
        return self.file.format or ""

    @property
    def part(self) -> tuple[str, int]:
        """The key that its reader gave it, and its first record if it was divided from an earlier launch."""
        key, _, record = self.key.rpartition(PART_MARK)
        return (key, int(record)) if record.isdecimal() and PART_MARK in self.key else (self.key, 0)

    @property
    def is_present(self) -> bool:
        return self.file.presence == "present"

    @property
    def stem(self) -> str:
        """Its path without the last suffix, which a job's `.out` and `.err` share."""
        return os.path.splitext(self.file.source_path)[0]

    @property
    def is_failed_launch(self) -> bool:
        """It died before it logged a value. Ranks other than the first often log none anyway."""
        return self.track.outcome == "crashed" and not (self.outline.n_points or self.track.rank)

    @property
    def track(self) -> Track:
        assert self.description
        return self.description.track

    @property
    def outline(self) -> Outline:
        assert self.description
        return self.description.outline


class RunEntry(msgspec.Struct):
    run_id: str
    run_key: str
    root: str
    run_dir: str
    is_missing: bool = False
    modified_at: float = 0.0
    last_grown_at: float | None = None
    signature: str = ""
    dependencies: bytes | None = None
    """What its layout listed or read; see `discovery/dependencies.py`."""
    settings_read: bytes | None = None
    """Fetched only for the runs that are rebuilt."""


class Catalog(msgspec.Struct):
    files: dict[int, LogFile] = {}
    tracks: dict[int, list[TrackEntry]] = {}
    """By file id."""
    runs: dict[str, RunEntry] = {}
    edited: set[int] = set()
    """Files whose rows, or whose tracks' rows, must be written again or removed."""
    rejections: dict[int, list[Rejection]] = {}
    """By file id: what replaces the records that its reader rejected before."""

    def entries(self) -> list[TrackEntry]:
        return [entry for entries in self.tracks.values() for entry in entries]

    def remove_file(self, file: LogFile) -> None:
        del self.files[file.file_id]
        self.tracks.pop(file.file_id, None)
        self.rejections[file.file_id] = []
        self.edited.add(file.file_id)

    def remove_track(self, entry: TrackEntry) -> None:
        self.tracks[entry.file.file_id].remove(entry)
        self.edited.add(entry.file.file_id)
        if not self.tracks[entry.file.file_id]:
            self.remove_file(entry.file)
