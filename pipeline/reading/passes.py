"""Drives a reader over a file, from its start or from where an earlier pass stopped."""

from dataclasses import dataclass, field, replace

import msgspec
import pyarrow as pa

from pipeline.reading.format import Format
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader, Reader, StartOver
from pipeline.reading.source import BLOCK_BYTES, Source, plain_name
from pipeline.records import Points, Rejection, Track

POINTS_PER_PASS = 2_000_000


class Cursor(msgspec.Struct):
    """A streaming reader's whole state after the last complete record."""

    offset: int
    reader: bytes
    tracks: bytes
    n_points: dict[str, dict[int, int]]
    """By track key and series. Points past these counts came from an unfinished tail."""
    n_rejections: int


@dataclass
class Pass:
    """What one pass added to the passes before it. `tracks` is complete each time."""

    tracks: dict[str, Track]
    points: list[tuple[str, int, Points]] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    cursor: Cursor | None = None
    is_done: bool = True
    has_started_over: bool = False
    """Later lines changed what earlier ones meant, so the passes before this one are void."""
    utterances: dict[tuple[str, int], pa.Table] = field(default_factory=dict)


def read_pass(
    source: Source, log_format: Format, cursor: Cursor | None = None, block_bytes: int = BLOCK_BYTES
) -> Pass:
    """Reads on from `cursor`. It stops once it holds many points, so that memory stays bounded."""
    try:
        return _pass(source, log_format.framework, log_format.reader(), cursor, block_bytes)
    except StartOver as again:
        return replace(
            _pass(source, log_format.framework, again.reader, None, block_bytes), has_started_over=True
        )


def _pass(source: Source, framework: str, reader: Reader, cursor: Cursor | None, block_bytes: int) -> Pass:
    tracks = msgspec.msgpack.decode(cursor.tracks, type=dict[str, Track]) if cursor else None
    out = Output(plain_name(source.path), framework, tracks)
    if isinstance(reader, DocumentReader):
        reader.read(source, out)
        return Pass(out.tracks, list(out.drain()), out.rejections, utterances=out.utterances)

    before = cursor or Cursor(0, b"", b"", {}, 0)
    fresh = reader
    if cursor:
        reader = msgspec.msgpack.decode(cursor.reader, type=type(reader))
    if reader.survey(source) and cursor:
        raise StartOver(fresh)
    result = Pass(out.tracks, rejections=out.rejections)
    offset, rest, n_held = before.offset, b"", 0
    for block in source.blocks(offset, block_bytes):
        if n_held >= POINTS_PER_PASS:
            result.is_done = False
            break
        data = rest + block if rest else block
        n_taken = reader.feed(data, out)
        offset, rest = offset + n_taken, data[n_taken:]
        for item in out.drain():
            result.points.append(item)
            n_held += len(item[2])

    counts = {key: dict(by_series) for key, by_series in before.n_points.items()}
    for key, index, points in result.points:
        by_series = counts.setdefault(key, {})
        by_series[index] = by_series.get(index, 0) + len(points)
    encode = msgspec.msgpack.encode
    n_rejections = before.n_rejections + len(out.rejections)
    result.cursor = Cursor(offset, encode(reader), encode(out.tracks), counts, n_rejections)
    if result.is_done:
        reader.finish(rest, out)
        result.points.extend(out.drain())
    parts: dict[tuple[str, int], list[Points]] = {}
    for key, index, points in result.points:
        parts.setdefault((key, index), []).append(points)
    result.points = [(key, index, Points.concat(found)) for (key, index), found in parts.items()]
    return result
