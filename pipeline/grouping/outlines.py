"""Sums up a track's points, so that it can be grouped without loading them."""

import math

from pipeline.metrics.names import Vocabulary
from pipeline.metrics.positions import known, mark_at, positions_of
from pipeline.reading.format import Format
from pipeline.records import Grain, Points, Series, Split, Track
from pipeline.state.catalog import Description, Mark, Opening, Outline, TrackEntry
from pipeline.state.spool import Chunk

OPENING_POINTS = 6
MOST_CURVES = 4
VALID_LOSS = ("valid", "", "loss")
# Outlines are stored, so they must not depend on the configuration.
_NAMES = Vocabulary({})

Chunks = dict[int, list[Chunk]]
"""A track's points, by index into its series."""


def outline_of(track: Track, chunks: Chunks) -> Outline:
    if not chunks:
        return Outline()
    openings, times, ends, last_valid_loss = [], [], [], None
    for index in telling_series(track, chunks):
        series, parts = track.series[index], chunks[index]
        first = parts[0].load()
        last = parts[-1].load() if len(parts) > 1 else first
        if len(first) < OPENING_POINTS and len(parts) > 1:
            first = Points.concat([chunk.load() for chunk in parts[:OPENING_POINTS]])
        for start in _fresh_starts(first, track):
            values = first.value[start : start + OPENING_POINTS].tolist()
            marks = (mark_at(first, track, row) for row in range(start, start + len(values)))
            openings.append(Opening(curve_of(series), tuple(marks), tuple(values)))
        times += [time for time in (known(first.time, 0), known(last.time, -1)) if time is not None]
        ends.append(mark_at(last, track, -1))
        if curve_of(series)[:3] == VALID_LOSS and last_valid_loss is None and math.isfinite(last.value[-1]):
            last_valid_loss = float(last.value[-1])
    # In whole microseconds, as they are stored, so that stored points give the same outline.
    times = [round(time * 1e6) / 1e6 for time in times if math.isfinite(time * 1e6)]
    first_time, last_time = min(times, default=None), max(times, default=None)
    n_points = sum(chunk.size for parts in chunks.values() for chunk in parts)
    is_closed = any(track.series[index].is_closing for index in chunks)
    begin = openings[0].marks[0]
    return Outline(
        tuple(openings), begin, ends[0], first_time, last_time, n_points, is_closed, last_valid_loss
    )


def curve_of(series: Series) -> tuple[Split, str, str, Grain]:
    return series.split, series.dataset, _NAMES.metric_name(series.name), series.grain


def telling_series(track: Track, chunks: Chunks, most: int = MOST_CURVES) -> list[int]:
    """The training's own quality curves, losses first; failing those, the best that there is."""
    ranked = []
    for index, parts in chunks.items():
        series, size = track.series[index], sum(chunk.size for chunk in parts)
        metric = _NAMES.metric_name(series.name)
        flaws = (series.is_summary or bool(series.variant), not _NAMES.direction(metric))
        ranked.append((flaws, metric != "loss", series.split != "train", -size, series.raw_name, index))
    ranked.sort()
    return [item[-1] for item in ranked if not any(item[0])][:most] or [ranked[0][-1]]


def _fresh_starts(points: Points, track: Track) -> list[int]:
    """The first row, and the last at which training began again: other files may hold only that attempt."""
    positions = positions_of(points, track)
    if positions is None:
        return [0]
    (returns,) = (positions <= positions[0]).nonzero()
    is_back = len(returns) > 1 and positions[: returns[-1]].max() > positions[0]
    return [0, int(returns[-1])] if is_back else [0]


def set_description(entry: TrackEntry, description: Description, log_format: Format) -> None:
    """Also sets what the catalog holds of it, by which tracks are found without their descriptions."""
    outline = description.outline
    entry.description = description
    entry.first_loss, entry.last_valid_loss = _first_loss(outline), outline.last_valid_loss
    is_unplaced = outline.start == Mark() and not (log_format.framework or entry.identity)
    entry.may_be_excerpt = outline.last_valid_loss is not None and (
        log_format.uses_other_formats or is_unplaced
    )


def _first_loss(outline: Outline) -> float | None:
    value = outline.openings[0].values[0] if outline.openings else None
    return value if value is not None and math.isfinite(value) else None
