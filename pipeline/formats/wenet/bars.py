"""The progress bar that a fork of WeNet redraws for every batch.

    Epoch 3 TRAIN:  40%|##  | 53/132 [00:10<00:11,  7.13it/s, epoch=3, grad_norm=9.1, loss=40.2, lr=1e-04]

Such logs are nearly all bars, so those of the usual shape are matched by their masks and read in bulk.
The others are read one by one.
"""

import math
import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from pipeline.reading.lines import Lines
from pipeline.reading.masks import Masks, counts_at, numbers_between
from pipeline.reading.pairs import number, pairs
from pipeline.records import Floats, Integers, Mask
from pipeline.regexes import Regex

MARKER = " TRAIN: "
NAMES = ("loss", "grad_norm", "lr")

# Redraws are the columns of a matrix with these rows. Bit `i` of SHOWN is set if NAMES[i] could be read.
ROW, EPOCH, COUNTER, ELAPSED, SHOWN, LOSS = range(6)
N_FIELDS = LOSS + len(NAMES)

_BAR = Regex(
    r"Epoch (?P<epoch>\d{1,8}) TRAIN: [^\[\]]{0,2000}?(?<!\d)(?P<counter>\d{1,8})(?:it|/\d{1,8}) "
    r"\[(?P<elapsed>\d{1,8}(?::\d\d){1,2})(?P<postfix>[^\[\]]{0,2000})(?P<end>\])?",
    re.ASCII,
)
_VALUE = r"(-?0{1,50}(?:\.0{1,50})?(?:e[-+]00)?|nan|-?inf)"
_USUAL_MASK = Regex(
    r"Epoch (0{1,8}) TRAIN: [^][=]*(?<!0)(0{1,8})(?:it|/0{1,8}) "
    r"\[(?:(0{1,8}):)?(00:00)(?![0:])[^][=]*"
    rf", epoch=[^][=]*, grad_norm={_VALUE}, loss={_VALUE}, lr={_VALUE}\][^][=]*".encode()
)
_LONGEST_USUAL_BYTES = 2000
_UNUSUAL = bytes(28)


class Redraw(NamedTuple):
    fields: tuple[float, ...] | None
    """None for the empty bar that is drawn before the first batch."""
    is_damaged: bool
    """Whole, yet its values are no numbers. A bar that is merely cut short is not damaged."""


def redraws_in(text: str, row: int) -> Iterator[Redraw]:
    """The bars in one record, whatever their shape."""
    for bar in _BAR.finditer(text):
        if bar["end"] and "=" not in bar["postfix"]:
            yield Redraw(None, is_damaged=False)
            continue
        postfix = pairs(bar["postfix"], ",", "=") if bar["end"] else {}
        values = [number(postfix.get(name, "nan")) for name in NAMES]
        is_damaged = bool(postfix) and (None in values or "loss" not in postfix)
        shown = 0 if is_damaged else sum(1 << i for i, name in enumerate(NAMES) if name in postfix)
        elapsed = sum(int(part) * 60**i for i, part in enumerate(reversed(bar["elapsed"].split(":"))))
        known = (value if shown and value is not None else math.nan for value in values)
        fields = (row, int(bar["epoch"]), int(bar["counter"]), elapsed, shown, *known)
        yield Redraw(fields, is_damaged)


@lru_cache(maxsize=4096)
def _spans_in(mask: bytes) -> bytes:
    """The start and end of each group of `_USUAL_MASK`, as 16-bit numbers."""
    found = _USUAL_MASK.fullmatch(mask)
    return struct.pack("14h", *chain(*found.regs[1:])) if found else _UNUSUAL


def usual_redraws(lines: Lines, masks: Masks) -> tuple[Floats, Integers]:
    """The fast path: bars of the usual shape that open a record, and how long that of each mask is."""
    if MARKER.encode() not in lines.data:
        return np.empty((N_FIELDS, 0)), np.zeros(len(masks.first_rows), np.int64)
    found = [_spans_in(mask) if len(mask) <= _LONGEST_USUAL_BYTES else _UNUSUAL for mask in masks.texts()]
    spans = np.frombuffer(b"".join(found), np.int16).reshape(len(found), -1).astype(np.int64)
    is_usual = spans[:, -1] > 0
    rows = np.flatnonzero(is_usual.take(masks.ids))
    ids, starts = masks.ids.take(rows), lines.offsets.take(rows)

    def count(group: int) -> Integers:
        start, end = spans[:, 2 * group], spans[:, 2 * group + 1]
        return counts_at(lines.data, starts + start.take(ids), (end - start).take(ids))

    redraws = np.empty((N_FIELDS, len(rows)))
    redraws[ROW], redraws[EPOCH], redraws[COUNTER] = rows, count(0), count(1)
    clock = count(3) - 1000  # Its colon counts as a digit of ten, so this is MM0SS.
    redraws[ELAPSED] = clock - clock // 1000 * 940 + (count(2) * 3600 if (spans[:, 4] > 0).any() else 0)
    redraws[SHOWN] = (1 << len(NAMES)) - 1
    bounds = spans[:, 8:].take(ids, axis=0).ravel()
    bounds += starts.repeat(2 * len(NAMES))
    values = numbers_between(lines.data, bounds).reshape(-1, len(NAMES))
    redraws[LOSS + 1], redraws[LOSS], redraws[LOSS + 2] = values.T
    return redraws, spans[:, -1] + is_usual


def number_batches(redraws: Floats, is_first: Mask, n_done: int) -> tuple[Integers, Mask]:
    """Each redraw's batch, and whether it is the one that brings that batch's values.

    The first redraw is the last of the block before, and showed batch `n_done`. `is_first` marks
    where a new bar begins. A batch draws new values under the old counter. Now and then the counter
    catches up and repeats them, which puts the count right again after a lost redraw.
    """
    values, counter = redraws[LOSS:], redraws[COUNTER].astype(np.int64)
    # Values tell nothing where the loss is NaN, as it then is for batch after batch.
    is_blind = np.isnan(values[0])
    is_blind[1:] |= is_blind[:-1].copy()
    bits = values.view(np.int64)
    is_new = np.ones(len(counter), bool)
    is_new[1:] = (bits[:, 1:] != bits[:, :-1]).any(0)
    np.equal(counter[1:], counter[:-1], out=is_new[1:], where=is_blind[1:])
    is_new |= is_first

    bar = np.cumsum(is_first)
    counted = np.cumsum(is_new)
    counted -= np.concatenate(([1 - n_done], counted[is_first] - 1))[bar]
    apart = bar << 32
    n_lost = np.maximum.accumulate(np.maximum(counter - counted, 0) + apart) - apart
    batch = counted + n_lost
    is_new[1:] |= is_blind[1:] & ((batch[1:] > batch[:-1]) | (redraws[SHOWN, :-1] == 0))
    is_new[0] = False
    return batch, is_new
