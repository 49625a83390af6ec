"""Sets aside what files of one format repeat: checkpoint copies, rewritten files, other ranks."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pipeline.catalog import TrackEntry
from pipeline.discovery.ordering import MEANINGFUL_GAP_S
from pipeline.validation.pieces import Curve, Fate, Piece, Strand

_MIX = np.uint64(0x9E3779B97F4A7C15)


def drop_other_ranks(strands: Sequence[Strand]) -> None:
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
        mixed ^= mixed >> np.uint64(29)
    return mixed


def _all_fingerprints(strand: Strand) -> list[NDArray[np.uint64]]:
    starts = np.cumsum([0, *(piece.chunk.size for piece in strand.pieces)])
    return [_fingerprints(piece, int(start)) for piece, start in zip(strand.pieces, starts, strict=False)]


def _are_apart_in_time(entries: Sequence[TrackEntry]) -> bool:
    spans = sorted((entry.outline.first_time or 0, entry.outline.last_time or np.inf) for entry in entries)
    return all(earlier[1] < later[0] for earlier, later in pairwise(spans))


def drop_repeats(strands: Sequence[Strand]) -> None:
    by_curve: dict[Curve, list[Strand]] = defaultdict(list)
    for strand in strands:
        by_curve[strand.curve].append(strand)
    for same in by_curve.values():
        if len(same) < 2 or _are_apart_in_time([strand.entry for strand in same]):
            continue
        latest, *earlier = sorted(same, key=lambda strand: -strand.order)
        seen = np.sort(np.concatenate(_all_fingerprints(latest)))
        for strand in earlier:
            for piece, prints in zip(strand.pieces, _all_fingerprints(strand), strict=True):
                is_seen = seen[np.minimum(np.searchsorted(seen, prints), len(seen) - 1)] == prints
                piece.condemn(is_seen, Fate.REPEATED)
                if not is_seen.all():
                    seen = np.sort(np.concatenate((seen, prints[~is_seen])))


def put_newest_copy_last(strands: Sequence[Strand]) -> None:
    """The longest history counts, unless a shorter one was written later and departs from it."""
    entries = {strand.entry: strand.order for strand in strands}
    longest = max(entries, key=entries.__getitem__)
    newest = max(entries, key=lambda entry: (entry.file.presence == "present", entry.file.modified_at))
    is_newer = newest.file.modified_at > longest.file.modified_at + MEANINGFUL_GAP_S
    if not is_newer and not (longest.file.presence == "overwritten" and newest.file.presence == "present"):
        return
    held = {s.curve: np.concatenate(_all_fingerprints(s)) for s in strands if s.entry is longest}
    own = [strand for strand in strands if strand.entry is newest]
    shared = [strand for strand in own if strand.curve in held and not strand.curve.is_aside]
    if not all(np.isin(np.concatenate(_all_fingerprints(s)), held[s.curve]).all() for s in shared):
        for strand in own:
            strand.order = entries[longest] + 1
