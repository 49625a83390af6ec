"""Supersedes the points that a later attempt replaced."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pipeline.catalog import Mark, TrackEntry
from pipeline.records import Floats, Mask, Points
from pipeline.validation.pieces import Curve, Fate, Piece, Strand
from pipeline.validation.positions import agree, distance, is_complete, mark_at
from pipeline.validation.rewinds import Rewind, find_rewinds, leading_strands


@dataclass(frozen=True, slots=True)
class Relaunch:
    rewind: Rewind
    start: Mark
    """The first place that was done again."""


def supersede(strands: Sequence[Strand]) -> list[Relaunch]:
    """Takes the strands of one format, and returns the start of each attempt after the first."""
    leads = leading_strands(strands)
    rewinds = find_rewinds(leads)
    led = {strand.entry for strand in leads}
    by_entry: dict[TrackEntry, list[Strand]] = defaultdict(list)
    for strand in strands:
        by_entry[strand.entry].append(strand)
    for entry, own in by_entry.items():
        # With no clock, a separate validation file cannot be placed among the training file's attempts.
        if rewinds and entry not in led and entry.outline.first_time is None:
            _apply(find_rewinds(leading_strands(own)), own, led)
            _supersede_beyond(own, leads[-1], rewinds)
    _apply(rewinds, strands, led)
    _supersede_rewritten(strands)
    return [Relaunch(rewind, _first_redone(rewind)) for rewind in rewinds]


def _first_redone(rewind: Rewind) -> Mark:
    """A copy starts from the beginning, but only what differs was done again."""
    strand = rewind.last.strand
    if strand is rewind.first.strand or not any(piece.having(Fate.REPEATED).any() for piece in strand.pieces):
        return rewind.start
    for piece in strand.pieces:
        if (rows := np.flatnonzero(piece.having(Fate.SUPERSEDED))).size:
            return mark_at(piece.chunk.load(), strand.entry.track, int(rows[0]))
    return rewind.start


def _apply(rewinds: Sequence[Rewind], strands: Sequence[Strand], led: set[TrackEntry]) -> None:
    if not rewinds:
        return
    for piece in (piece for strand in strands for piece in strand.pieces):
        points = piece.chunk.load()
        attempts = np.ones(len(points), np.int32)
        for rewind in rewinds:
            is_earlier = _logged_before(rewind, piece, points, piece.strand.entry in led)
            if is_earlier is None:
                continue
            attempts += ~is_earlier
            if rewind.is_afresh:
                piece.condemn(is_earlier, Fate.SUPERSEDED)
            elif is_earlier.any():
                is_named = rewind.marker is not None and rewind.marker.epoch is not None
                piece.condemn(
                    is_earlier & _at_or_past(rewind.start, piece, points, is_named), Fate.SUPERSEDED
                )
        piece.attempts = attempts if piece.attempts is None else np.maximum(piece.attempts, attempts)


def _at_or_past(mark: Mark, piece: Piece, points: Points, is_epoch_exact: bool = False) -> Mask:
    rows = np.zeros(len(points), bool)
    has_step = np.zeros(len(points), bool)
    if mark.step is not None and points.step is not None:
        rows, has_step = points.step >= mark.step, ~np.isnan(points.step)
    if mark.epoch is not None and (epochs := piece.epochs(points)) is not None:
        rows |= (epochs >= mark.epoch) & (is_epoch_exact | ~has_step)
    return rows


def _logged_before(rewind: Rewind, piece: Piece, points: Points, is_led: bool) -> Mask | None:
    """None if nothing tells."""
    strand, last, first = piece.strand, rewind.last, rewind.first
    moments: Floats | np.ndarray
    if strand.entry is first.strand.entry:
        if rewind.marker:
            return points.record < rewind.marker.record
        if last.strand.entry is not strand.entry:
            return np.zeros(len(points), bool)
        moments, old_end, new_start = points.record, float(last.record), float(first.record)
    elif not is_led and points.time is not None and first.time is not None and last.time is not None:
        moments, old_end, new_start = points.time, last.time, first.time
    elif is_led or _is_older_version(strand.entry, first.strand.entry) or strand.log_format.is_copy:
        return np.full(len(points), strand.order < first.strand.order)
    else:
        return None
    # Between the attempts lie the old one's last evaluation and the new one's first, further back.
    is_old_evaluation = _at_or_past(last.mark, piece, points) | ~_at_or_past(Mark(0, 0), piece, points)
    if rewind.is_afresh:
        is_old_evaluation |= _at_or_past(Mark(_next(first.mark.step), _next(first.mark.epoch)), piece, points)
    return (moments <= old_end) | ((moments < new_start) & is_old_evaluation)


def _next(position: float | None) -> float | None:
    return None if position is None else float(np.nextafter(position, np.inf))


def _is_older_version(entry: TrackEntry, other: TrackEntry) -> bool:
    return entry.file.source_path == other.file.source_path and entry.file.file_id < other.file.file_id


def _supersede_beyond(strands: Sequence[Strand], lead: Strand, rewinds: Sequence[Rewind]) -> None:
    """Only an abandoned attempt can have logged what lies past the present end of training."""
    piece = lead.pieces[-1]
    end = mark_at(piece.chunk.load(), lead.entry.track, -1)
    if any((distance(end, rewind.last.mark) or 0) > 0 for rewind in rewinds):
        for piece in (piece for strand in strands if not strand.curve.variant for piece in strand.pieces):
            beyond = _at_or_past(Mark(_next(end.step), _next(end.epoch)), piece, piece.chunk.load())
            piece.condemn(beyond, Fate.SUPERSEDED)


def _supersede_rewritten(strands: Sequence[Strand]) -> None:
    """A file's new version replaces the old curve from where it starts; wholly, if it has no positions."""
    latest: dict[tuple[str, Curve], Strand] = {}
    for strand in sorted(strands, key=lambda strand: -strand.entry.file.file_id):
        key = (strand.entry.file.source_path, strand.curve)
        if (successor := latest.get(key)) is not None and not strand.log_format.is_copy:
            start = mark_at(successor.pieces[0].chunk.load(), successor.entry.track, 0)
            for piece in strand.pieces:
                if start == Mark():
                    piece.condemn_all(Fate.SUPERSEDED)
                else:
                    piece.condemn(_at_or_past(start, piece, piece.chunk.load()), Fate.SUPERSEDED)
        latest[key] = strand


def supersede_echoes(strands: Sequence[Strand]) -> None:
    """Takes one curve's strands. Another format's record of an abandoned point is abandoned too."""
    pieces = [piece for strand in strands for piece in strand.pieces]
    for abandoned in (p for p in pieces if p.fates is not None and p.having(Fate.SUPERSEDED).any()):
        name = abandoned.strand.log_format.name
        for piece in (p for p in pieces if p.strand.log_format.name != name):
            is_echo = _matches(piece, abandoned, Fate.SUPERSEDED)
            for rival in (p for p in pieces if p.strand.log_format.name == name and is_echo.any()):
                is_echo &= ~_matches(piece, rival, Fate.LIVE)
            piece.condemn(is_echo, Fate.SUPERSEDED)
    _keep_most_precise([p for p in pieces if p.fates is not None and p.having(Fate.SUPERSEDED).any()])


def _keep_most_precise(pieces: Sequence[Piece]) -> None:
    """An abandoned value counts once too."""
    ranked = sorted(
        pieces, key=lambda piece: (piece.strand.log_format.precision, piece.strand.log_format.name)
    )
    for weaker, stronger in combinations(ranked, 2):
        if weaker.fates is not None and weaker.strand.log_format is not stronger.strand.log_format:
            is_echo = weaker.having(Fate.SUPERSEDED) & _matches(weaker, stronger, Fate.SUPERSEDED)
            weaker.fates[is_echo] = Fate.DUPLICATE


def _matches(piece: Piece, other: Piece, fate: Fate) -> Mask:
    """The rows of `piece` that have the position and value of one of `other`'s points with that fate."""
    these, those = piece.chunk.load(), other.chunk.load()[other.having(fate)]
    found = np.zeros(len(these), bool)
    if not len(those):
        return found
    here, there = these.step, those.step
    if not (is_complete(here) and is_complete(there)):
        here, there = piece.epochs(these), other.epochs(those)
    if here is None or there is None:
        return found
    order = np.argsort(there, kind="stable")
    first, end = (np.searchsorted(there[order], here, side) for side in ("left", "right"))
    for offset in range(int((end - first).max())):
        rows = np.flatnonzero(first + offset < end)
        found[rows] |= agree(piece.values(these)[rows], other.values(those)[order[first[rows] + offset]])
    return found
