"""What each cell of a notebook printed and showed, with the lines of the file that hold it."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from pipeline.errors import BadFile
from pipeline.reading.settings import TOO_DEEP, load_json
from pipeline.reading.source import decode
from pipeline.regexes import Regex

_NOTHING = msgspec.Raw(b'""')
_STRING = Regex(rb'"(?:[^"\\]++|\\.)*+"')
_KERAS_FRAME = Regex(r" *\d+/\d+ \[=+\] - \d+s(?: \d+[mu]?s/\w+)?")
_KERAS_NAME = r" - ([^\s:]+(?: \w[^\s:]*)*): "
_KERAS_VALUE = Regex(_KERAS_NAME + r"(?:-?\d+\.\d{4}(?:e[-+]\d\d)?|nan|-?inf)")
_WHOLE_FRAME = Regex(r"\|.*\[.*\] *$|(?:s/step|ETA: \S+) - .*: \S*\d *$")
_BYTE_IN_MESSAGE = Regex(r"\(byte (\d+)\)")


class _Data(msgspec.Struct):
    html: msgspec.Raw = msgspec.field(default=_NOTHING, name="text/html")


class _Output(msgspec.Struct):
    name: Any = ""
    text: msgspec.Raw = _NOTHING
    data: _Data | None = None
    ename: msgspec.Raw = _NOTHING
    evalue: msgspec.Raw = _NOTHING


class _Cell(msgspec.Struct):
    outputs: list[msgspec.Raw] | None = None


class _Notebook(msgspec.Struct):
    """Whatever is not named here, such as code and pictures, is passed over without being decoded."""

    cells: list[_Cell] = []


class Text(msgspec.Struct):
    lines: list[str] = []
    """Each without its newline."""
    file_lines: list[int] = []
    """For each, the line of the notebook's file on which it ends."""


class Shown(msgspec.Struct):
    """The outputs of one cell."""

    console: Text = msgspec.field(default_factory=Text)
    html: Text = msgspec.field(default_factory=Text)


def _without_residue(line: str) -> str:
    """Jupyter leaves the end of a longer, earlier frame standing after the last frame of Keras' bar."""
    start = line.rfind("\r", 0, -1) + 1
    if not (frame := _KERAS_FRAME.match(line, start)):
        return line
    end, names = frame.end(), set[str]()
    while (value := _KERAS_VALUE.match(line, end)) and value[1] not in names:
        end = value.end()
        names.add(value[1])
    # Another name may be a value in another notation, and a row of words is something that was printed.
    other = re.match(_KERAS_NAME + r"\S", line[end:])
    is_more = other[1] not in names if other else re.search(r"[A-DF-Z]|val_", line[end:].replace("ETA", ""))
    return line if is_more or not names else line[:end]


class _Writer:
    """Cuts one stream into lines. A line may be spread over outputs, with another stream's between them."""

    def __init__(self, text: Text) -> None:
        self._text, self._line = text, 0
        self._unfinished: list[str] = []

    def write(self, piece: str, line: int) -> None:
        *whole, rest = piece.split("\n")
        if whole:
            whole[0], self._unfinished = "".join(self._unfinished) + whole[0], []
        self._text.lines += map(_without_residue, whole)
        self._text.file_lines += [line] * len(whole)
        self._unfinished += [rest] if rest else []
        self._line = line

    def give_way(self) -> None:
        """Ends a bar's frame where another output follows. Jupyter drops the return that opens the next."""
        if self._unfinished and _WHOLE_FRAME.search(self._unfinished[-1][-1000:].rpartition("\r")[2]):
            self.close()

    def close(self) -> None:
        if self._unfinished:
            self.write("\n", self._line)


def _strings(raw: msgspec.Raw, output: bytes, first_line: int) -> Iterator[tuple[str, int]]:
    """The strings of one field, which is a string or a list of them, each with its line in the file."""
    written = bytes(raw)
    line, counted_to = first_line + output.count(b"\n", 0, max(0, output.find(written))), 0
    for string in _STRING.finditer(written):
        line += written.count(b"\n", counted_to, string.start())
        counted_to = string.start()
        yield load_json(string[0]), line


def _shown(outputs: list[tuple[bytes, int]]) -> Shown:
    shown = Shown()
    streams: dict[bool, _Writer] = {}
    for written, line in outputs:
        output = msgspec.json.decode(written, type=_Output)
        stream = streams.setdefault(output.name == "stderr", _Writer(shown.console))
        for other in streams.values():
            if other is not stream:
                other.give_way()
        for piece in _strings(output.text, written, line):
            stream.write(*piece)
        html = _Writer(shown.html)
        for piece in _strings(output.data.html, written, line) if output.data else ():
            html.write(*piece)
        html.close()
        if error := load_json(bytes(output.ename)):
            for stream in streams.values():
                stream.close()
            message = str(load_json(bytes(output.evalue))).partition("\n")[0]
            stream.write(f"Traceback (most recent call last):\n{error}: {message}\n", line)
    for stream in streams.values():
        stream.close()
    return shown


def cells_of(data: bytes) -> Iterator[Shown]:
    """The cells that have outputs, from the top. Raises BadFile."""
    data = data if data.isascii() else decode(data).encode()
    at, line = 0, 1
    try:
        for cell in msgspec.json.decode(data, type=_Notebook).cells:
            outputs = []
            for written in map(bytes, cell.outputs or ()):
                start = data.index(written, at)
                line += data.count(b"\n", at, start)
                outputs.append((written, line))
                at, line = start + len(written), line + written.count(b"\n")
            if outputs:
                yield _shown(outputs)
    except RecursionError:
        raise BadFile(TOO_DEEP) from None
    except (msgspec.DecodeError, ValueError) as error:
        byte = _BYTE_IN_MESSAGE.search(str(error))
        line += data.count(b"\n", 0, int(byte[1])) if byte and not at else 0
        raise BadFile(
            f"it is not a whole notebook (line {line}: {_BYTE_IN_MESSAGE.sub('', str(error)).strip()}); "
            "open it in Jupyter and save it again, or add it to `exclude`"
        ) from None
