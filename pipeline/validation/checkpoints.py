"""A run's checkpoints: those that its logs name, and those on disk that are its own."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from pipeline.filesystem import MEANINGFUL_GAP_S
from pipeline.metrics.positions import EPOCH_END, distance, known, whole_epochs
from pipeline.reading.layout import Evaluation, Folder, Layout
from pipeline.records import Checkpoint, Points
from pipeline.state.catalog import Mark, TrackEntry
from pipeline.validation.attempts.leading_curve import Attempt
from pipeline.validation.facts import furthest
from pipeline.validation.run_series import Fate, RunChunk, RunSeries

# Weights are on disk this soon after the record of their step.
SAVING_S = 600.0


@dataclass(frozen=True)
class _History:
    all_series: Sequence[RunSeries]
    points_of: Callable[[RunChunk], Points]

    def evaluations(self) -> list[Evaluation]:
        return self._evaluations

    @cached_property
    def _evaluations(self) -> list[Evaluation]:
        found: dict[tuple[float, ...], Evaluation] = {}
        for series in (s for s in self.all_series if s.curve.split == "valid" and not s.curve.variant):
            raw_name = series.as_read.raw_name
            for chunk in series.chunks:
                points = self.points_of(chunk)
                epochs = whole_epochs(points, series.entry.track)
                for row, value in enumerate(points.value.tolist()):
                    places = (known(column, row) for column in (points.step, epochs, points.batch))
                    step, epoch, batch = (None if at is None else int(at) for at in places)
                    place = (step,) if step is not None else (epoch or 0, np.inf if batch is None else batch)
                    found.setdefault(place, Evaluation(step, epoch, {})).raw_values[raw_name] = value
        return [found[place] for place in sorted(found, key=lambda place: (found[place].epoch or 0, place))]


def found_in(
    folders: Sequence[Folder], layout: Layout, all_series: Sequence[RunSeries]
) -> Iterator[Checkpoint | None]:
    """Where a run has several folders, a name such as `last.ckpt` is placed by its own folder's log."""
    if not layout.find_checkpoints:
        return
    if len(folders) == 1:
        yield from layout.find_checkpoints(folders[0], _History(all_series, RunChunk.live))
        return
    for folder in folders:
        own = [series for series in all_series if series.entry.home == folder.path]
        logged = _History(own, lambda chunk: chunk.load())
        standing = _History(own, lambda chunk: chunk.load()[~chunk.having(Fate.SUPERSEDED)])
        undone = {e.step for e in logged.evaluations()} - {e.step for e in standing.evaluations()}
        for found in filter(None, layout.find_checkpoints(folder, logged)):
            yield replace(found, step=None, epoch=None) if found.step in undone else found


def _place(checkpoint: Checkpoint) -> Mark:
    return Mark(checkpoint.step, None if checkpoint.epoch is None else checkpoint.epoch + EPOCH_END)


def _has_reached(place: Mark, start: Mark) -> bool:
    gap = distance(start, place)
    if gap == 0 and place.epoch is not None and start.epoch is not None:
        # An epoch may open at the step that closed the one before.
        return int(place.epoch) >= int(start.epoch)
    return gap is not None and gap >= 0


def _earliest(one: Mark, other: Mark) -> Mark:
    axes = ((one.step, other.step), (one.epoch, other.epoch))
    return Mark(*(min((at for at in axis if at is not None), default=None) for axis in axes))


def _logged(tracks: Sequence[TrackEntry], attempts: Sequence[Attempt]) -> Iterator[tuple[Checkpoint, bool]]:
    """Each save in log order, with whether a later attempt went back past it."""
    orders = {entry: order for order, entry in enumerate(tracks)}
    told = [attempt for attempt in attempts if attempt.first.series.entry in orders]
    starts = [(orders[a.first.series.entry], (a.restart or a.first).record) for a in told]
    redone_from = list(accumulate((a.start for a in reversed(told)), _earliest, initial=Mark()))[::-1]
    for entry, order in orders.items():
        is_comparable = bool(told) and told[0].first.series.entry.format == entry.format
        for save in entry.track.saves:
            is_placed = is_comparable and save.record is not None
            start = redone_from[bisect_right(starts, (order, save.record))] if is_placed else Mark()
            yield save, _has_reached(_place(save), start)


def _stale_names(all_series: Sequence[RunSeries]) -> dict[str, bool]:
    """By name, for each checkpoint with a log saved beside it: whether that log's end was superseded."""
    abandoned: set[tuple[object, ...]] = set()
    beside = [s for s in all_series if s.entry.track.saved_with and s.entry.is_present]
    for series in (s for s in all_series if beside and not s.curve.is_aside):
        for chunk in (chunk for chunk in series.chunks if chunk.fates is not None):
            abandoned.update(_identities(series, chunk.load()[chunk.having(Fate.SUPERSEDED)]))
    verdicts: dict[str, bool] = {}
    for series in beside:
        # A longer copy of the same attempt may be the one that holds the superseded points.
        is_stale = not abandoned.isdisjoint(_identities(series, series.chunks[-1].load()[-1:]))
        name = series.entry.track.saved_with or ""
        verdicts[name] = verdicts.get(name, False) or is_stale
    return verdicts


def _identities(series: RunSeries, points: Points) -> Iterator[tuple[object, ...]]:
    for row, value in enumerate(points.value.tolist() if series.curve.metric == "loss" else ()):
        place = known(points.step, row), known(points.epoch, row)
        yield series.log_format.name, series.curve, place, repr(value)


def _out_of_order(on_disk: Sequence[Checkpoint]) -> list[Checkpoint]:
    """The snapshots that may lie no further on than one that was saved before them."""
    snapshots = [c for c in on_disk if c.kind == "snapshot"]
    placed = [c for c in on_disk if (c.step, c.epoch) != (None, None)]
    axis = next((a for a in ("step", "epoch") if all(getattr(c, a) is not None for c in placed)), None)
    if axis is None or (axis == "epoch" and any(c.step is not None for c in placed)):
        return snapshots
    by_time = sorted(placed, key=lambda c: (c.modified_at or 0, getattr(c, axis)))
    furthest_before = accumulate((getattr(c, axis) for c in by_time), max, initial=-1)
    return [
        c
        for c, at in zip(by_time, furthest_before, strict=False)
        if c.kind == "snapshot" and getattr(c, axis) <= at
    ]


def _was_left_behind(
    checkpoint: Checkpoint, attempts: Sequence[Attempt], out_of_order: Sequence[Checkpoint], end: Mark
) -> bool:
    """Whether an attempt went back past weights that no log names, and did not save them again."""
    place, saved_at = _place(checkpoint), checkpoint.modified_at
    if saved_at is None:
        return False
    newer = (c for c in out_of_order if (c.modified_at or 0) > saved_at + MEANINGFUL_GAP_S)
    newer_but_earlier = [other for other in map(_place, newer) if _has_reached(place, other)]
    for attempt in (attempt for attempt in attempts if _has_reached(place, attempt.start)):
        last, first = attempt.last, attempt.first
        if (distance(attempt.start, last.mark) or 0) > 0 or first.mark == last.mark:
            is_not_reached_again = (distance(end, last.mark) or 0) > 0 and not _has_reached(end, place)
            has_clock = first.series.entry.track.has_utc_clock
            restarted_at = min(last.time + SAVING_S, first.time or 0) if has_clock and last.time else 0
            if is_not_reached_again or saved_at < restarted_at:
                return True
        is_older_than_log = last.series.entry.file.modified_at > saved_at + MEANINGFUL_GAP_S
        if is_older_than_log and any(_has_reached(other, attempt.start) for other in newer_but_earlier):
            return True
    return False


def run_checkpoints(
    tracks: Sequence[TrackEntry],
    all_series: Sequence[RunSeries],
    attempts: Sequence[Attempt],
    on_disk: Sequence[Checkpoint],
) -> list[tuple[Checkpoint, bool]]:
    """Each checkpoint, with whether it belongs to an abandoned attempt."""
    logged: dict[str, tuple[Checkpoint, bool]] = {}
    for named, is_abandoned in _logged(tracks, attempts):
        # A name that was used again, such as `ckpt.pt`, holds the last save.
        logged[named.name] = named, is_abandoned
    stale, end, out_of_order = _stale_names(all_series), furthest(tracks), _out_of_order(on_disk)
    found = []
    for checkpoint in on_disk:
        name = checkpoint.name
        save, is_abandoned = logged.pop(name, (None, False))
        if save:
            step = checkpoint.step if save.step is None else save.step
            epoch = checkpoint.epoch if save.epoch is None else save.epoch
            checkpoint = replace(checkpoint, step=step, epoch=epoch)
        if name in stale:
            is_abandoned = stale[name] or is_abandoned
        elif attempts and (save is None or save.record is None):
            is_abandoned = _was_left_behind(checkpoint, attempts, out_of_order, end)
        found.append((checkpoint, is_abandoned))
    return found + list(logged.values())
