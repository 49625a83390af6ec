"""Supersedes the points that a later attempt replaced."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.metrics.positions import at_or_past, distance, mark_at
from pipeline.state.catalog import Mark, TrackEntry
from pipeline.validation.attempts.detect import Moment, Rewind, find_rewinds, leading_strands
from pipeline.validation.attempts.timeline import Seams
from pipeline.validation.duplicates import same_format
from pipeline.validation.run_series import Curve, Fate, Piece, Strand, by_format


@dataclass(frozen=True, slots=True)
class Relaunch:
    rewind: Rewind
    start: Mark
    """The first place that was done again."""


def find_attempts(strands: Sequence[Strand]) -> list[Relaunch]:
    """Returns the start of each attempt after the first, as told by the format that shows the most."""
    formats = by_format(strands)
    found = []
    for same in formats:
        if same[0].entry is not same[-1].entry:
            same_format.drop_copies(same)
        found.append(_supersede(same))
    if len(formats) > 1:
        found += [_supersede_saved_before(same, strands) for same in formats]
    return max(found, key=len)


def _supersede(strands: Sequence[Strand]) -> list[Relaunch]:
    """Takes the strands of one format."""
    leads = leading_strands(strands)
    if rewinds := find_rewinds(leads):
        led = {strand.entry for strand in leads}
        # With no clock, a separate validation file cannot be placed among the training file's attempts.
        unplaced: dict[TrackEntry, list[Strand]] = defaultdict(list)
        for strand in strands:
            if strand.entry not in led and strand.entry.outline.first_time is None:
                unplaced[strand.entry].append(strand)
        for own in unplaced.values():
            _supersede(own)
        _supersede_beyond([strand for own in unplaced.values() for strand in own], leads[-1], rewinds)
        seams = Seams(rewinds)
        for strand in strands:
            seams.supersede(strand, is_led=strand.entry in led)
    _supersede_rewritten(strands)
    return [Relaunch(rewind, _first_redone(rewind)) for rewind in rewinds]


def _first_redone(rewind: Rewind) -> Mark:
    """A copy starts from the beginning, but only what differs was done again."""
    strand = rewind.last.strand
    if strand is rewind.first.strand or not any(piece.has(Fate.REPEATED) for piece in strand.pieces):
        return rewind.start
    for piece in strand.pieces:
        if (rows := np.flatnonzero(piece.having(Fate.SUPERSEDED))).size:
            return mark_at(piece.chunk.load(), strand.entry.track, int(rows[0]))
    return rewind.start


def _supersede_from(start: Mark, piece: Piece) -> None:
    points = piece.chunk.load()
    step, epoch = (math.nan if place is None else place for place in (start.step, start.epoch))
    rows = at_or_past(points.step, piece.epochs(points), step, epoch)
    piece.condemn(np.broadcast_to(rows, len(points)), Fate.SUPERSEDED)


def _supersede_beyond(strands: Sequence[Strand], lead: Strand, rewinds: Sequence[Rewind]) -> None:
    """Only an abandoned attempt can have logged what lies past the present end of training."""
    end = mark_at(lead.pieces[-1].chunk.load(), lead.entry.track, -1)
    if any((distance(end, rewind.last.mark) or 0) > 0 for rewind in rewinds):
        step, epoch = (None if at is None else math.nextafter(at, math.inf) for at in (end.step, end.epoch))
        for piece in (piece for strand in strands if not strand.curve.variant for piece in strand.pieces):
            _supersede_from(Mark(step, epoch), piece)


def _supersede_rewritten(strands: Sequence[Strand]) -> None:
    """A file's new version replaces the old curve from where it starts; wholly, if it has no positions."""
    if strands[0].log_format.is_copy or strands[0].entry is strands[-1].entry:
        return
    latest: dict[tuple[str, Curve], Strand] = {}
    for strand in sorted(strands, key=lambda strand: -strand.entry.file.file_id):
        key = (strand.entry.file.source_path, strand.curve)
        if (successor := latest.get(key)) is not None:
            start = mark_at(successor.pieces[0].chunk.load(), successor.entry.track, 0)
            for piece in strand.pieces:
                if start == Mark():
                    piece.condemn_all(Fate.SUPERSEDED)
                else:
                    _supersede_from(start, piece)
        latest[key] = strand


def _supersede_saved_before(same: Sequence[Strand], strands: Sequence[Strand]) -> list[Relaunch]:
    """A log that opens with a resume may be all that tells of it; the checkpoints' own records are older."""
    leads = [lead for lead in leading_strands(same) if lead.entry.track.restarts]
    if not leads:
        return []
    lead, piece = leads[0], leads[0].pieces[0]
    first, marker = Moment.at(piece, piece.chunk.load(), 0), lead.entry.track.restarts[0]
    if first.time is None or marker.record > first.record:
        return []
    older = [
        strand
        for strand in strands
        if strand.entry.track.saved_with
        and strand.entry.track.has_utc_clock == lead.entry.track.has_utc_clock
        and (strand.entry.outline.last_time or math.inf) < first.time
    ]
    if not older:
        return []
    piece = max(older, key=lambda strand: strand.order).pieces[-1]
    rewind = Rewind(Moment.at(piece, piece.chunk.load(), -1), first, marker, is_afresh=False)
    seams = Seams([rewind])
    for strand in older:
        seams.supersede(strand, is_led=False)
    return [Relaunch(rewind, rewind.start)]
