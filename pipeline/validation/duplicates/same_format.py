"""Sets aside what files of one format repeat: checkpoint copies, rewritten files, other ranks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pipeline.filesystem import MEANINGFUL_GAP_S
from pipeline.records import Mask
from pipeline.state.catalog import TrackEntry
from pipeline.validation.run_series import Fate, Piece, Strand, by_curve

_MIX, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)


def drop_copies(strands: Sequence[Strand]) -> None:
    """Takes the strands of one format."""
    _drop_other_ranks(strands)
    if strands[0].log_format.is_copy:
        _put_newest_copy_last(strands)
        excerpts = set()
    else:
        excerpts = _excerpts(strands)
    for same in by_curve(strands):
        best_first = sorted(same, key=lambda strand: (strand.entry in excerpts, -strand.order))
        for piece, is_repeat in _repeats(best_first):
            piece.condemn(is_repeat, Fate.REPEATED)


def _drop_other_ranks(strands: Sequence[Strand]) -> None:
    lowest = min(strand.entry.track.rank for strand in strands)
    for strand in strands:
        if strand.entry.track.rank != lowest:
            for piece in strand.pieces:
                piece.condemn_all(Fate.DUPLICATE)


def _fingerprints(piece: Piece, first_row: int) -> NDArray[np.uint64]:
    """Equal for points with the same position, time and value, to the bit."""
    points = piece.chunk.load()
    position = points.step if points.step is not None else piece.epochs(points)
    if position is None:
        position = np.arange(first_row, first_row + len(points), dtype=np.float64)
    mixed = np.zeros(len(points), np.uint64)
    # Times come back from the warehouse in whole microseconds.
    times = np.full(len(points), np.nan) if points.time is None else np.rint(points.time * 1e6)
    for column in (position, points.value, times):
        bits = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)
        mixed = (mixed ^ bits) * _MIX
        mixed ^= mixed >> _SHIFT
    return mixed


def _all_fingerprints(strand: Strand) -> list[NDArray[np.uint64]]:
    starts = np.cumsum([0, *(piece.chunk.size for piece in strand.pieces)])
    return [_fingerprints(piece, int(start)) for piece, start in zip(strand.pieces, starts, strict=False)]


def _are_apart_in_time(entries: Sequence[TrackEntry]) -> bool:
    spans = sorted((entry.outline.first_time or 0, entry.outline.last_time or np.inf) for entry in entries)
    return all(earlier[1] < later[0] for earlier, later in pairwise(spans))


def _repeats(strands: Sequence[Strand]) -> Iterator[tuple[Piece, Mask]]:
    """Takes strands of one curve, and finds the points that a strand before theirs holds too."""
    if len(strands) < 2 or _are_apart_in_time([strand.entry for strand in strands]):
        return
    seen = np.sort(np.concatenate(_all_fingerprints(strands[0])))
    for strand in strands[1:]:
        for piece, prints in zip(strand.pieces, _all_fingerprints(strand), strict=True):
            is_seen = seen[np.minimum(np.searchsorted(seen, prints), len(seen) - 1)] == prints
            yield piece, is_seen
            if not is_seen.all():
                seen = np.sort(np.concatenate((seen, np.sort(prints[~is_seen]))), kind="stable")


def _excerpts(strands: Sequence[Strand]) -> set[TrackEntry]:
    """Files that only repeat a part of an earlier one, as `head` or a backup makes. They are no attempt."""
    standing = [strand for strand in strands if strand.entry.file.presence != "overwritten"]
    excerpts, longest = set(), 0
    for entry in dict.fromkeys(strand.entry for strand in standing):
        if entry.outline.n_points < longest:
            excerpts.add(entry)
        longest = max(longest, entry.outline.n_points)
    for same in by_curve(standing):
        if any(strand.entry in excerpts for strand in same):
            repeated = {piece for piece, is_repeat in _repeats(same) if is_repeat.all()}
            excerpts -= {strand.entry for strand in same if not repeated.issuperset(strand.pieces)}
    return excerpts


def _put_newest_copy_last(strands: Sequence[Strand]) -> None:
    """The longest history counts, unless a shorter one was written later and departs from it."""
    entries = {strand.entry: strand.order for strand in strands}
    longest = max(entries, key=entries.__getitem__)
    newest = max(entries, key=lambda entry: (entry.is_present, entry.file.modified_at))
    is_newer = newest.file.modified_at > longest.file.modified_at + MEANINGFUL_GAP_S
    if not is_newer and not (longest.file.presence == "overwritten" and newest.is_present):
        return
    held = {s.curve: np.concatenate(_all_fingerprints(s)) for s in strands if s.entry is longest}
    own = [strand for strand in strands if strand.entry is newest]
    shared = [strand for strand in own if strand.curve in held and not strand.curve.is_aside]
    if not all(np.isin(np.concatenate(_all_fingerprints(s)), held[s.curve]).all() for s in shared):
        for strand in own:
            strand.order = entries[longest] + 1
