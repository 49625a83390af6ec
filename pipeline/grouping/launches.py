"""Divides a track where its file holds one training after another, so that the rules can judge each."""

import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pipeline.grouping.agreement import has_collapsed
from pipeline.grouping.outlines import Chunks, telling_series
from pipeline.grouping.plans import ends_at_plan, with_plan_of
from pipeline.metrics.positions import (
    distance,
    epoch_positions,
    has_reached_plan,
    is_complete,
    mark_at,
    positions_of,
    repeated_starts,
)
from pipeline.records import Floats, Points, Track, or_nan
from pipeline.state.catalog import Mark
from pipeline.state.spool import Chunk

# Shorter launches may stop at one place by chance.
LEAST_POINTS_OF_A_WHOLE_TRAINING = 3
# A first point lies one logging interval into training, but for rounding.
_FIRST_STRIDES = 1.5
_MOST_RESUMES_JUDGED = 20


class _Launch(NamedTuple):
    """A stretch of one curve, from one start at the beginning to the next."""

    first_record: int
    last_record: int
    curve: int
    start: Mark
    end: Mark
    first_value: float
    last_value: float
    n_points: int
    has_collapsed: bool
    """It starts midway, but is back at the values of an untrained model."""


class Part(NamedTuple):
    first_record: int
    track: Track
    chunks: Chunks


def divide(
    track: Track,
    chunks: Chunks,
    at_every_start: bool,
    settings: Callable[[], list[Track]],
    settings_changes: Callable[[], list[int]],
) -> list[Part]:
    """Cuts before each fresh start that follows a whole training or another kind. Empty if there is none.

    `settings` gives what the settings files say now and said before, since each launch may rewrite them.
    `settings_changes` gives the records from which they said something else. The next fresh start is cut too.
    """
    launches = _all_launches(track, chunks) if chunks else []
    plans = [with_plan_of(said, track) for said in settings()] if launches[1:] else []
    changes = settings_changes() if launches[1:] else []
    usual_ends = _usual_ends(launches, track)
    first_records = {launch.curve: launch.first_record for launch in reversed(launches)}
    last_records = {launch.curve: launch.last_record for launch in launches}
    cuts: dict[int, bool] = {}
    for earlier, later in pairwise(launches):
        has_finished = _has_finished(earlier, later, track, chunks)
        is_long = earlier.n_points >= LEAST_POINTS_OF_A_WHOLE_TRAINING
        is_repeat = earlier.end in usual_ends and is_long and _has_reset(earlier, later, track)
        is_other = later.has_collapsed or last_records[earlier.curve] < first_records[later.curve]
        is_other |= any(
            earlier.first_record < record <= later.first_record for record in changes
        ) and _has_reset(earlier, later, track)
        reached = [
            plan
            for plan in plans
            if has_reached_plan(earlier.end, plan) and _has_reset(earlier, later, track)
        ]
        has_finished |= any(ends_at_plan(earlier.end, plan) for plan in reached)
        if at_every_start or has_finished or is_repeat or is_other or reached:
            cuts[_first_record(earlier, later, track, chunks)] = has_finished
    return list(_parts(track, chunks, cuts)) if cuts else []


def _usual_ends(launches: list[_Launch], track: Track) -> set[Mark]:
    """A place where several launches stop is their planned length. Crashes are scattered.

    Where most launches of a framework's own log are scattered, one training was tried again and again, and
    two tries may well have been stopped after the same evaluation.
    """
    shared = {end: n for end, n in Counter(launch.end for launch in launches).items() if n > 1}
    return set(shared) if track.is_guess or 2 * sum(shared.values()) >= len(launches) else set()


def _all_launches(track: Track, chunks: Chunks) -> list[_Launch]:
    """Those of the main curve, and of other curves where a training does not log that one."""
    main, *others = telling_series(track, chunks, len(chunks))
    launches = _launches(track, main, chunks[main])
    for index in others if launches and (track.is_guess or track.restarts_after_end) else ():
        firsts, lasts = (sorted(ends) for ends in zip(*(launch[:2] for launch in launches), strict=True))
        launches += (
            launch
            for launch in _launches(track, index, chunks[index])
            if launch.n_points >= LEAST_POINTS_OF_A_WHOLE_TRAINING
            and bisect_right(firsts, launch.last_record) == bisect_left(lasts, launch.first_record)
        )
    joined: list[_Launch] = []
    for launch in sorted(launches, key=lambda launch: launch.first_record):
        if joined and _is_same_launch(joined[-1], launch, track):
            joined[-1] = joined[-1]._replace(
                last_record=launch.last_record, end=launch.end, curve=launch.curve
            )
        else:
            joined.append(launch)
    return joined


def _is_same_launch(earlier: _Launch, later: _Launch, track: Track) -> bool:
    """Another curve may carry a training on, or score its checkpoints afterwards."""
    if earlier.curve == later.curve:
        return False
    is_rescoring = track.series[earlier.curve].split == "train" != track.series[later.curve].split
    return is_rescoring or (distance(earlier.end, later.start) or 0) >= 0


def _launches(track: Track, index: int, chunks: list[Chunk]) -> list[_Launch]:
    if (starts := _starts(track, chunks)) is None:
        return []
    edges = list(accumulate((chunk.size for chunk in chunks), initial=0))

    def point(row: int) -> Points:
        nth = bisect_right(edges, row) - 1
        return chunks[nth].load()[row - edges[nth] : row - edges[nth] + 1]

    launches = []
    for start, end in pairwise(sorted({0, *starts, edges[-1]})):
        first, last = point(start), point(end - 1)
        launches.append(
            _Launch(
                first_record=first.record.item(),
                last_record=last.record.item(),
                curve=index,
                start=mark_at(first, track, 0),
                end=mark_at(last, track, 0),
                first_value=first.value.item(),
                last_value=last.value.item(),
                n_points=end - start,
                has_collapsed=starts.get(start, False),
            )
        )
    return launches


def _starts(track: Track, chunks: list[Chunk]) -> dict[int, bool] | None:
    """The rows that open a later launch, and whether only the values show it. None without positions."""
    previous, is_rising = -np.inf, True
    for chunk in chunks:
        if (own := _positions(chunk.load(), track)) is None:
            return None
        is_rising &= not (own[0] <= previous or (own[1:] <= own[:-1]).any())
        previous = own[-1]
    # Only then is the whole curve held in memory.
    return {} if is_rising else _starts_in_whole(track, chunks)


def _positions(points: Points, track: Track) -> Floats | None:
    """Epochs, where only some of the points have a step."""
    is_by_epoch = not is_complete(points.step) and is_complete(points.epoch)
    return epoch_positions(points, track) if is_by_epoch else positions_of(points, track)


def _starts_in_whole(track: Track, chunks: list[Chunk]) -> dict[int, bool]:
    is_by_epoch = all(is_complete(chunk.load().epoch) for chunk in chunks)
    is_by_epoch &= not all(is_complete(chunk.load().step) for chunk in chunks)
    axis = epoch_positions if is_by_epoch else positions_of
    positions = np.concatenate([or_nan(axis(c.load(), track), c.size) for c in chunks])
    origin, rows = positions[0], np.flatnonzero(positions[1:] < positions[:-1]) + 1
    is_fresh = positions[rows] <= origin
    # It may log less often than the first did. A resume with the old interval is at the second point.
    is_near = positions[rows] <= _FIRST_STRIDES * (positions.take(rows + 1, mode="clip") - positions[rows])
    is_fresh |= is_near & (
        bool(track.is_guess or track.restarts_after_end) | (positions[rows] != positions[1])
    )
    starts = dict.fromkeys(rows[is_fresh].tolist(), False)
    if track.is_guess and track.restarts_after_end:
        starts |= dict.fromkeys(repeated_starts(positions), False)
    if not (track.framework or is_fresh.all()):
        values = np.concatenate([chunk.load().value for chunk in chunks])
        for row in rows[~is_fresh][:_MOST_RESUMES_JUDGED].tolist():
            own = slice(max((start for start in starts if start < row), default=0), row)
            if has_collapsed(values[own][positions[own] <= positions[row]], values[row:]):
                starts[row] = True
    return starts


def _has_finished(earlier: _Launch, later: _Launch, track: Track, chunks: Chunks) -> bool:
    closings = [*track.restarts_after_end]
    for index in (index for index in chunks if track.series[index].is_closing):
        closings += [record for chunk in chunks[index] for record in chunk.load().record.tolist()]
    has_logged_end = any(earlier.last_record < record <= later.first_record for record in closings)
    return has_logged_end or has_reached_plan(earlier.end, track)


def _has_reset(earlier: _Launch, later: _Launch, track: Track) -> bool:
    """A step that only counts each epoch's batches also starts again, but its loss does not."""
    has_reset = abs(later.first_value - earlier.first_value) < abs(later.first_value - earlier.last_value)
    # A reader that guesses has already told steps from batches.
    return has_reset or track.is_guess


def _first_record(earlier: _Launch, later: _Launch, track: Track, chunks: Chunks) -> int:
    """Between two launches lie the closing scores of one, and the settings and baseline of the next."""
    records = [later.first_record, *(restart.record for restart in track.restarts)]
    for index, own in chunks.items():
        if not (track.series[index].is_closing or track.series[index].split == "test"):
            for points in (_between(chunk, earlier.last_record + 1, later.first_record) for chunk in own):
                is_by_epoch = later.start.step is None and points.epoch is not None
                positions = (epoch_positions if is_by_epoch else positions_of)(points, track)
                start = later.start.epoch if later.start.step is None else later.start.step
                if positions is not None and start is not None:
                    records += points.record[positions <= start].tolist()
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
