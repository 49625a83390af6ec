"""Packs a column of 64-bit numbers into fewer bytes, and gives it back bit for bit."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from pipeline.records import Floats, Integers

PACKED_FROM_VALUES = 2000
"""A shorter column stays as it is, since each call of numpy costs as much as a thousand values."""
_SCALES = 10.0 ** np.arange(10)
_N_SAMPLED = 32


class Packed(msgspec.Struct, eq=False, gc=False):
    """The differences between neighbours, less their common trailing zeros, in the narrowest type."""

    size: int
    width: int = 0
    """Bytes for each difference; 0 if `data` is the column as it was."""
    first: int = 0
    shift: int = 0
    scale: float = 0
    """If set, the column was multiplied by it to make whole numbers. If not, its bits stood for them."""
    data: bytes = b""
    """One difference stands for all, if they are the same."""


def pack(column: NDArray[Any]) -> Packed:
    if len(column) >= PACKED_FROM_VALUES:
        scale, whole = _as_whole_numbers(column) if column.dtype.kind == "f" else (0, column)
        differences = whole[1:] - whole[:-1]
        bits = int(np.bitwise_or.reduce(differences)) or 1
        shift = (bits & -bits).bit_length() - 1
        lowest, highest = int(differences.min()) >> shift, int(differences.max()) >> shift
        for width in (1, 2, 4):
            if max(~lowest, highest).bit_length() < 8 * width:
                narrow = (differences[: 1 if lowest == highest else None] >> shift).astype(f"<i{width}")
                return Packed(len(column), width, int(whole[0]), shift, scale, narrow.tobytes())
    return Packed(len(column), data=column.tobytes())


def unpack(packed: Packed, data: bytes, kind: type[np.number]) -> NDArray[Any]:
    """`data` is the packed column's, which may have waited elsewhere."""
    if not packed.width:
        return np.frombuffer(data, kind)
    differences = np.frombuffer(data, f"<i{packed.width}")
    if len(differences) == 1:
        whole = np.arange(packed.size)
        whole *= np.int64(differences[0]) << packed.shift
        whole += packed.first
    else:
        whole = np.empty(packed.size, np.int64)
        whole[0] = packed.first
        np.left_shift(differences, packed.shift, out=whole[1:], dtype=np.int64)
        whole.cumsum(out=whole)
    column = whole / packed.scale if packed.scale else whole.view(kind)
    column.flags.writeable = False
    return column


def _as_whole_numbers(column: Floats) -> tuple[float, Integers]:
    """Numbers that were printed have few decimals, and a sample shows how many."""
    sample, bits = column[:: len(column) // _N_SAMPLED, None], column.view(np.int64)
    with np.errstate(all="ignore"):
        for scale in _SCALES[(np.rint(sample * _SCALES) / _SCALES == sample).all(axis=0)][:1].tolist():
            whole = np.rint(column * scale).astype(np.int64)
            if ((whole / scale).view(np.int64) == bits).all():
                return scale, whole
    return 0, bits
