"""Sums live points up as they are stored, so that the models need not read them again."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.records import Floats, Integers
from pipeline.store.inserting import ROW_GROUP_SIZE
from pipeline.store.point_tables import Batch
from pipeline.store.write_points import arrow_column

N_WINDOWS = 100
"""As in `curve_windows.sql`, which reads a curve's points unless each of its segments lies in one window."""
WINDOWED_FROM_POINTS = 2500
"""A shorter curve's points are quicker to read than that many segments are to store."""
_CACHED_POINTS = 1 << 16
_OF_POSITIONS = {
    "epoch": ("epoch", "last"),
    "first_seq": ("seq", "first"),
    "last_seq": ("seq", "last"),
    "first_step": ("step", "min"),
    "last_step": ("step", "max"),
    "last_batch": ("batch", "last"),
    "last_logged_epoch": ("logged_epoch", "max"),
    "first_logged_at": ("logged_at", "min"),
    "last_logged_at": ("logged_at", "max"),
}
Numbers = NDArray[Any]
"""Floats with NaN, where some are NULL."""


class _Sums(NamedTuple):
    """Of each segment's finite values."""

    n_finite: Integers
    lowest: Floats
    highest: Floats
    rises: Floats
    """Measured from the lowest, so that a large mean cannot swamp a small spread."""
    squares: Floats
    """Of the rises."""
    to_peak: Integers
    """How far the first such value is from the segment's start. At least its size, if it has none."""
    to_nonfinite: Integers


def cuts_for(batches: Sequence[Batch]) -> Integers:
    """The rows at which a batch starts, or a window of a long curve, once the batches are joined."""
    starts = list(accumulate((len(rows.points) for _, rows in batches), initial=0))[:-1]
    cuts = [np.array(starts)]
    for start, (_, rows) in zip(starts, batches, strict=True):
        if rows.curve_size >= WINDOWED_FROM_POINTS:
            # The lowest `seq` for which `(seq - 0.5) * N_WINDOWS / curve_size` reaches each whole number.
            seqs = (np.arange(N_WINDOWS) * rows.curve_size + N_WINDOWS * 3 // 2 - 1) // N_WINDOWS
            own = seqs - rows.seq if isinstance(rows.seq, int) else rows.seq.searchsorted(seqs)
            cuts.append(start + own[(own > 0) & (own < len(rows.points))])
    return np.concatenate(cuts)


def segment_tables(points: pa.Table, cuts: Integers, is_plain: bool) -> Iterator[pa.Table]:
    """The rows of `ingested.segments` for these rows of live points, in tables of bounded size.

    A plain table has no `logged_epoch`, since that equals its `epoch`.
    """
    columns = {name: _numbers(points[name]) for name in points.column_names}
    if is_plain and "epoch" in columns:
        columns["logged_epoch"] = columns["epoch"]
    edges = np.append(_starts(columns, cuts), len(points))
    prefixes = [name.removesuffix("raw_value") for name in columns if name.endswith("raw_value")]
    for nth in range(0, len(edges) - 1, ROW_GROUP_SIZE):
        own = edges[nth : nth + ROW_GROUP_SIZE + 1]
        part = {name: column[own[0] : own[-1]] for name, column in columns.items()}
        starts, sizes = own[:-1] - own[0], np.diff(own)
        shared = {"n_points": arrow_column(sizes)} | _of_positions(part, starts, sizes)
        yield pa.concat_tables(pa.table(shared | _of_values(part, p, starts, sizes)) for p in prefixes)


def _numbers(column: pa.ChunkedArray) -> Numbers:
    whole = column.chunk(0)
    is_time = pa.types.is_timestamp(whole.type)
    numbers: Numbers = (whole.view(pa.int64()) if is_time else whole).to_numpy(zero_copy_only=False)
    return numbers


def _starts(columns: dict[str, Numbers], cuts: Integers) -> Integers:
    """Also where `seq` does not rise, the epoch changes, or points start or stop having a position."""
    seq = columns["seq"]
    is_start = np.append(True, seq[1:] <= seq[:-1])
    is_start[cuts] = True
    for name in columns.keys() & {"epoch", "step", "logged_at"}:
        column = columns[name]
        if name == "epoch":
            is_start[1:] |= (column[1:] < column[:-1]) | (column[1:] > column[:-1])
        if column.dtype.kind == "f":
            is_start[1:] |= np.diff(np.isnan(column))
    return np.flatnonzero(is_start)


def _of_positions(columns: dict[str, Numbers], starts: Integers, sizes: Integers) -> dict[str, pa.Array]:
    found = {}
    for name, (source, which) in _OF_POSITIONS.items():
        if (column := columns.get(source)) is None:
            continue
        if which in ("min", "max"):
            numbers = (np.fmin if which == "min" else np.fmax).reduceat(column, starts)
        else:
            numbers = column[starts if which == "first" else starts + sizes - 1]
        kind = {"logged_at": pa.timestamp("us"), "logged_epoch": pa.float64()}.get(source, pa.int64())
        found[name] = _nullable(numbers, kind)
    return found


def _of_values(
    columns: dict[str, Numbers], prefix: str, starts: Integers, sizes: Integers
) -> dict[str, pa.Array]:
    values, ends = columns[f"{prefix}raw_value"], starts + sizes
    # A few segments at a time stay in the processor's cache, which halves the time.
    bounds = sorted({*starts.searchsorted(np.arange(0, len(values), _CACHED_POINTS)).tolist(), len(starts)})
    parts = [
        _summed(values[starts[first] : ends[end - 1]].astype(np.float64, copy=False), sizes[first:end])
        for first, end in pairwise(bounds)
    ]
    sums = _Sums(*map(np.concatenate, zip(*parts, strict=True)))
    with np.errstate(all="ignore"):
        mean_rises = sums.rises / sums.n_finite
        of_finite = {"min_value": sums.lowest, "max_value": sums.highest}
        of_finite |= {
            "mean_value": sums.lowest + mean_rises,
            "squares": sums.squares - sums.rises * mean_rises,
        }
    found = {name: _nullable(numbers, pa.float64()) for name, numbers in of_finite.items()} | {
        "series_id": arrow_column(columns[f"{prefix}series_id"][starts]),
        "n_finite": arrow_column(sums.n_finite),
        "first_value": arrow_column(values[starts]),
        "last_value": arrow_column(values[ends - 1]),
    }
    if (steps := columns.get("step")) is not None:
        for name, offsets in (("peak_step", sums.to_peak), ("first_nonfinite_step", sums.to_nonfinite)):
            at_offsets = steps.take(starts + offsets, mode="clip")
            found[name] = _nullable(np.where(offsets < sizes, at_offsets, np.nan), pa.int64())
    return found


def _summed(values: Floats, sizes: Integers) -> _Sums:
    starts, nonfinite = sizes.cumsum() - sizes, np.flatnonzero(~np.isfinite(values))
    finite = np.where(np.isfinite(values), values, np.nan) if len(nonfinite) else values
    lowest, highest = np.fmin.reduceat(finite, starts), np.fmax.reduceat(finite, starts)
    peaks, rises = np.flatnonzero(finite == highest.repeat(sizes)), lowest.repeat(sizes)
    with np.errstate(all="ignore"):
        np.subtract(finite, rises, out=rises)[nonfinite] = 0
        totals = np.add.reduceat(rises, starts), np.add.reduceat(np.square(rises, out=rises), starts)
    n_finite = sizes - np.diff(nonfinite.searchsorted(starts), append=len(nonfinite))
    offsets = (
        np.append(rows, len(values))[rows.searchsorted(starts)] - starts for rows in (peaks, nonfinite)
    )
    return _Sums(n_finite, lowest, highest, *totals, *offsets)


def _nullable(numbers: Numbers, kind: pa.DataType) -> pa.Array:
    with np.errstate(invalid="ignore"):
        values = numbers.astype(np.float64 if kind == pa.float64() else np.int64)
    return arrow_column(values, kind, ~np.isnan(numbers))
