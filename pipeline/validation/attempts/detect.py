"""Finds where training went back, in the files of one format."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pipeline.metrics.positions import EPOCH_END, distance, is_complete, known, mark_at
from pipeline.records import Floats, Points, Restart
from pipeline.state.catalog import Mark
from pipeline.validation.run_series import Curve, Fate, Piece, Strand

# In units of the usual gap between two logged positions.
LEAP_STRIDES = 1.5
NEAR_STRIDES = 2
LOOKAHEAD_POINTS = 256


@dataclass(frozen=True, slots=True)
class Moment:
    """One training point."""

    strand: Strand
    record: int
    line: int
    time: float | None
    mark: Mark

    @staticmethod
    def at(piece: Piece, points: Points, row: int) -> "Moment":
        mark = mark_at(points, piece.strand.entry.track, row)
        return Moment(
            piece.strand, int(points.record[row]), int(points.line[row]), known(points.time, row), mark
        )


@dataclass(frozen=True, slots=True)
class Rewind:
    """The seam between two attempts."""

    last: Moment
    first: Moment
    marker: Restart | None
    is_afresh: bool

    @property
    def start(self) -> Mark:
        """Earlier points from here on are superseded."""
        marker, mark = self.marker, self.first.mark
        step, epoch = mark.step, mark.epoch
        if marker and marker.step is not None:
            step = marker.step if step is None or step >= marker.step - 1 else step
        if marker and marker.epoch is not None:
            epoch = marker.epoch if epoch is None else min(epoch, marker.epoch)
        return Mark(step, epoch)


def leading_strands(strands: Sequence[Strand]) -> list[Strand]:
    """For each file that has it, the one curve that best shows where training stood, in file order."""
    sizes: Counter[Curve] = Counter()
    for strand in strands:
        if not strand.curve.is_aside and strand.curve.split != "test":
            sizes[strand.curve] += sum(piece.chunk.size for piece in strand.pieces)
    ranked = sorted(
        sizes, key=lambda c: (not c.is_training, c.metric != "loss", "loss" not in c.metric, -sizes[c])
    )
    for curve in ranked:
        found = sorted(
            (strand for strand in strands if strand.curve == curve), key=lambda strand: strand.order
        )
        points = found[-1].pieces[0].chunk.load()
        if points.step is not None or points.epoch is not None:
            return found
    return []


def find_rewinds(leads: Sequence[Strand]) -> list[Rewind]:
    rewinds: list[Rewind] = []
    origin = last = None
    for strand in leads:
        markers = deque(sorted(strand.entry.track.restarts, key=lambda marker: marker.record))
        for piece in (piece for piece in strand.pieces if piece.has(Fate.LIVE)):
            points = piece.live()
            first = Moment.at(piece, points, 0)
            origin = origin or first
            seams: dict[int, Restart | None] = dict.fromkeys(_backward_rows(piece, points))
            if last and _goes_back(last, first):
                seams[0] = None
            _add_markers(seams, markers, points)
            for row, marker in sorted(seams.items()):
                if before := (Moment.at(piece, points, row - 1) if row else last):
                    moment = Moment.at(piece, points, row)
                    rewinds.append(Rewind(before, moment, marker, _is_afresh(moment, origin)))
            last = Moment.at(piece, points, -1)
    return rewinds


def _add_markers(seams: dict[int, Restart | None], markers: deque[Restart], points: Points) -> None:
    """Each goes to the row that follows it. Of several, the last that names a place counts."""
    while markers and markers[0].record <= points.record[-1]:
        marker = markers.popleft()
        row = int(np.searchsorted(points.record, marker.record))
        if seams.get(row) is None or marker.step is not None or marker.epoch is not None:
            seams[row] = marker


def _is_afresh(moment: Moment, origin: Moment) -> bool:
    gap = distance(origin.mark, moment.mark)
    return gap is not None and gap <= 0 and _is_origin(origin)


def _is_origin(moment: Moment) -> bool:
    """False for a log that itself starts at a resume, and so has history before it elsewhere."""
    marks = moment.strand.entry.outline.openings[0].marks
    stride = distance(marks[0], marks[1]) if len(marks) > 1 else None
    return stride is None or (distance(Mark(0, 1), moment.mark) or 0) <= NEAR_STRIDES * stride


def _goes_back(last: Moment, first: Moment) -> bool:
    gap = distance(last.mark, first.mark)
    # A point with a step has no batch, so its place inside the epoch is not known.
    if last.mark.step is not None and first.mark.step is None and _is_same_epoch(last, first):
        return False
    is_rewritten = last.strand.entry.file.source_path == first.strand.entry.file.source_path
    is_second_writer = last.time is not None and first.time is not None and first.time < last.time
    return gap is not None and gap < 0 and (is_rewritten or not is_second_writer)


def _is_same_epoch(one: Moment, other: Moment) -> bool:
    if one.mark.epoch is None or other.mark.epoch is None or one.strand.entry.track.has_fractional_epochs:
        return False
    return int(one.mark.epoch) == int(other.mark.epoch)


def _backward_rows(piece: Piece, points: Points) -> Iterator[int]:
    epochs = None if is_complete(points.step) else piece.epochs(points)
    positions = epochs if is_complete(epochs) or points.step is None else points.step
    if positions is None or (positions[1:] >= positions[:-1]).all():
        return
    rows = np.flatnonzero(~np.isnan(positions))
    if positions is epochs and points.batch is not None:
        positions = _evenly_spaced(positions)
    yield from (int(rows[jump]) for jump in _resumes(positions[rows]))


def _evenly_spaced(epochs: Floats) -> Floats:
    """Makes the gap between two epochs as wide as that between two logged batches."""
    whole, part = np.divmod(epochs, 1)
    inside = np.unique(part[part < EPOCH_END])
    if len(inside) < 2:
        return epochs
    length = inside[-1] - inside[0] + np.median(np.diff(inside))
    spaced: Floats = whole * length + np.minimum(part, inside[-1])
    return spaced


def _resumes(positions: Floats) -> Iterator[int]:
    """The backward jumps that are not a second writer's, whose lines lag but leave the first going."""
    jumps = (np.flatnonzero(positions[1:] < positions[:-1]) + 1).tolist()
    if not jumps:
        return
    opening = np.unique(positions[: jumps[0]])
    stride = float(np.median(np.diff(opening if len(opening) > 1 else np.unique(positions))))
    peak, lagging = opening[-1], list[float]()
    for jump, end in pairwise([*jumps, len(positions)]):
        run = positions[jump:end]
        writer = next(
            (i for i, head in enumerate(lagging) if 0 < run[0] - head <= NEAR_STRIDES * stride), None
        )
        if writer is not None:
            lagging.pop(writer)
        if writer is not None or _leaps_back(positions[jump : end + LOOKAHEAD_POINTS], peak, stride):
            leaps = np.flatnonzero(np.diff(run) > LEAP_STRIDES * stride)
            lagging = [*lagging[-LOOKAHEAD_POINTS:], float(run[leaps[0] if len(leaps) else -1])]
            peak = max(peak, run[-1])
        else:
            peak, lagging = run[-1], []
            yield jump


def _leaps_back(following: Floats, peak: float, stride: float) -> bool:
    """A writer that was ahead shows itself by a leap to just past where it stopped; a resume climbs there."""
    row = int(np.argmax(following > peak))
    if not row or following[row] - peak > NEAR_STRIDES * stride:
        return False
    climbs = np.diff(following[:row])
    pace = max(stride, float(np.median(climbs[climbs > 0]))) if (climbs > 0).any() else stride
    return bool(following[row] - following[row - 1] > LEAP_STRIDES * pace)
