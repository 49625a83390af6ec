"""Reads one file as a refresh would, for tests of a single format."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import msgspec

from pipeline.config import Config
from pipeline.discovery.dependencies import Dependencies
from pipeline.discovery.walk import walk
from pipeline.formats.registry import first_look, known_formats, recognise
from pipeline.reading.passes import read_pass
from pipeline.reading.source import open_source
from pipeline.records import Points, Track


@dataclass
class Read:
    format: str
    tracks: dict
    points: dict
    rejections: list

    @property
    def track(self):
        (track,) = self.tracks.values()
        return track

    def series(self, raw_name, split=None, track=None, **fields):
        """The one series that matches, with its columns as lists in which unknown is None."""
        ((key, index),) = (
            (key, index)
            for key, index in self.points
            if (found := self.tracks[key].series[index]).raw_name == raw_name
            and split in (None, found.split)
            and track in (None, key)
            and all(getattr(found, name) == value for name, value in fields.items())
        )
        points = self.points[key, index]
        positions = {
            name: [None] * len(points) if column is None else [None if math.isnan(x) else x for x in column]
            for name in ("step", "epoch", "batch", "time")
            for column in [getattr(points, name)]
        }
        described = msgspec.structs.asdict(self.tracks[key].series[index])
        return SimpleNamespace(
            **described, value=points.value.tolist(), line=points.line.tolist(), **positions
        )

    def comparable(self):
        points = {
            (key, self.tracks[key].series[index]): [c if c is None else c.tobytes() for c in found.columns()]
            for (key, index), found in self.points.items()
        }
        stored = msgspec.msgpack.decode(msgspec.msgpack.encode(self.tracks), type=dict[str, Track])
        tracks = {key: repr(msgspec.structs.replace(t, series=[])) for key, t in stored.items()}
        return points, tracks, sorted(self.rejections, key=lambda r: (r.line, r.reason))


def format_of(path, patterns=()):
    with open_source(str(path), Path(path).stat().st_size) as source:
        return recognise(source, first_look(source), list(known_formats(patterns).values()))


def read(path, patterns=(), grown_from=None, block_bytes=1 << 23):
    """With `grown_from`, reads that many bytes first and then carries on, as after an append."""
    log_format = format_of(path, patterns)
    assert log_format, f"{path} is not recognised"
    size = Path(path).stat().st_size
    parts, rejections, cursor = {}, [], None
    for visible in (size,) if grown_from is None else (grown_from, size):
        counts = cursor.n_points if cursor else {}
        parts = {(k, i): [Points.concat(parts[k, i])[:n]] for k in counts for i, n in counts[k].items()}
        rejections = rejections[: cursor.n_rejections if cursor else 0]
        while True:
            with open_source(str(path), visible) as source:
                result = read_pass(source, log_format, cursor, block_bytes)
            if result.has_started_over:
                parts, rejections = {}, []
            for key, index, points in result.points:
                parts.setdefault((key, index), []).append(points)
            rejections += result.rejections
            cursor = result.cursor
            if result.is_done:
                break
    return Read(log_format.name, result.tracks, {k: Points.concat(v) for k, v in parts.items()}, rejections)


def write(directory, files):
    """Writes text or bytes by relative path, and returns the path of the first file."""
    for name, content in files.items():
        (path := Path(directory, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(directory, next(iter(files)))


def read_text(text, name="log.txt", patterns=()):
    with tempfile.TemporaryDirectory() as directory:
        return read(write(directory, {name: text}), patterns)


def assert_streams(path, patterns=(), n_cuts=25):
    """A streaming reader gives the same result wherever blocks are cut or the file stood when first read."""
    expected = read(path, patterns).comparable()
    size = Path(path).stat().st_size
    for block_bytes in (max(37, size // 200), size // 3 + 1):
        assert read(path, patterns, block_bytes=block_bytes).comparable() == expected, block_bytes
    for cut in range(1, size, size // n_cuts + 1):
        assert read(path, patterns, grown_from=cut).comparable() == expected, cut


def folder_of(directory, weight_suffixes=()):
    """The directory as a refresh gives it to a layout."""
    listing = walk(Config(roots=(str(directory),)))
    return Dependencies().folder(str(directory), listing, weight_suffixes)
