"""Divides a track where its file holds one training after another, so that the rules can judge each."""

import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pipeline.grouping.outlines import Chunks, telling_series
from pipeline.metrics.positions import has_reached_plan, mark_at, positions_of
from pipeline.records import Points, Track
from pipeline.state.catalog import Mark
from pipeline.state.spool import Chunk

# Shorter launches may stop at one place by chance.
LEAST_POINTS_OF_A_WHOLE_TRAINING = 3


class _Launch(NamedTuple):
    """A stretch of a track's main curve, from one start at the beginning to the next."""

    first_record: int
    last_record: int
    first_position: float
    end: Mark
    first_value: float
    last_value: float
    n_points: int


class Part(NamedTuple):
    first_record: int
    track: Track
    chunks: Chunks


def divide(track: Track, chunks: Chunks, at_every_start: bool) -> list[Part]:
    """Cuts before each fresh start that follows a whole training. Empty if there is none."""
    launches = _launches(track, chunks[telling_series(track, chunks)[0]]) if chunks else []
    usual_ends = _usual_ends(launches, track)
    cuts: dict[int, bool] = {}
    for earlier, later in pairwise(launches):
        has_finished = _has_finished(earlier, later, track, chunks)
        is_repeat = earlier.end in usual_ends and _is_repeat(earlier, later, track)
        if at_every_start or has_finished or is_repeat:
            cuts[_first_record(earlier, later, track, chunks)] = has_finished
    return list(_parts(track, chunks, cuts)) if cuts else []


def _usual_ends(launches: list[_Launch], track: Track) -> set[Mark]:
    """A place where several launches stop is their planned length. Crashes are scattered.

    Where most launches of a framework's own log are scattered, one training was tried again and again, and
    two tries may well have been stopped after the same evaluation.
    """
    shared = {end: n for end, n in Counter(launch.end for launch in launches).items() if n > 1}
    return set(shared) if track.is_guess or 2 * sum(shared.values()) >= len(launches) else set()


def _launches(track: Track, chunks: list[Chunk]) -> list[_Launch]:
    launches: list[_Launch] = []
    previous = -np.inf
    for points in (chunk.load() for chunk in chunks):
        if (positions := positions_of(points, track)) is None:
            return []
        origin = launches[0].first_position if launches else positions[0]
        starts = np.flatnonzero(
            (positions <= origin) & (positions < np.append(previous, positions[:-1]))
        ).tolist()
        for start, end in pairwise(sorted({0, *starts, len(points)})):
            (first, last), (high, low) = (c[[start, end - 1]].tolist() for c in (points.record, points.value))
            launch = _Launch(
                first, last, positions[start], mark_at(points, track, end - 1), high, low, end - start
            )
            if launches and start == 0 and starts[:1] != [0]:
                so_far = launches.pop()
                n_points = so_far.n_points + launch.n_points
                launch = so_far._replace(last_record=last, end=launch.end, last_value=low, n_points=n_points)
            launches.append(launch)
        previous = positions[-1]
    return launches


def _has_finished(earlier: _Launch, later: _Launch, track: Track, chunks: Chunks) -> bool:
    closings = [*track.restarts_after_end]
    for index in (index for index in chunks if track.series[index].is_closing):
        closings += [record for chunk in chunks[index] for record in chunk.load().record.tolist()]
    has_logged_end = any(earlier.last_record < record <= later.first_record for record in closings)
    return has_logged_end or has_reached_plan(earlier.end, track)


def _is_repeat(earlier: _Launch, later: _Launch, track: Track) -> bool:
    """A step that only counts each epoch's batches also starts again, but its loss does not."""
    has_reset = abs(later.first_value - earlier.first_value) < abs(later.first_value - earlier.last_value)
    # A reader that guesses has already told steps from batches.
    return (has_reset or track.is_guess) and earlier.n_points >= LEAST_POINTS_OF_A_WHOLE_TRAINING


def _first_record(earlier: _Launch, later: _Launch, track: Track, chunks: Chunks) -> int:
    """Between two launches lie the closing scores of one, and the settings and baseline of the next."""
    records = [later.first_record, *(restart.record for restart in track.restarts)]
    for index, own in chunks.items():
        if not (track.series[index].is_closing or track.series[index].split == "test"):
            for points in (_between(chunk, earlier.last_record + 1, later.first_record) for chunk in own):
                if (positions := positions_of(points, track)) is not None:
                    records += points.record[positions <= later.first_position].tolist()
    return min(record for record in records if record > earlier.last_record)


def _between(chunk: Chunk, first_record: float, end_record: float) -> Points:
    points = chunk.load()
    return points[slice(*points.record.searchsorted((first_record, end_record)))]


def _parts(track: Track, chunks: Chunks, cuts: dict[int, bool]) -> Iterator[Part]:
    """`cuts` says, by the record that opens a part, whether the part before it finished."""
    starts = [0, *cuts]
    divided: list[Chunks] = [{} for _ in starts]
    for index, chunk in ((index, chunk) for index, own in chunks.items() for chunk in own):
        bounds = [*chunk.load().record.searchsorted(starts).tolist(), chunk.size]
        for part, (low, high) in zip(divided, pairwise(bounds), strict=True):
            if high > low:
                part.setdefault(index, []).append(Chunk(high - low, partial(_rows, chunk, low, high)))
    # A launch's time comes before its first point, and after the last point of the part before it.
    ends = [_last_time(part) for part in divided[:-1]]
    for number, (start, end) in enumerate(pairwise([*starts, sys.maxsize])):
        own = replace(
            track,
            restarts=[restart for restart in track.restarts if start <= restart.record < end],
            saves=[save for save in track.saves if start <= (save.record or starts[-1]) < end],
            launches=[time for time in track.launches if bisect_right(ends, time) == number],
        )
        if end in cuts:
            own.outcome, own.error, own.error_line = "finished" if cuts[end] else None, None, None
            own.claim = None
        yield Part(start, own, divided[number])


def _rows(chunk: Chunk, low: int, high: int) -> Points:
    return chunk.load()[low:high]


def _last_time(chunks: Chunks) -> float:
    times = (own[-1].load().time for own in chunks.values())
    return max((float(np.nan_to_num(time[-1])) for time in times if time is not None), default=0.0)
