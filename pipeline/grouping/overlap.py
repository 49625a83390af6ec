"""Compares two tracks wherever both have values, since trainings with one seed share their first steps."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline.grouping.agreement import LEAST_DISTINCT_VALUES, Verdict
from pipeline.grouping.outlines import Chunks, curve_of, telling_series
from pipeline.metrics.directions import is_loss
from pipeline.metrics.positions import agree, epoch_positions, is_complete, starts_of
from pipeline.records import Floats, Mask, Track, joined_column

# A console may round a value away altogether, or garble a line, and still be of the same training.
_FINEST_PRINTED = 5e-5
_LEAST_AGREEING_SHARE = 0.95
_MOST_VALUES_AT_ONE_POSITION = 20


class Values(NamedTuple):
    """One whole curve, in file order."""

    values: Floats
    steps: Floats | None
    epochs: Floats | None
    """None where they are rounded fractions, which two formats do not share."""
    first_epoch: int | None = None

    def epochs_like(self, other: "Values") -> Floats | None:
        """One framework may count from 0 in its table and from 1 in its tracker."""
        if self.epochs is None or self.first_epoch is None or other.first_epoch is None:
            return self.epochs
        return self.epochs + (other.first_epoch - self.first_epoch)


Curves = dict[tuple[str, str, str], Values]
"""By split, dataset and metric."""


def whole_curves(track: Track, chunks: Chunks) -> Curves:
    curves: Curves = {}
    for index in reversed(telling_series(track, chunks) if chunks else ()):
        loaded = (chunk.load() for chunk in chunks[index])
        values, steps, epochs = zip(
            *((p.value, p.step, epoch_positions(p, track)) for p in loaded), strict=True
        )
        sizes = [len(part) for part in values]
        columns = (
            joined_column(steps, sizes),
            None if track.has_fractional_epochs else joined_column(epochs, sizes),
        )
        by_step, by_epoch = (column if is_complete(column) else None for column in columns)
        curves[curve_of(track.series[index])[:3]] = Values(
            np.concatenate(values), by_step, by_epoch, track.first_epoch
        )
    return curves


def over_whole_overlap(at_start: Verdict, these: Curves, those: Curves, is_exact: bool) -> Verdict:
    """Corrects the verdict on their first values. Two files of one format must agree exactly."""
    shared = these.keys() & those.keys()
    losses = {key for key in shared if key[0] == "train" and is_loss(key[2])}
    verdicts = {_verdict(these[key], those[key], at_start, is_exact) for key in losses}
    # Two formats may disagree on which values are evaluations, so there the training losses decide.
    if is_exact or verdicts <= {"unknown"}:
        verdicts |= {_verdict(these[key], those[key], at_start, is_exact) for key in shared - losses}
    if "same_start" in verdicts:
        return "same_start"
    return "same" if "same" in verdicts else at_start


def _verdict(one: Values, other: Values, at_start: Verdict, is_exact: bool) -> Verdict:
    for here, there in ((one.steps, other.steps), (one.epochs, other.epochs_like(one))):
        if here is not None and there is not None:
            positions, values, is_equal = _at_shared_positions(
                here, one.values, there, other.values, is_exact
            )
            if is_equal[:1].any() and (at_start == "same" or len(set(values[:100])) >= _n_needed(one, other)):
                is_close = is_equal[-1] and is_equal.mean() >= (1 if is_exact else _LEAST_AGREEING_SHARE)
                return "same" if is_close else "same_start"
            if len(positions) and at_start != "same":
                return "unknown"
    if at_start != "same" or not _equal(one.values[:1], other.values[:1], is_exact).all():
        return "unknown"
    # With no axis in common, the record that stops first must end on values that the other has too.
    return "same" if _ends_in(one, other, is_exact) or _ends_in(other, one, is_exact) else "same_start"


def _n_needed(one: Values, other: Values) -> int:
    """A record of a single score, such as one saved beside a checkpoint, can show no more than that."""
    return 1 if min(len(one.values), len(other.values)) == 1 else LEAST_DISTINCT_VALUES


def _equal(these: Floats, those: Floats, is_exact: bool) -> Mask:
    is_equal: Mask = (these == those) | (np.isnan(these) & np.isnan(those))
    if is_exact or is_equal.all():
        return is_equal
    with np.errstate(all="ignore"):
        return agree(these, those) | (np.abs(these - those) <= _FINEST_PRINTED)


def _at_shared_positions(
    here: Floats, ours: Floats, there: Floats, theirs: Floats, is_exact: bool
) -> tuple[Floats, Floats, Mask]:
    """Each position that both have, in order, with a value and whether any two of its values are equal."""
    order = np.argsort(there, kind="stable")
    first, end = (there[order].searchsorted(here, side) for side in ("left", "right"))
    is_equal = np.zeros(len(here), bool)
    for rows, offset in _each_offset(end - first):
        is_equal[rows] |= _equal(ours[rows], theirs[order[first[rows] + offset]], is_exact)
    is_shared = end > first
    positions, rows, groups = np.unique(here[is_shared], return_index=True, return_inverse=True)
    return positions, ours[is_shared][rows], np.bincount(groups, is_equal[is_shared]) > 0


def _each_offset(n_values: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    for offset in range(min(int(n_values.max()), _MOST_VALUES_AT_ONE_POSITION)):
        yield np.flatnonzero(n_values > offset), offset


def _without_repeats(values: Floats) -> Floats:
    """A resume may log its checkpoint's evaluation again."""
    kept: Floats = values[np.append(True, values[1:] != values[:-1])]
    return kept


def _ends_in(one: Values, other: Values, is_exact: bool) -> bool:
    last, values = _without_repeats(one.values)[-LEAST_DISTINCT_VALUES:], _without_repeats(other.values)
    return len(starts_of(last, values, partial(_equal, is_exact=is_exact))) > 0


def share_no_value(one: Values, other: Values) -> bool:
    """True if both have several values, and neither has one of the other's first, at any position."""
    if min(len(one.values), len(other.values)) < LEAST_DISTINCT_VALUES:
        return False
    return not any(
        _equal(these.values, np.full(len(these.values), value), is_exact=False).any()
        for these, those in ((one, other), (other, one))
        for value in those.values[:LEAST_DISTINCT_VALUES]
    )
