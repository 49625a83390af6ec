"""Decodes TensorBoard's Event messages: repeated shapes in bulk, and the rest one at a time."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from pipeline.formats.tensorboard.tfrecords import HEADER_BYTES, OVERHEAD_BYTES, Cycle, Records, windows
from pipeline.formats.trackers.protobuf import Message
from pipeline.reading.output import in_file_order
from pipeline.records import Floats, Integers, Mask, Points
from pipeline.regexes import Regex

MIN_BULK_RECORDS = 6
# Up to here, every length inside a summary takes one byte.
_MAX_BULK_SUMMARY_BYTES = 129
_SESSION_START = 1
_HALF, _BFLOAT16 = 19, 14
# By tensor type: how raw content is packed, and the field that otherwise holds the number.
_TENSOR_TYPES = {
    1: ("<f", 5),
    2: ("<d", 6),
    3: ("<i", 7),
    9: ("<q", 10),
    _BFLOAT16: ("<H", 13),
    _HALF: ("<H", 13),
}
# What follows the tag: a `simple_value`, a float tensor or a double tensor.
_NUMBER_AFTER_TAG = Regex(
    rb"\x15(.{4})\Z|\x42.\x08\x01(?:\x12\0)?[\x22\x2a]\x04(.{4})|\x42.\x08\x02(?:\x12\0)?[\x22\x32]\x08(.{8})",
    re.DOTALL,
)
_TAG_OFFSET = 6
_VARINT_HALVES = ((1, 0x007F007F007F007F), (2, 0x00003FFF00003FFF), (4, 0x000000000FFFFFFF))
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class Events(msgspec.Struct):
    """What a block holds. Records are named by their index in it."""

    scalars: dict[str, Points] = {}
    """By tag, in order of first appearance."""
    plugins: dict[str, str] = {}
    """The plugin of each tag that names one. Only a tag's first value need do so."""
    texts: list[tuple[int, str, str]] = []
    """Record, tag and text."""
    hyperparameters: list[tuple[int, dict[str, Any]]] = []
    session_starts: list[tuple[int, int]] = []
    """Record and step."""
    malformed: list[int] = []


def decode_events(data: bytes, records: Records) -> Events:
    events = Events()
    is_pending = np.ones(len(records.bounds) - 1, bool)
    is_pending[records.damaged] = False
    parts: defaultdict[str, list[Points]] = defaultdict(list)
    # The second starts once the first has ended, so it sees only the records that are left.
    in_cycles = _scalars_in_cycles(data, records, events)
    for tag, points in chain(in_cycles, _scalars_in_bulk(data, records.bounds, is_pending, events)):
        parts[tag].append(points)
        is_pending[points.record] = False

    rows: defaultdict[str, list[tuple[float, ...]]] = defaultdict(list)
    for index in np.flatnonzero(is_pending).tolist():
        try:
            event = Message(data[records.bounds[index] + HEADER_BYTES : records.bounds[index + 1] - 4])
            step, time = event.integer(2), event.double(1)
            for tag, value in _read_event(event, index, events):
                rows[tag].append((index, value, step, time))
        except (ValueError, struct.error):
            events.malformed.append(index)
    for tag, found in rows.items():
        indexes, values, steps, times = np.array(found).T.copy()
        record = indexes.astype(np.int64)
        parts[tag].append(Points(record, record, values, steps, time=times))

    for tag, pieces in sorted(parts.items(), key=lambda item: (min(p.record[0] for p in item[1]), item[0])):
        events.scalars[tag] = in_file_order(_cut_at(records.cycles, pieces) if records.cycles else pieces)
    return events


def _cut_at(cycles: list[Cycle], pieces: list[Points]) -> list[Points]:
    """Divides the pieces that lie around a cycle, so that they join it without being sorted."""
    firsts = [cycle.first for cycle in cycles]
    parts = (
        piece[start:end]
        for piece in pieces
        for start, end in pairwise([0, *piece.record.searchsorted(firsts).tolist(), len(piece)])
        if start < end
    )
    return sorted(parts, key=lambda part: part.record[0])


def _read_event(event: Message, index: int, events: Events) -> list[tuple[str, float]]:
    """Returns the scalars, and notes anything else in `events`."""
    if 7 in event and event.child(7).integer(1) == _SESSION_START:
        events.session_starts.append((index, event.integer(2)))
    scalars = []
    for value in event.child(5).children(1):
        tag = value.text(1) or value.text(7)
        if 9 in value:
            plugin = value.child(9).child(1)
            events.plugins.setdefault(tag, plugin.text(1))
            if tag == "_hparams_/session_start_info":
                settings = plugin.child(2).child(3).children(1)
                events.hyperparameters.append((index, {s.text(1): _setting(s.child(2)) for s in settings}))
        if 2 in value:
            scalars.append((tag, struct.unpack("<f", value.raw(2))[0]))
        elif 8 in value:
            tensor = value.child(8)
            if 8 in tensor:
                events.texts.append((index, tag, tensor.text(8)))
            elif (number := _tensor_number(tensor)) is not None:
                scalars.append((tag, number))
    return scalars


def _setting(value: Message) -> str | float | bool | None:
    if 2 in value:
        number = value.double(2)
        return int(number) if number.is_integer() else number
    if 4 in value:
        return bool(value.integer(4))
    return value.text(3) if 3 in value else None


def _tensor_number(tensor: Message) -> float | None:
    """None unless the tensor holds exactly one number."""
    kind = tensor.integer(1)
    if kind not in _TENSOR_TYPES or any(axis.integer(1) != 1 for axis in tensor.child(2).children(2)):
        return None
    packing, listed_in = _TENSOR_TYPES[kind]
    number: float
    if raw := tensor.raw(4) or (tensor.raw(listed_in) if packing in ("<f", "<d") else b""):
        if len(raw) != struct.calcsize(packing):
            return None
        (number,) = struct.unpack(packing, raw)
    elif listed_in in tensor:
        number = tensor.first_integer(listed_in)
    else:
        return None
    if kind == _HALF:
        (number,) = struct.unpack("<e", struct.pack("<H", number))
    elif kind == _BFLOAT16:
        (number,) = struct.unpack("<f", struct.pack("<xxH", number))
    return number


def _openings(
    data: bytes | NDArray[np.uint8], payload_starts: Integers | slice, size: int = 4
) -> tuple[Mask, Floats, Floats, Integers]:
    """Whether each event opens as usual, its time and step, and the bytes that those take.

    Steps are first taken to fit in `size` bytes, as narrow numbers are quicker to work on.
    """
    fields = np.dtype([("time_key", "u1"), ("time", "<f8"), ("step_key", "u1"), ("step", f"<u{size}")])
    opening, all_ones = windows(data, fields.itemsize)[payload_starts].view(fields), (1 << 8 * size) - 1
    has_step = opening["step_key"] == 0x10  # Step 0 is not written.
    step = opening["step"] * has_step
    # A varint ends at its first byte with a clear top bit. Its 7-bit groups are then pushed together.
    stops = ~step & (0x8080808080808080 & all_ones)
    if size == 4 and not stops.all():
        return _openings(data, payload_starts, 8)
    used_bits = stops ^ (stops - 1)
    step &= used_bits
    for shift, low_halves in _VARINT_HALVES[: size.bit_length() - 1]:
        high = step & (low_halves << 8 * shift & all_ones)
        high >>= shift
        step &= low_halves & all_ones
        step |= high
    n_opening_bytes = ((np.bitwise_count(used_bits) >> 3) + 1) * has_step + 9
    is_usual = (opening["time_key"] == 0x09) & (stops != 0)
    steps = step.view(f"<i{size}").astype(np.float64)
    return is_usual, opening["time"].copy(), steps, n_opening_bytes


def _groups(keys: NDArray[np.uint8] | NDArray[np.uint16]) -> Iterator[Integers]:
    """The indexes of each key that is frequent enough."""
    is_left = np.ones(len(keys), bool)
    # Picking out a common key costs a tenth of sorting.
    middle = len(keys) // 2  # A file opens with records of other kinds.
    while len(keys) and is_left[at := middle + is_left[middle:].argmax()]:
        is_same = keys == keys[at]
        if np.count_nonzero(is_same) < max(len(keys) // 8, MIN_BULK_RECORDS):
            break
        yield is_same.nonzero()[0]
        is_left ^= is_same
    if len(left := is_left.nonzero()[0]) >= MIN_BULK_RECORDS:
        order = left.take(keys.take(left).argsort(kind="stable"))  # Keys this narrow sort in linear time.
        ordered = keys.take(order)
        edges = np.concatenate(([0], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, [len(order)]))
        for group in np.flatnonzero(np.diff(edges) >= MIN_BULK_RECORDS):
            yield order[edges[group] : edges[group + 1]]


def _scalars_in_cycles(data: bytes, records: Records, events: Events) -> Iterator[tuple[str, Points]]:
    """Tries the records at each place in a cycle's rounds as one tag's, and leaves those that are not."""
    bounds = records.bounds
    for first, end, round_size in records.cycles:
        stride = int(bounds[first + round_size] - bounds[first])
        for place in range(first, first + round_size):
            start, size = int(bounds[place]) + HEADER_BYTES, int(bounds[place + 1] - bounds[place])
            if (length := size - OVERHEAD_BYTES) < _TAG_OFFSET:
                continue
            # One copy brings the payloads into the cache, each with room for reading a little past its end.
            record = np.arange(place, min(end, len(bounds) - 2), round_size)
            octets = windows(data, size)[start::stride][: len(record)].copy().view(np.uint8)
            is_usual, times, steps, n_opening_bytes = _openings(octets, slice(None, None, size))
            if not is_usual[-1] or (width := length - int(n_opening_bytes[-1])) <= 0:
                continue
            summaries = windows(octets, (width + 7) // 8 * 8)[length - width :: size]
            if found := _match_last(summaries, width, events):
                tag, values, is_match = found
                is_match &= is_usual & (n_opening_bytes == n_opening_bytes[-1])
                points = Points(record, record, values, steps, time=times)
                yield tag, points if is_match.all() else points[is_match]


def _scalars_in_bulk(
    data: bytes, bounds: Integers, is_pending: Mask, events: Events
) -> Iterator[tuple[str, Points]]:
    """Finds summaries that are the same byte for byte, apart from their one number."""
    # The last record is left out, so that reading a little past the end of any other is safe.
    pending = np.flatnonzero(is_pending[:-1])
    payload_starts = bounds.take(pending) + HEADER_BYTES
    is_usual, times, steps, n_opening_bytes = _openings(data, payload_starts)
    summary_starts = payload_starts + n_opening_bytes
    widths = bounds[1:].take(pending) - 4 - summary_starts
    is_candidate = is_usual & (widths > 0) & (widths <= _MAX_BULK_SUMMARY_BYTES)
    for indexes in _groups(widths.astype(np.uint8) * is_candidate):
        if not is_candidate[indexes[0]]:
            continue
        width = int(widths[indexes[0]])
        summaries = windows(data, (width + 7) // 8 * 8)[summary_starts.take(indexes)]
        for rows in _groups(_hash_tags(summaries)):
            alike = summaries if len(rows) == len(summaries) else summaries.take(rows)
            if found := _match_last(alike, width, events):
                tag, values, is_match = found
                record = pending.take(picked := indexes.take(rows))
                points = Points(record, record, values, steps.take(picked), time=times.take(picked))
                yield tag, points if is_match.all() else points[is_match]


def _masked_words(
    summaries: NDArray[np.void], n_bytes: int, leave_out: slice = slice(0)
) -> Iterator[NDArray[np.uint64]]:
    """The first `n_bytes` of each summary, as columns of words."""
    mask = np.zeros(summaries.itemsize, np.uint8)
    mask[:n_bytes], mask[leave_out] = 0xFF, 0
    columns = summaries[:, None].view("<u8").T
    return (column & bits for column, bits in zip(columns, mask.view("<u8"), strict=True) if bits)


def _hash_tags(summaries: NDArray[np.void]) -> NDArray[np.uint16]:
    """Hashes each summary's tag. It takes all to be as long as the last, so a match must be checked."""
    hashes = np.zeros(len(summaries), np.uint64)
    for words in _masked_words(summaries, _TAG_OFFSET + summaries[-1].tobytes()[_TAG_OFFSET - 1]):
        hashes ^= words
        hashes *= _HASH_FACTOR
        hashes ^= hashes >> 32
    return hashes.astype(np.uint16)


def _match_last(summaries: NDArray[np.void], width: int, events: Events) -> tuple[str, Floats, Mask] | None:
    """The last summary's tag, each one's number, and which share its shape, if it holds just one number.

    Notes its plugin in `events`.
    """
    summary = summaries[-1].tobytes()[:width]
    is_single = _TAG_OFFSET <= width <= _MAX_BULK_SUMMARY_BYTES and summary[0:5:2] == b"\x2a\x0a\x0a"
    if not is_single or (summary[1], summary[3]) != (width - 2, width - 4):
        return None
    found = _NUMBER_AFTER_TAG.match(summary, _TAG_OFFSET + summary[_TAG_OFFSET - 1])
    if not found or not found.lastindex:
        return None
    try:
        (tag, _), *_ = _read_event(Message(summary), 0, events)
    except (ValueError, struct.error):  # It is malformed, or holds no scalar after all.
        return None
    start, end = found.span(found.lastindex)
    is_match = np.ones(len(summaries), bool)
    for words in _masked_words(summaries, width, leave_out=slice(start, end)):
        is_match &= words == words[-1]
    values = summaries[:, None].view(np.uint8)[:, start:end].view(f"<f{end - start}")[:, 0]
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN warns.
        return tag, values.astype(np.float64), is_match
