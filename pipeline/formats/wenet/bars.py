"""The progress bar that a fork of WeNet redraws for every batch.

    Epoch 3 TRAIN:  40%|##  | 53/132 [00:10<00:11,  7.13it/s, epoch=3, grad_norm=9.1, loss=40.2, lr=1e-04]

Such logs are nearly all bars, so the usual shape is read by array operations on its punctuation.
A regular expression reads whatever those leave.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.reading.lines import Lines, places_of
from pipeline.reading.masks import numbers_at
from pipeline.reading.pairs import number, pairs
from pipeline.records import Floats, Integers, Mask

MARKER = " TRAIN: "
NAMES = ("loss", "grad_norm", "lr")

# Redraws are the columns of a matrix with these rows. Bit `i` of SHOWN is set if NAMES[i] could be read.
ROW, EPOCH, COUNTER, ELAPSED, SHOWN, LOSS = range(6)
N_FIELDS = LOSS + len(NAMES)

Bytes = NDArray[np.uint8]
_MAX_DIGITS = 8
_BAR = re.compile(
    r"Epoch (?P<epoch>\d{1,8}) TRAIN: [^\[\]]{0,2000}?(?<!\d)(?P<counter>\d{1,8})(?:it|/\d{1,8}) "
    r"\[(?P<elapsed>\d{1,8}(?::\d\d){1,2})(?P<postfix>[^\[\]]{0,2000})(?P<end>\])?",
    re.ASCII,
)
_KEYS = (b", epoch=", b"ad_norm=", b", loss=", b", lr=")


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


def usual_redraws(lines: Lines) -> tuple[Floats, Integers]:
    """The fast path: bars of the usual shape that open a record, and where the rest of each record starts."""
    import pyarrow as pa

    none = np.empty((N_FIELDS, 0)), lines.offsets[:-1]
    if len(lines.data) < 64 or MARKER.encode() not in lines.data:
        return none
    codes = np.frombuffer(lines.data, np.uint8)
    marks = places_of(b"[]=", lines.data)
    first_marks = np.searchsorted(marks, lines.offsets)
    rows = np.flatnonzero(np.diff(first_marks) == 2 + len(_KEYS))
    first_marks, starts = first_marks[rows], lines.offsets[rows]
    opening, *equals, closing = (marks[first_marks + i] for i in range(2 + len(_KEYS)))

    is_usual = codes[closing] == ord("]")
    is_usual &= _follows(codes, starts + len(b"Epoch "), b"Epoch ") & _follows(codes, opening + 1, b" [")
    for key, at in zip(_KEYS, equals, strict=True):
        is_usual &= _follows(codes, at + 1, key)
    is_usual &= _follows(codes, equals[1] - len(b"ad_norm"), b", gr")
    epoch, after_epoch = _digits(codes, starts + len(b"Epoch "), 1)
    is_usual &= (epoch >= 0) & _follows(codes, after_epoch + len(MARKER), MARKER.encode())

    total, before_total = _digits(codes, opening - 2, -1)
    has_total = (total >= 0) & (codes[before_total] == ord("/"))
    counter, _ = _digits(codes, np.where(has_total, before_total - 1, opening - 4), -1)
    is_usual &= (counter >= 0) & (has_total | _follows(codes, opening, b"it "))
    elapsed = _elapsed(codes, opening + 1)
    is_usual &= elapsed >= 0

    kept = slice(None) if is_usual.all() else np.flatnonzero(is_usual)
    starts = np.column_stack(equals[1:])[kept] + 1
    ends = np.column_stack((equals[2] - len(b", loss"), equals[3] - len(b", lr"), closing))[kept]
    try:
        grad_norm, loss, lr = numbers_at(lines.data, starts.ravel(), ends.ravel()).reshape(-1, len(NAMES)).T
    except pa.ArrowInvalid:
        return none
    shown = np.full(len(loss), (1 << len(NAMES)) - 1)
    unread = lines.offsets[:-1].copy()
    unread[rows[kept]] = closing[kept] + 1
    fields = [rows[kept], epoch[kept], counter[kept], elapsed[kept], shown, loss, grad_norm, lr]
    return np.stack(fields), unread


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
    is_new[1:] = np.where(is_blind[1:], counter[1:] == counter[:-1], (bits[:, 1:] != bits[:, :-1]).any(0))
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


def _follows(codes: Bytes, at: Integers, text: bytes) -> Mask:
    """Whether each place comes right after `text`, which has at most eight bytes."""
    words = np.ndarray(len(codes) - 7, "<u8", codes.data, strides=(1,))
    found = words[np.minimum(at - len(text), len(words) - 1)]
    found &= (1 << 8 * len(text)) - 1
    matches: Mask = found == int.from_bytes(text, "little")
    return matches


def _digits(codes: Bytes, at: Integers, direction: int) -> tuple[Integers, Integers]:
    """The whole number from each place on, or back, and the place past it. -1 where there is none."""
    value, past = np.zeros(len(at), np.int64), at.copy()
    for place in range(_MAX_DIGITS + 1):
        digit = codes.take(past, mode="clip") - np.uint8(ord("0"))
        is_digit = digit < 10
        if not is_digit.any():
            break
        longer = value * 10 + digit if direction > 0 else value + digit * np.int64(10**place)
        np.copyto(value, longer, where=is_digit)
        past += is_digit if direction > 0 else -is_digit.view(np.int8)
    value[(past == at) | is_digit] = -1
    return value, past


def _elapsed(codes: Bytes, at: Integers) -> Integers:
    """`MM:SS` or `H:MM:SS` in seconds, else -1."""
    first, colon = _digits(codes, at, 1)
    second, end = _digits(codes, colon + 1, 1)
    is_clock = (first >= 0) & (codes.take(colon, mode="clip") == ord(":")) & (end - colon == 3)
    seconds: Integers = np.where(is_clock, first * 60 + second, -1)
    longer = np.flatnonzero(is_clock & (codes.take(end, mode="clip") == ord(":")))
    third, last = _digits(codes, end[longer] + 1, 1)
    seconds[longer] = np.where(last - end[longer] == 3, seconds[longer] * 60 + third, -1)
    return seconds
