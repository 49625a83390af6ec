"""Lays points out as the Arrow tables that the warehouse stores."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.records import Floats, Mask
from pipeline.store.point_tables import PLAIN_TABLES, Batch


def point_table(table: str, waiting: Sequence[Batch]) -> pa.Table:
    """Columns that no batch has are left out. For `triple_points`, the batches come three by three."""
    others = {}
    if table == "triple_points":
        others = _own_columns(waiting[1::3], "second_") | _own_columns(waiting[2::3], "third_")
        waiting = waiting[::3]
    batches = [batch for _, batch in waiting]
    points = [batch.points for batch in batches]
    sizes = [len(found) for found in points]

    def joined(columns: Iterable[Floats | None], kind: pa.DataType) -> pa.Array | None:
        return _nullable(list(columns), sizes, kind)

    is_plain = table in PLAIN_TABLES
    whole, real = np.int32 if is_plain else np.int64, np.float32 if table == "slim_points" else np.float64
    seqs = [
        np.arange(batch.seq, batch.seq + size, dtype=whole) if isinstance(batch.seq, int) else batch.seq
        for batch, size in zip(batches, sizes, strict=True)
    ]
    columns = {
        **_own_columns(waiting, real=real),
        **others,
        "seq": arrow_column(np.concatenate(seqs, dtype=whole)),
        "step": joined((found.step for found in points), pa.from_numpy_dtype(whole)),
        "epoch": joined((batch.epoch for batch in batches), pa.int32()),
        "logged_at": joined((found.time for found in points), pa.timestamp("us")),
        "source_line": arrow_column(np.concatenate([found.line for found in points], dtype=whole)),
    }
    if not is_plain:
        shifts = np.concatenate([found.record - found.line for found in points])
        columns["n_returns_before"] = arrow_column(shifts, is_known=shifts != 0) if shifts.any() else None
        columns["logged_epoch"] = joined((found.epoch for found in points), pa.float64())
        columns["batch"] = joined((found.batch for found in points), pa.int64())
    if table == "displaced_points":
        owners = np.arange(len(sizes)).repeat(sizes)
        for name, kind in (("fate", pa.string()), ("reason", pa.string()), ("is_abandoned", pa.bool_())):
            columns[name] = pa.array([getattr(batch, name) for batch in batches], kind).take(owners)
        twins = (None if batch.twins is None else batch.twins.astype(np.float64) for batch in batches)
        columns["twin_seq"] = joined(twins, pa.int64())
        attempts = [np.broadcast_to(batch.attempt, size) for batch, size in zip(batches, sizes, strict=True)]
        columns["attempt"] = arrow_column(np.concatenate(attempts))
    return pa.table({name: column for name, column in columns.items() if column is not None})


def _own_columns(
    waiting: Sequence[Batch], prefix: str = "", real: type[np.floating] = np.float64
) -> dict[str, pa.Array]:
    """The two columns that a value shares with no other."""
    ids, values = [series_id for series_id, _ in waiting], [rows.points.value for _, rows in waiting]
    return {
        f"{prefix}series_id": arrow_column(np.array(ids, np.int32).repeat(list(map(len, values)))),
        f"{prefix}raw_value": arrow_column(np.concatenate(values, dtype=real)),
    }


def _nullable(pieces: Sequence[Floats | None], sizes: Sequence[int], kind: pa.DataType) -> pa.Array | None:
    """NaN and None become NULL. Times come in seconds. Each piece is converted while it is in the cache."""
    if all(piece is None for piece in pieces):
        return None
    values = np.empty(sum(sizes), np.float64 if kind == pa.float64() else f"int{kind.bit_width}")
    is_known, is_time = np.zeros(len(values), bool), pa.types.is_timestamp(kind)
    with np.errstate(invalid="ignore"):
        for piece, (start, end) in zip(pieces, pairwise(accumulate(sizes, initial=0)), strict=True):
            values[start:end] = 0 if piece is None else np.rint(piece * 1e6) if is_time else piece
            if piece is not None:
                np.equal(piece, piece, out=is_known[start:end])
    return arrow_column(values, kind, is_known)


def arrow_column(
    values: NDArray[Any], kind: pa.DataType | None = None, is_known: Mask | None = None
) -> pa.Array:
    """As `pa.array`, which would import `numpy.ma`."""
    validity = None if is_known is None or is_known.all() else np.packbits(is_known, bitorder="little")
    buffers = [None if validity is None else pa.py_buffer(validity), pa.py_buffer(values)]
    return pa.Array.from_buffers(kind or pa.from_numpy_dtype(values.dtype), len(values), buffers)
