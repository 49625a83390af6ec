"""Reads a block of an event file, taking a short cut wherever it repeats itself.

A training loop logs the same tags at every step, so long stretches of a file are a matrix with one step
to a row, in which only times, steps, values and checksums vary. Those are read as columns, with no search
and no gather. Whatever lies between such stretches is read in the general way.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.reading.events import Events, decode_events, scalar_shape
from pipeline.reading.tfrecords import (
    HEADER_BYTES,
    OVERHEAD_BYTES,
    Records,
    are_rows_intact,
    find_records,
    payload_length,
)
from pipeline.records import Points

MOST_TAGS = 64
# A shorter stretch costs more to set up than it saves.
LEAST_STRETCH_BYTES = 512 * 1024
GAP_BYTES = 32 * 1024
_CACHED_BYTES = 128 * 1024
_TIME = HEADER_BYTES + 1
_STEP = _TIME + 9


class _Slot(NamedTuple):
    """One record of the cycle. Offsets count from the cycle's start."""

    tag: str
    start: int
    step_end: int
    number: slice
    end: int


def read_block(data: bytes) -> tuple[Records, Events]:
    """Gives what `find_records` and `decode_events` would."""
    parts: list[tuple[Records, Events]] = []
    start, gap = 0, GAP_BYTES
    while True:
        if part := _read_cycles(data, start):
            gap, is_last = GAP_BYTES, False
        else:
            piece = data[start : start + gap]
            records = find_records(piece)
            part, is_last = (records, decode_events(piece, records)), start + gap >= len(data)
            gap *= 16
        parts.append(part)
        start += int(part[0].bounds[-1])
        if is_last:
            return _joined(parts) if len(parts) > 1 else part


def _first_cycle(data: bytes, start: int, events: Events) -> list[_Slot]:
    """The records up to where the first one's tag comes again. Empty unless all are plain scalars."""
    slots: list[_Slot] = []
    at = 0
    while len(slots) <= MOST_TAGS and (length := payload_length(data, start + at)) and length < 256:
        record = data[start + at : start + at + length + OVERHEAD_BYTES]
        step_end = next((i + 1 for i in range(_STEP, min(_STEP + 7, len(record))) if record[i] < 0x80), 0)
        is_usual = step_end and (record[_TIME - 1], record[_STEP - 1]) == (0x09, 0x10)
        if not is_usual or not (shape := scalar_shape(record[step_end:-4], events)):
            break
        tag, number = shape
        if any(slot.tag == tag for slot in slots):
            return slots if tag == slots[0].tag else []
        summary = at + step_end
        place = slice(summary + number.start, summary + number.stop)
        slots.append(_Slot(tag, at, summary, place, at + len(record)))
        at += len(record)
    return []


def _n_alike(rows: NDArray[np.uint8], slots: list[_Slot]) -> int:
    """How many rows, from the first on, differ from it only where they may. Counted in eights."""
    fixed = np.full(rows.shape[1], 0xFF, np.uint8)
    for slot in slots:
        fixed[slot.start + _TIME : slot.start + _STEP - 1] = 0
        fixed[slot.start + _STEP : slot.step_end] = 0x80
        fixed[slot.number] = fixed[slot.end - 4 : slot.end] = 0
    # Eight rows are a whole number of words.
    words = rows[: len(rows) // 8 * 8].reshape(-1, 8 * rows.shape[1]).view(np.uint64)
    model, mask = (np.tile(row, 8).view(np.uint64) for row in (rows[0], fixed))
    n_at_once = _CACHED_BYTES // (8 * rows.shape[1]) + 1
    for first in range(0, len(words), n_at_once):
        differences = words[first : first + n_at_once] ^ model
        differences &= mask
        if differences.max():
            return 8 * (first + int(differences.any(axis=1).argmax()))
    return 8 * len(words)


def _read_cycles(data: bytes, start: int) -> tuple[Records, Events] | None:
    events = Events()
    if len(data) - start < LEAST_STRETCH_BYTES or not (slots := _first_cycle(data, start, events)):
        return None
    width = slots[-1].end
    n_rows = (len(data) - start) // width
    rows = np.frombuffer(data, np.uint8, n_rows * width, start).reshape(n_rows, width)
    rows = rows[: _n_alike(rows, slots)]
    if rows.size < LEAST_STRETCH_BYTES or not are_rows_intact(rows, [slot.end for slot in slots]):
        return None

    bounds = np.empty(len(rows) * len(slots) + 1, np.int64)
    bounds[0], row_starts = 0, np.arange(0, rows.size, width)
    for index, slot in enumerate(slots):
        np.add(row_starts, slot.end, out=bounds[1 + index :: len(slots)])
        steps = rows[:, slot.step_end - 1].astype(np.float64)
        for place in reversed(range(slot.start + _STEP, slot.step_end - 1)):
            steps *= 128
            steps += rows[:, place] & 0x7F
        with np.errstate(invalid="ignore"):  # Widening a signalling NaN warns.
            values = (
                rows[:, slot.number].view(f"<f{slot.number.stop - slot.number.start}")[:, 0].astype(float)
            )
        times = rows[:, slot.start + _TIME : slot.start + _STEP - 1].view("<f8")[:, 0].copy()
        record = np.arange(index, len(bounds) - 1, len(slots))
        events.scalars[slot.tag] = Points(record, record, values, steps, time=times)
    return Records(bounds, []), events


def _joined(parts: list[tuple[Records, Events]]) -> tuple[Records, Events]:
    bounds, damaged, whole = [np.zeros(1, np.int64)], list[int](), Events()
    scalars: dict[str, list[Points]] = {}
    n_bytes = n_records = 0
    for records, events in parts:
        bounds.append(records.bounds[1:] + n_bytes)
        damaged += [n_records + index for index in records.damaged]
        whole.plugins = events.plugins | whole.plugins
        whole.texts += [(n_records + index, tag, text) for index, tag, text in events.texts]
        whole.hyperparameters += [(n_records + index, found) for index, found in events.hyperparameters]
        whole.session_starts += [(n_records + index, step) for index, step in events.session_starts]
        whole.malformed += [n_records + index for index in events.malformed]
        for tag, points in events.scalars.items():
            np.add(points.record, n_records, out=points.record)
            scalars.setdefault(tag, []).append(replace(points, line=points.record))
        n_bytes, n_records = n_bytes + int(records.bounds[-1]), n_records + len(records.bounds) - 1
    whole.scalars = {tag: Points.concat(pieces) for tag, pieces in scalars.items()}
    return Records(np.concatenate(bounds), damaged), whole
