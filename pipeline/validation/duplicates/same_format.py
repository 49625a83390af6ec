"""Sets aside what files of one format repeat: checkpoint copies, rewritten files, other ranks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pipeline.filesystem import MEANINGFUL_GAP_S
from pipeline.metrics.positions import positions_of
from pipeline.records import Mask
from pipeline.state.catalog import TrackEntry
from pipeline.validation.run_series import Fate, RunChunk, RunSeries, by_curve

_MIX, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)


def drop_copies(all_series: Sequence[RunSeries]) -> None:
    """Takes the series of one format."""
    if all_series[0].entry is all_series[-1].entry:
        return
    lowest_rank = min(series.entry.track.rank for series in all_series)
    for chunk in (chunk for s in all_series if s.entry.track.rank != lowest_rank for chunk in s.chunks):
        chunk.condemn(np.ones(chunk.size, bool), Fate.DUPLICATE, "only the lowest rank's values count")
    if all_series[0].log_format.is_copy:
        _put_newest_copy_last(all_series)
        excerpts = set()
    else:
        excerpts = _excerpts(all_series)
    for same in by_curve(all_series):
        best_first = sorted(same, key=lambda series: (series.entry in excerpts, -series.order))
        for chunk, is_repeat in _repeats(best_first):
            chunk.condemn(is_repeat, Fate.REPEATED, "it repeats a value that does not count")


def _fingerprints(chunk: RunChunk, first_row: int, with_time: bool) -> NDArray[np.uint64]:
    """Equal for points with the same position, time and value, to the bit."""
    points = chunk.load()
    position = positions_of(points, chunk.series.entry.track)
    if position is None:
        position = np.arange(first_row, first_row + len(points), dtype=np.float64)
    mixed = np.zeros(len(points), np.uint64)
    # Times come back from the warehouse in whole microseconds.
    times = (
        np.full(len(points), np.nan) if points.time is None or not with_time else np.rint(points.time * 1e6)
    )
    for column in (position, points.value, times):
        bits = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)
        mixed = (mixed ^ bits) * _MIX
        mixed ^= mixed >> _SHIFT
    return mixed


def _all_fingerprints(series: RunSeries, with_time: bool = True) -> list[NDArray[np.uint64]]:
    starts = np.cumsum([0, *(chunk.size for chunk in series.chunks)])
    return [
        _fingerprints(chunk, int(start), with_time)
        for chunk, start in zip(series.chunks, starts, strict=False)
    ]


def _are_apart_in_time(entries: Sequence[TrackEntry]) -> bool:
    spans = sorted((entry.outline.first_time or 0, entry.outline.last_time or np.inf) for entry in entries)
    return all(earlier[1] < later[0] for earlier, later in pairwise(spans))


def _repeats(all_series: Sequence[RunSeries]) -> Iterator[tuple[RunChunk, Mask]]:
    """Takes series of one curve, and finds the points that a series before theirs holds too."""
    if len(all_series) < 2 or _are_apart_in_time([series.entry for series in all_series]):
        return
    # A console may show the lines of a log file without their clock.
    with_time = all(series.entry.outline.first_time is not None for series in all_series)
    seen = np.sort(np.concatenate(_all_fingerprints(all_series[0], with_time)))
    for series in all_series[1:]:
        for chunk, prints in zip(series.chunks, _all_fingerprints(series, with_time), strict=True):
            is_seen = seen[np.minimum(np.searchsorted(seen, prints), len(seen) - 1)] == prints
            yield chunk, is_seen
            if not is_seen.all():
                seen = np.sort(np.concatenate((seen, np.sort(prints[~is_seen]))), kind="stable")


def _excerpts(all_series: Sequence[RunSeries]) -> set[TrackEntry]:
    """Files that only repeat a part of an earlier one, as `head` or a backup makes. They are no attempt."""
    standing = [series for series in all_series if series.entry.file.presence != "overwritten"]
    excerpts, longest = set(), 0
    for entry in dict.fromkeys(series.entry for series in standing):
        if entry.outline.n_points < longest:
            excerpts.add(entry)
        longest = max(longest, entry.outline.n_points)
    for same in by_curve(standing):
        if any(series.entry in excerpts for series in same):
            repeated = {chunk for chunk, is_repeat in _repeats(same) if is_repeat.all()}
            excerpts -= {series.entry for series in same if not repeated.issuperset(series.chunks)}
    return excerpts


def _put_newest_copy_last(all_series: Sequence[RunSeries]) -> None:
    """The longest history counts, unless a shorter one was written later and departs from it."""
    entries = {series.entry: series.order for series in all_series}
    longest = max(entries, key=entries.__getitem__)
    newest = max(entries, key=lambda entry: (entry.is_present, entry.file.modified_at))
    is_newer = newest.file.modified_at > longest.file.modified_at + MEANINGFUL_GAP_S
    if not is_newer and not (longest.file.presence == "overwritten" and newest.is_present):
        return
    held = {s.curve: np.concatenate(_all_fingerprints(s)) for s in all_series if s.entry is longest}
    own = [series for series in all_series if series.entry is newest]
    shared = [series for series in own if series.curve in held and not series.curve.is_aside]
    if not all(np.isin(np.concatenate(_all_fingerprints(s)), held[s.curve]).all() for s in shared):
        for series in own:
            series.order = entries[longest] + 1
