"""Opens a log however it was saved: compressed, UTF-16, or with stray bytes."""

import codecs
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from pipeline import filesystem, limits
from pipeline.errors import BadFile

BLOCK_BYTES = 8 * limits.MIB
COMPRESSED_SUFFIXES = (".gz", ".zst")
_GZIP, _ZSTD = b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd"
# Zstandard cannot cap its output, so it is fed in pieces that cannot expand past a few hundred MiB.
_COMPRESSED_PIECE_BYTES = 8192


def _as_latin1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error("epochal-latin-1", _as_latin1)


def decode(data: bytes) -> str:
    """UTF-8, with any other byte read as Latin-1."""
    return data.decode("utf-8", "epochal-latin-1")


def plain_name(path: str) -> str:
    """The path without a compression suffix."""
    return path.rpartition(".")[0] if path.endswith(COMPRESSED_SUFFIXES) else path


def _utf16_codec(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[0:32:2], head[1:32:2]
    # Without a mark, mostly ASCII text shows as a zero in every other byte.
    if all(even) and odd.count(0) >= 10:
        return "utf-16-le"
    return "utf-16-be" if all(odd) and even.count(0) >= 10 else None


def _decompressed(file: BinaryIO, is_gzip: bool) -> Iterator[bytes]:
    """Yields every member in turn. A cut one is a file still being written, so it just ends."""
    import zstandard

    def new_member() -> Any:
        return zlib.decompressobj(31) if is_gzip else zstandard.ZstdDecompressor().decompressobj()

    member, n_in, n_out = new_member(), 0, 0
    while piece := file.read(_COMPRESSED_PIECE_BYTES):
        n_in += len(piece)
        while piece:
            try:
                data = member.decompress(piece)
            except (zlib.error, zstandard.ZstdError) as error:
                raise BadFile(f"the compressed data is damaged ({error}); restore the file") from None
            n_out += len(data)
            if n_out > max(limits.DECOMPRESSION_ALLOWANCE_BYTES, n_in * limits.MAX_DECOMPRESSION_RATIO):
                raise BadFile(
                    f"it expands more than {limits.MAX_DECOMPRESSION_RATIO} times, which is the limit; "
                    "if it is a log, decompress it"
                )
            yield data
            piece = member.unused_data.lstrip(b"\0") if member.eof else b""
            if member.eof:
                member = new_member()


def _with_bounded_lines(blocks: Iterable[bytes], compressed_size: int) -> Iterator[bytes]:
    n_lines = 0
    most = max(limits.DECOMPRESSION_ALLOWANCE_LINES, compressed_size * limits.MAX_LINES_PER_COMPRESSED_BYTE)
    for block in blocks:
        n_lines += max(block.count(b"\n"), block.count(b"\r"))
        if n_lines > most:
            raise BadFile(
                f"it expands to more than {most:,} lines, which is the limit for its size; "
                "if it is a log, decompress it"
            )
        yield block


def regrouped(pieces: Iterable[bytes], block_bytes: int) -> Iterator[bytes]:
    """The same bytes in blocks of this size. The last may be shorter."""
    held = bytearray()
    for piece in pieces:
        held += piece
        while len(held) >= block_bytes:
            yield bytes(held[:block_bytes])
            del held[:block_bytes]
    if held:
        yield bytes(held)


def _transcoded(blocks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(blocks, b"")
    codec = _utf16_codec(first)
    if codec is None:
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from blocks
        return
    decoder = codecs.getincrementaldecoder(codec)("replace")
    yield decoder.decode(first).encode()
    for block in blocks:
        yield decoder.decode(block).encode()


class Source:
    """An open file. Offsets count its content after decompression and transcoding to UTF-8."""

    def __init__(self, path: str, file: BinaryIO, size: int) -> None:
        self.path = path
        self.size = size
        self.file = file
        magic = file.read(32)
        self._is_gzip = magic.startswith(_GZIP)
        self._is_compressed = self._is_gzip or magic.startswith(_ZSTD)
        self.is_plain = not (self._is_compressed or magic.startswith(codecs.BOM_UTF8) or _utf16_codec(magic))

    def blocks(self, start: int = 0, block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
        if self.is_plain:
            yield from self._stored_blocks(start, block_bytes)
            return
        self.file.seek(0)
        if self._is_compressed:
            blocks = regrouped(_decompressed(self.file, self._is_gzip), max(block_bytes, 32))
            blocks = _with_bounded_lines(blocks, self.size)
        else:
            blocks = self._stored_blocks(0, max(block_bytes, 32))
        for block in _transcoded(blocks):
            if start < len(block):
                yield block[start:]
            start = max(0, start - len(block))

    def whole(self, limit: int | None = None) -> bytes:
        limit = limit or limits.MAX_DOCUMENT_BYTES
        blocks, n_bytes = [], 0
        for block in self.blocks():
            blocks.append(block)
            if (n_bytes := n_bytes + len(block)) > limit or (self.is_plain and self.size > limit):
                raise BadFile(
                    f"it is larger than {limit // limits.MIB} MiB, the limit for a file that must be "
                    "read whole; shorten it, or add it to `exclude`"
                )
        return b"".join(blocks)

    def _stored_blocks(self, start: int, block_bytes: int) -> Iterator[bytes]:
        # Bytes appended since the walk wait for the next refresh, so one refresh sees one size.
        self.file.seek(start)
        while start < self.size and (block := self.file.read(min(block_bytes, self.size - start))):
            start += len(block)
            yield block


@contextmanager
def open_source(path: str, size: int) -> Iterator[Source]:
    with filesystem.open_bytes(path) as file:
        yield Source(path, file, size)
