"""A run's checkpoints: those that its logs name, and those on disk that are its own."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from pipeline import storage
from pipeline.catalog import Mark, TrackEntry
from pipeline.discovery.ordering import MEANINGFUL_GAP_S
from pipeline.reading.layout import Evaluation, Folder, Layout
from pipeline.records import Checkpoint, Points
from pipeline.validation.attempts import Relaunch
from pipeline.validation.pieces import Fate, Piece, Strand
from pipeline.validation.positions import EPOCH_END, distance, known, whole_epochs

SAVING_S = 600.0


@dataclass(frozen=True)
class _History:
    strands: Sequence[Strand]
    points_of: Callable[[Piece], Points]

    def evaluations(self) -> list[Evaluation]:
        found: dict[tuple[float, ...], Evaluation] = {}
        for strand in (s for s in self.strands if s.curve.split == "valid" and not s.curve.variant):
            for piece in strand.pieces:
                points = self.points_of(piece)
                epochs = whole_epochs(points, strand.entry.track)
                for row, value in enumerate(points.value.tolist()):
                    step, epoch, batch = (
                        known(column, row) for column in (points.step, epochs, points.batch)
                    )
                    place = (step,) if step is not None else (epoch or 0, np.inf if batch is None else batch)
                    blank = Evaluation(
                        None if step is None else int(step), None if epoch is None else int(epoch), {}
                    )
                    found.setdefault(place, blank).raw_values[strand.series.raw_name] = value
        return [found[place] for place in sorted(found, key=lambda place: (found[place].epoch or 0, place))]


def found_in(
    folders: Sequence[Folder], layout: Layout, strands: Sequence[Strand]
) -> Iterator[Checkpoint | None]:
    """Where a run has several folders, a name such as `last.ckpt` is placed by its own folder's log."""
    if not layout.find_checkpoints:
        return
    if len(folders) == 1:
        yield from layout.find_checkpoints(folders[0], _History(strands, Piece.live))
        return
    for folder in folders:
        own = [strand for strand in strands if strand.entry.home == folder.path]
        logged = _History(own, lambda piece: piece.chunk.load())
        standing = _History(own, lambda piece: piece.chunk.load()[~piece.having(Fate.SUPERSEDED)])
        undone = {e.step for e in logged.evaluations()} - {e.step for e in standing.evaluations()}
        for found in filter(None, layout.find_checkpoints(folder, logged)):
            yield replace(found, step=None, epoch=None) if found.step in undone else found


def name_of(checkpoint: Checkpoint) -> str:
    return re.split(r"[/\\]", checkpoint.path.rstrip("/\\"))[-1]


def _is_within(checkpoint: Checkpoint, start: Mark, end: Mark | None = None) -> bool:
    place = Mark(checkpoint.step, None if checkpoint.epoch is None else checkpoint.epoch + EPOCH_END)
    past_start, before_end = distance(start, place), 0 if end is None else distance(place, end)
    return past_start is not None and before_end is not None and past_start >= 0 and before_end >= 0


def _logged(group: Sequence[TrackEntry], relaunches: Sequence[Relaunch]) -> Iterator[tuple[Checkpoint, bool]]:
    """Each save in log order, with whether a later attempt went back past it."""
    for position, entry in enumerate(group):
        for save in entry.track.saves:
            is_abandoned = False
            for relaunch in relaunches if save.record is not None else ():
                first = relaunch.rewind.first
                if first.strand.entry.file.format == entry.file.format and save.record is not None:
                    seam = relaunch.rewind.marker.record if relaunch.rewind.marker else first.record
                    is_before = (position, save.record) < (group.index(first.strand.entry), seam)
                    is_abandoned |= is_before and _is_within(save, relaunch.start)
            yield save, is_abandoned


def _stale_names(strands: Sequence[Strand]) -> dict[str, bool]:
    """For checkpoints with a log of their own beside them: whether its last points were superseded."""
    abandoned: set[tuple[object, ...]] = set()
    beside = [s for s in strands if s.entry.track.saved_with and s.entry.file.presence == "present"]
    for strand in (s for s in strands if beside and not s.curve.is_aside):
        for piece in (piece for piece in strand.pieces if piece.fates is not None):
            abandoned.update(_identities(strand, piece.chunk.load()[piece.having(Fate.SUPERSEDED)]))
    verdicts: dict[str, bool] = {}
    for strand in beside:
        # A longer copy of the same attempt may be the one that holds the superseded points.
        is_stale = not abandoned.isdisjoint(_identities(strand, strand.pieces[-1].chunk.load()[-1:]))
        name = strand.entry.track.saved_with or ""
        verdicts[name] = verdicts.get(name, False) or is_stale
    return verdicts


def _identities(strand: Strand, points: Points) -> Iterator[tuple[object, ...]]:
    for row, value in enumerate(points.value.tolist() if strand.curve.metric == "loss" else ()):
        yield (
            strand.log_format.name,
            strand.curve,
            known(points.step, row),
            known(points.epoch, row),
            repr(value),
        )


def _was_not_saved_again(
    checkpoint: Checkpoint, relaunch: Relaunch, on_disk: Sequence[Checkpoint], end: Mark
) -> bool:
    rewind, saved_at = relaunch.rewind, checkpoint.modified_at
    if saved_at is None or not _is_within(checkpoint, relaunch.start):
        return False
    went_back = (distance(relaunch.start, rewind.last.mark) or 0) > 0 or rewind.first.mark == rewind.last.mark
    if (
        went_back
        and (distance(end, rewind.last.mark) or 0) > 0
        and not _is_within(checkpoint, Mark(0, 0), end)
    ):
        return True
    if went_back and rewind.last.time and rewind.first.strand.entry.track.has_utc_clock:
        # Weights are saved just after the record of their step.
        relaunched_at = min(rewind.last.time + SAVING_S, rewind.first.time or 0)
        if saved_at < relaunched_at:
            return True
    place = Mark(checkpoint.step, None if checkpoint.epoch is None else checkpoint.epoch + EPOCH_END)
    earlier = (
        other for other in on_disk if other.kind == "snapshot" and _is_within(other, relaunch.start, place)
    )
    is_written_then = rewind.last.strand.entry.file.modified_at > saved_at + MEANINGFUL_GAP_S
    return is_written_then and any(
        (other.modified_at or 0) > saved_at + MEANINGFUL_GAP_S for other in earlier
    )


def run_checkpoints(
    group: Sequence[TrackEntry],
    strands: Sequence[Strand],
    relaunches: Sequence[Relaunch],
    on_disk: Sequence[Checkpoint],
    end: Mark,
) -> list[tuple[Checkpoint, bool]]:
    """Each checkpoint, with whether it belongs to an abandoned attempt."""
    logged: dict[str, tuple[Checkpoint, bool]] = {}
    for named, is_abandoned in _logged(group, relaunches):
        # A name that was used again, such as `ckpt.pt`, holds the last save.
        logged[name_of(named)] = named, is_abandoned
    stale = _stale_names(strands)
    found = []
    for checkpoint in on_disk:
        name = name_of(checkpoint)
        save, is_abandoned = logged.pop(name, (None, False))
        if save and (save.step is not None or save.epoch is not None):
            step = checkpoint.step if save.step is None else save.step
            checkpoint = replace(
                checkpoint, step=step, epoch=checkpoint.epoch if save.epoch is None else save.epoch
            )
        if name in stale:
            is_abandoned = stale[name] or is_abandoned
        elif save is None or save.record is None:
            is_abandoned = any(_was_not_saved_again(checkpoint, r, on_disk, end) for r in relaunches)
        found.append((checkpoint, is_abandoned))
    return found + list(logged.values())


def owned_by(
    group: Sequence[TrackEntry], rivals: Sequence[Sequence[TrackEntry]], found: Iterable[Checkpoint | None]
) -> list[Checkpoint]:
    """Where runs share a directory, a checkpoint counts only for the run that can show that it saved it."""
    checkpoints = list({checkpoint.path: checkpoint for checkpoint in found if checkpoint}.values())
    if not rivals:
        return checkpoints
    return [c for c in checkpoints if all(_claim(group, c) > _claim(rival, c) for rival in rivals)]


def _claim(group: Sequence[TrackEntry], checkpoint: Checkpoint) -> tuple[bool, bool, bool, float]:
    name, place = name_of(checkpoint), storage.basename(storage.parent(checkpoint.path))
    is_beside = any(e.track.saved_with == name and e.file.presence == "present" for e in group)
    savers = [e for e in group if any(name_of(save) == name and save.record for save in e.track.saves)]
    is_its_place = any(storage.basename((e.output_dir or "").rstrip("/")) == place for e in savers)
    saved_at = checkpoint.modified_at or 0
    is_during = any(
        (e.outline.first_time or np.inf) <= saved_at <= (e.outline.last_time or 0) + 600 for e in group
    )
    latest = (
        max((e.outline.last_time or e.file.modified_at for e in savers), default=0.0) if is_its_place else 0
    )
    return is_beside, is_its_place, is_during and not is_its_place, latest
