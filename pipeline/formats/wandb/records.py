"""Joins the checksummed fragments of a `.wandb` file into records."""

import struct
import zlib
from collections.abc import Iterable, Iterator

from pipeline import limits
from pipeline.reading.source import regrouped

MAGIC = b":W&B\xe1\xbe"
BLOCK_BYTES = 32 * 1024
_FILE_HEADER_BYTES = 7
_FRAGMENT_HEADER = struct.Struct("<IHB")
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4


def _fragments(pieces: Iterable[bytes]) -> Iterator[tuple[int, bytes] | None]:
    """Each fragment's type and data, or None for a damaged one."""
    for number, block in enumerate(regrouped(pieces, BLOCK_BYTES)):
        at = 0 if number else _FILE_HEADER_BYTES
        n_written = len(block.rstrip(b"\0"))
        is_in_damage = False
        while at < n_written and at + _FRAGMENT_HEADER.size <= len(block):
            checksum, length, kind = _FRAGMENT_HEADER.unpack_from(block, at)
            start = at + _FRAGMENT_HEADER.size
            end = start + length
            is_plausible = _WHOLE <= kind <= _LAST and end <= BLOCK_BYTES
            if is_plausible and end <= len(block) and zlib.crc32(block[start - 1 : end]) == checksum:
                yield kind, block[start:end]
                at, is_in_damage = end, False
                continue
            is_cut_short = is_plausible and end > len(block)
            if not (is_in_damage or is_cut_short):
                yield None
            at, is_in_damage = at + 1, True


def read_records(pieces: Iterable[bytes]) -> Iterator[bytes | None]:
    """None stands for a stretch that is damaged. A last record that is cut short is left out."""
    held: bytearray | None = None
    is_in_damage = False
    for fragment in _fragments(pieces):
        kind, data = fragment or (None, b"")
        if kind in (_WHOLE, _FIRST):
            if held is not None:
                yield None
            held, is_in_damage = bytearray(), False
        if kind is None or held is None or len(held) > limits.MAX_RECORD_BYTES:
            if not is_in_damage:
                yield None
            held, is_in_damage = None, True
            continue
        held += data
        if kind in (_WHOLE, _LAST):
            yield bytes(held)
            held = None
