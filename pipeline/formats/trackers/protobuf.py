"""Decodes protocol buffers without their schemas. Malformed input raises ValueError."""

import struct

_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, as a signed 64-bit one, and the offset after it."""
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    number = 0
    for i, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * i
        if byte < 0x80:
            return (number + 2**63) % 2**64 - 2**63, at + i + 1
    raise ValueError("a number does not end")


class Message:
    """Fields by number. One that is absent has its type's default; of repeats, the last counts."""

    __slots__ = ("_chunks", "_integers")

    def __init__(self, data: bytes) -> None:
        self._integers: dict[int, int] = {}
        self._chunks: dict[int, list[bytes]] = {}
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            field, wire_type = key >> 3, key & 7
            if wire_type == _VARINT:
                self._integers[field], at = _varint(data, at)
                continue
            if wire_type == _DELIMITED:
                width, at = _varint(data, at)
            else:
                width = _FIXED_WIDTHS.get(wire_type, -1)
            if not 0 <= width <= len(data) - at:
                raise ValueError(f"field {field} is malformed")
            self._chunks.setdefault(field, []).append(data[at : at + width])
            at += width

    def __contains__(self, field: int) -> bool:
        return field in self._chunks or field in self._integers

    def integer(self, field: int) -> int:
        return self._integers.get(field, 0)

    def first_integer(self, field: int) -> int:
        """The first of a repeated field's integers, whether or not they are packed."""
        return _varint(packed, 0)[0] if (packed := self.raw(field)) else self.integer(field)

    def raw(self, field: int) -> bytes:
        return self._chunks[field][-1] if field in self._chunks else b""

    def double(self, field: int) -> float:
        if len(raw := self.raw(field) or bytes(8)) != 8:
            raise ValueError(f"field {field} is not a double")
        return float(struct.unpack("<d", raw)[0])

    def text(self, field: int) -> str:
        return self.raw(field).decode(errors="replace")

    def texts(self, field: int) -> list[str]:
        return [chunk.decode(errors="replace") for chunk in self._chunks.get(field, ())]

    def child(self, field: int) -> "Message":
        return Message(self.raw(field))

    def children(self, field: int) -> list["Message"]:
        return [Message(chunk) for chunk in self._chunks.get(field, ())]
