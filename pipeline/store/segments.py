"""Sums live points up as they are stored, so that the models need not read them again."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.records import Floats, Integers, Mask
from pipeline.store.inserting import ROW_GROUP_SIZE
from pipeline.store.point_tables import Batch
from pipeline.store.write_points import arrow_column

N_WINDOWS = 100
"""As in `curve_windows.sql`, which reads a curve's points unless each of its segments lies in one window."""
WINDOWED_FROM_POINTS = 2500
"""A shorter curve's points are quicker to read than that many segments are to store."""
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
    values: Floats = columns[f"{prefix}raw_value"].astype(np.float64, copy=False)
    nonfinite = np.flatnonzero(~np.isfinite(values))
    finite = np.where(np.isfinite(values), values, np.nan) if len(nonfinite) else values
    n_finite = sizes - np.diff(nonfinite.searchsorted(starts), append=len(nonfinite))
    lowest, highest = np.fmin.reduceat(finite, starts), np.fmax.reduceat(finite, starts)
    with np.errstate(all="ignore"):
        # Measured from the lowest, a large mean cannot swamp a small spread.
        rises = lowest.repeat(sizes)
        np.subtract(finite, rises, out=rises)[nonfinite] = 0
        total = np.add.reduceat(rises, starts)
        squares = np.add.reduceat(np.square(rises, out=rises), starts) - total * (total / n_finite)
        means = lowest + total / n_finite
    of_finite = {"mean_value": means, "min_value": lowest, "max_value": highest, "squares": squares}
    found = {name: _nullable(numbers, pa.float64()) for name, numbers in of_finite.items()} | {
        "series_id": arrow_column(columns[f"{prefix}series_id"][starts]),
        "n_finite": arrow_column(n_finite),
        "first_value": arrow_column(values[starts]),
        "last_value": arrow_column(values[starts + sizes - 1]),
    }
    if (steps := columns.get("step")) is not None:
        peaks = np.flatnonzero(finite == highest.repeat(sizes))
        found["peak_step"] = _first_among(peaks, steps, starts, is_known=n_finite > 0)
        found["first_nonfinite_step"] = _first_among(nonfinite, steps, starts, is_known=n_finite < sizes)
    return found


def _first_among(rows: Integers, steps: Numbers, starts: Integers, is_known: Mask) -> pa.Array:
    """The step of each segment's first row among these. `is_known` tells which segments have one."""
    firsts = np.append(rows, 0)[rows.searchsorted(starts)]
    return _nullable(np.where(is_known, steps[firsts], np.nan), pa.int64())


def _nullable(numbers: Numbers, kind: pa.DataType) -> pa.Array:
    with np.errstate(invalid="ignore"):
        values = numbers.astype(np.float64 if kind == pa.float64() else np.int64)
    return arrow_column(values, kind, ~np.isnan(numbers))
