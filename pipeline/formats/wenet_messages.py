"""The messages that WeNet logs, and how to find them in a block."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pipeline.formats import wenet_bars
from pipeline.reading.console import clock
from pipeline.reading.lines import Line, Lines
from pipeline.records import Integers

# A message may follow a scheduler's prefix, a bar or another rank's message, so none is anchored.
_STARTS = {
    "batch": r"TRAIN (?:\| (?:steps/sec [^|]{1,30}\| )?)?Batch ",
    "opening": r"Epoch \d{1,8} (?:Step \d{1,15} )?TRAIN info",
    "result": r"Epoch \d{1,8} (?:Step \d{1,15} )?CV info",
    "accumulation": r"using accumulate grad, new batch size is ",
    "save": r"Checkpoint: save to checkpoint ",
    "load": r"Checkpoint: loading from checkpoint ",
    "config": r"\{'\w{1,40}': ",
    "averaging": r"do model average and final checkpoint is ",
}
_START = re.compile("|".join(f"{start}(?P<{kind}>)" for kind, start in _STARTS.items()), re.ASCII)
_WORTH_A_LOOK = "|".join((*_STARTS.values(), wenet_bars.MARKER))
_NEXT_MESSAGE = re.compile(r"\d{4}-\d\d-\d\d \d\d:|Epoch \d+ TRAIN: |CV: ", re.ASCII)
_NUMBERS = re.compile(r"Epoch (\d+) (?:Step (\d+))?")
_CLOCK_CHARACTERS = 48


class Message(NamedTuple):
    kind: str
    line: Line
    start: int
    end: int
    """Of the words that announce it."""

    @property
    def body(self) -> str:
        """What follows those words, up to any message glued on."""
        following = _NEXT_MESSAGE.search(self.line.text, self.end)
        return self.line.text[self.end : following.start() if following else None]

    @property
    def time(self) -> float | None:
        return clock(self.line.text[max(0, self.start - _CLOCK_CHARACTERS) : self.start])

    @property
    def epoch_and_step(self) -> tuple[int, int | None]:
        found = _NUMBERS.match(self.line.text, self.start)
        assert found
        return int(found[1]), int(found[2]) if found[2] else None


def candidates(lines: Lines, unread: Integers) -> Iterator[Line]:
    """The records that may hold a message or a bar, each from its offset in `unread` on."""
    import pyarrow as pa
    import pyarrow.compute as pc

    ends = lines.offsets[1:] - 1
    rows = np.flatnonzero(ends - unread > len(wenet_bars.MARKER))
    if not len(rows):
        return iter(())
    bounds = np.stack((unread[rows], ends[rows]), axis=1).ravel()
    with_gaps = pa.LargeStringArray.from_buffers(
        len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(lines.data)
    )
    texts = with_gaps.take(pa.arange(0, len(with_gaps), 2))
    found = pc.indices_nonzero(pc.match_substring_regex(texts, _WORTH_A_LOOK))
    rows = rows[np.from_dlpack(found)]
    return map(
        Line, lines.records[rows].tolist(), lines.numbers[rows].tolist(), texts.take(found).to_pylist()
    )


def messages_in(line: Line) -> Iterator[Message]:
    for found in _START.finditer(line.text):
        yield Message(found.lastgroup or "", line, *found.span())
        if found.lastgroup == "config":
            return


def named_values(text: str) -> dict[str, float] | None:
    """Reads `loss 2.5 lr 1e-03 2e-03`, where the second rate becomes `lr_1`. None for any other text."""
    values: dict[str, float] = {}
    name, n_values = "", 1
    for word in text.split():
        if word[0].isalpha() and word not in ("nan", "inf"):
            if not n_values or word in values:
                return None
            name, n_values = word, 0
            continue
        if n_values and name != "lr":
            return None
        try:
            values[f"{name}_{n_values}" if n_values else name] = float(word)
        except ValueError:
            return None
        n_values += 1
    return values if n_values else None
