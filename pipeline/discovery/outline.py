"""Sums up a track's points, and compares two such summaries."""

from collections import defaultdict
from itertools import product
from typing import Literal, get_args

import numpy as np

from pipeline.catalog import Mark, Opening, Outline
from pipeline.records import Points, Track
from pipeline.spool import Chunk
from pipeline.validation.names import Vocabulary
from pipeline.validation.positions import agree, distance, epoch_positions, known, mark_at, marks

OPENING_POINTS = 6
MOST_CURVES = 4
# Consoles print fractional epochs with two decimals.
_EPOCH_ROUNDING = 0.0051
# Outlines are stored, so they must not depend on the configuration.
_NAMES = Vocabulary({})

Verdict = Literal["same", "same_start", "different", "unknown"]
_CLOSEST_FIRST = get_args(Verdict)


def outline_of(track: Track, chunks: dict[int, list[Chunk]]) -> Outline:
    if not chunks:
        return Outline()
    sizes = {index: sum(chunk.size for chunk in parts) for index, parts in chunks.items()}
    metrics = {index: _NAMES.metric_name(track.series[index].name) for index in chunks}

    def importance(index: int) -> tuple[object, ...]:
        series, metric = track.series[index], metrics[index]
        is_aside = series.is_summary or bool(series.variant)
        return (
            is_aside,
            not _NAMES.direction(metric),
            metric != "loss",
            series.split != "train",
            -sizes[index],
        )

    ranked = sorted(chunks, key=lambda index: (importance(index), track.series[index].raw_name))
    curves = [index for index in ranked if importance(index)[:2] == (False, False)][:MOST_CURVES] or ranked[
        :1
    ]
    openings, times, ends = [], [], []
    for index in curves:
        series = track.series[index]
        first = chunks[index][0].load()
        last = chunks[index][-1].load() if len(chunks[index]) > 1 else first
        if len(first) < OPENING_POINTS and len(chunks[index]) > 1:
            first = Points.concat([chunk.load() for chunk in chunks[index][:OPENING_POINTS]])
        for row in _fresh_starts(first, track):
            points = first[row : row + OPENING_POINTS]
            curve = (series.split, series.dataset, metrics[index], series.grain)
            openings.append(Opening(curve, tuple(marks(points, track)), tuple(points.value.tolist())))
        times += [time for time in (known(first.time, 0), known(last.time, -1)) if time is not None]
        ends.append(mark_at(last, track, -1))
    first_time, last_time = min(times, default=None), max(times, default=None)
    return Outline(tuple(openings), openings[0].marks[0], ends[0], first_time, last_time, sum(sizes.values()))


def _fresh_starts(points: Points, track: Track) -> list[int]:
    """The first row, and the last at which training began again: other files may hold only that attempt."""
    positions = points.step if points.step is not None else epoch_positions(points, track)
    if positions is None:
        return [0]
    returns = np.flatnonzero(positions <= positions[0])
    is_back = len(returns) > 1 and positions[: returns[-1]].max() > positions[0]
    return [0, int(returns[-1])] if is_back else [0]


def first_loss(outline: Outline) -> float | None:
    value = outline.openings[0].values[0] if outline.openings else None
    return value if value is not None and np.isfinite(value) else None


def starts_afresh(outline: Outline, earlier: Outline) -> bool:
    gap = distance(earlier.start, outline.start)
    if gap is not None and gap <= 0:
        return True
    opening = outline.openings[0].marks if outline.openings else ()
    if len(opening) < 2:
        return False
    origin = Mark(0, 0)
    stride, offset = distance(opening[0], opening[1]), distance(origin, opening[0])
    return stride is not None and offset is not None and opening[0].step is not None and offset <= stride


def _paired(one: Opening, other: Opening) -> tuple[list[tuple[float, float]], bool]:
    """Values that should be equal, and whether their positions vouch for the pairing."""
    if all(mark.step is not None for mark in (*one.marks, *other.marks)):
        by_step = dict(zip((mark.step for mark in other.marks), other.values, strict=True))
        found = [
            (v, by_step[m.step]) for m, v in zip(one.marks, one.values, strict=True) if m.step in by_step
        ]
        if found:
            return found, True
    gaps = [distance(a, b) for a, b in zip(one.marks, other.marks, strict=False)]
    is_aligned = all(gap is not None and abs(gap) < _EPOCH_ROUNDING for gap in gaps)
    return list(zip(one.values, other.values, strict=False)), is_aligned


def compare(one: Outline, other: Outline, least_distinct: int = 1, must_all_agree: bool = False) -> Verdict:
    """Training curves decide where they can: two runs of one model share their baseline evaluation.

    Two formats may use one name for different things, so between them one agreeing curve is enough.
    """
    for splits in (("train",), ("valid", "test")):
        by_curve: dict[object, set[Verdict]] = defaultdict(set)
        for this, that in product(one.openings, other.openings):
            if this.curve[:3] == that.curve[:3] and this.curve[0] in splits:
                by_curve[this.curve].add(_compare_curves(this, that, least_distinct))
        verdicts = {min(found, key=_CLOSEST_FIRST.index) for found in by_curve.values()} - {"unknown"}
        if verdicts:
            return (max if must_all_agree else min)(verdicts, key=_CLOSEST_FIRST.index)
    return "unknown"


def agree_beyond_chance(one: Outline, other: Outline) -> bool:
    """Runs with one seed can share a coarse curve, such as a batch's accuracy, so the main one has a veto."""
    main = one.openings[0].curve
    narrowed = Outline(tuple(opening for opening in one.openings if opening.curve == main))
    return compare(one, other, 3) == "same" and compare(narrowed, other) in ("same", "unknown")


def _compare_curves(one: Opening, other: Opening, least_distinct: int) -> Verdict:
    pairs, is_vouched = _paired(one, other)
    is_comparable = is_vouched and one.curve == other.curve
    first, second = pairs[0]
    if abs(first - second) > 0.05 * abs(first) + 1e-3:
        return "different" if is_comparable else "unknown"
    is_equal = agree(*np.array(pairs).T)
    if is_equal.all():
        n_distinct = len({value for value, _ in pairs})
        return "same" if n_distinct >= max(least_distinct, 1 if is_vouched else 3) else "unknown"
    return "unknown" if not is_comparable else "same_start" if is_equal[0] else "different"
