"""The three kinds of reader. A format subclasses one.

A streaming reader is a struct whose fields are all that it remembers. They are stored with the
file's offset, so that a log that grew, or a huge one read in slices, carries on where it stopped.
The result must not depend on where blocks are cut. Keep the fields small.
"""

import msgspec

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.reading.lines import Lines
from pipeline.reading.output import Output
from pipeline.reading.source import Source


class DocumentReader(msgspec.Struct):
    """Reads a file in one go, and again whenever it changes."""

    def read(self, source: Source, out: Output) -> None:
        raise NotImplementedError


class StreamReader(msgspec.Struct):
    def survey(self, source: Source) -> bool:
        """Looks over the file before each pass. True if what was read before must be read again."""
        return False

    def feed(self, data: bytes, out: Output) -> int:
        """Reads the whole records at the start of `data`, and returns how many bytes they took.

        The rest comes again, with more after it.
        """
        raise NotImplementedError

    def finish(self, rest: bytes, out: Output) -> None:
        """Ends the file for now. Whatever this adds or changes is undone when the file grows."""


class StartOver(Exception):
    """Raised where a record changes what earlier ones meant. `reader` then reads the file from its start."""

    def __init__(self, reader: StreamReader) -> None:
        self.reader = reader


class LineReader(StreamReader, kw_only=True):
    next_record: int = 1
    next_line: int = 1

    def read_lines(self, lines: Lines, out: Output) -> None:
        """Reads the next lines of the file. There is always at least one."""
        raise NotImplementedError

    def close(self, out: Output) -> None:
        """Adds whatever was held back to see the next line."""

    def feed(self, data: bytes, out: Output) -> int:
        # A final carriage return may be half of a CRLF.
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        if end:
            self._read(data[:end], out, is_tail=False)
        if len(data) - end > limits.MAX_RECORD_BYTES:
            raise BadFile(
                f"line {self.next_line} is longer than {limits.MAX_RECORD_BYTES // limits.MIB} MiB, "
                "which is the limit; remove the line, or add the file to `exclude`"
            )
        return end

    def finish(self, rest: bytes, out: Output) -> None:
        if rest:
            self._read(rest, out, is_tail=not rest.endswith(b"\r"))
        self.close(out)

    def _read(self, data: bytes, out: Output, is_tail: bool) -> None:
        lines = Lines(data, self.next_record, self.next_line, is_tail)
        self.next_record += len(lines)
        self.next_line = lines.next_number
        self.read_lines(lines, out)


Reader = DocumentReader | StreamReader
