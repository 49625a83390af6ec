"""The messages that WeNet logs, and how to find them in a block."""

import re
from functools import lru_cache

import msgspec
import numpy as np
import pyarrow as pa

from pipeline.formats.wenet import bars
from pipeline.reading import compute as pc
from pipeline.reading.lines import Line, Lines, cut
from pipeline.reading.masks import Masks, masked
from pipeline.reading.prefixes import clock, iso_seconds
from pipeline.records import Integers
from pipeline.regexes import Regex

# A message may follow a scheduler's prefix, a bar or another rank's message, so none is anchored.
_STARTS = {
    "batch": r"TRAIN (?:\| (?:steps/sec [^|]{1,30}\| )?)?Batch ",
    "opening": r"Epoch \d{1,8} (?:Step \d{1,15} )?TRAIN info",
    "result": r"Epoch \d{1,8} (?:Step \d{1,15} )?CV info",
    "accumulation": r"using accumulate grad, new batch size is ",
    "save": r"Checkpoint: save to checkpoint ",
    "engine_save": r"Saving model checkpoint: ",
    "load": r"Checkpoint: loading from checkpoint ",
    "config": r"\{'\w{1,40}': ",
    "rendezvous": r"init method is file://",
    "averaging": r"do model average and final checkpoint is ",
}
_START = Regex("|".join(f"{start}(?P<{kind}>)" for kind, start in _STARTS.items()), re.ASCII)
# Arrow compiles this for each block, and takes far longer over counted repeats.
_WORTH_A_LOOK = re.sub(r"\{1,\d+\}", "+", "|".join((*_STARTS.values(), bars.MARKER)))
_GLUED = Regex(r"\d{4}-\d\d-\d\d \d\d:|Epoch \d+ TRAIN: |CV: ", re.ASCII)
_USUAL_CLOCK = Regex(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}(?= [A-Z]+ $)", re.ASCII)
_MORE_RATES = Regex(r" lr((?: \d\S*){2,})", re.ASCII)
_RANK = Regex(r" rank (\d{1,5})\b", re.ASCII)
_CLOCK_CHARACTERS = 48
_LONGEST_REMEMBERED = 1000


class Message(msgspec.Struct):
    kind: str
    line: Line
    start: int
    words: str
    """The words by which it was recognised."""
    body: str
    """What follows them, up to any message glued on."""
    rank: int | None
    usual_clock: str
    """The time before it, if that is written as Python's logger does by default."""

    @property
    def time(self) -> float | None:
        if not self.usual_clock:
            return clock(self.line.text[max(0, self.start - _CLOCK_CHARACTERS) : self.start])
        try:
            return iso_seconds(self.usual_clock)
        except ValueError:
            return None

    @property
    def epoch_and_step(self) -> tuple[int, int | None]:
        words = self.words.split()
        return int(words[1]), int(words[3]) if words[2] == "Step" else None


def candidates(lines: Lines, masks: Masks, n_read: Integers) -> Lines:
    """The records that may hold a message or a bar, each without the bytes that were read of its mask."""
    firsts = masks.first_rows
    rests = cut(lines.data, lines.offsets[firsts] + n_read, lines.offsets[firsts + 1])
    is_worthy = np.from_dlpack(pc.converted(pc.has_match(rests, _WORTH_A_LOOK), pa.uint8())).astype(bool)
    rows = np.flatnonzero(is_worthy.take(masks.ids))
    return lines.part(rows, lines.offsets[rows] + n_read[masks.ids[rows]])


def messages_in(line: Line) -> list[Message]:
    text, messages = line.text, []
    find = _places_in if len(text) <= _LONGEST_REMEMBERED else _places_in.__wrapped__
    for kind, start, end, body_end, at_rank, at_clock in find(masked(text.encode())):
        rank = int(text[at_rank]) if at_rank else None
        messages.append(Message(kind, line, start, text[start:end], text[end:body_end], rank, text[at_clock]))
    return messages


@lru_cache(maxsize=4096)
def _places_in(mask: bytes) -> list[tuple[str, int, int, int, slice | None, slice]]:
    """Each message's kind, the bounds of its words and its body, and where its rank and its clock are."""
    text, places = mask.decode(), []
    found = _START.search(text)
    while found:
        kind, (start, end) = found.lastgroup or "", found.span()
        found = None if kind == "config" else _START.search(text, end)
        body_end = found.start() if found else len(text)
        if text.find(":", end, body_end) >= 0 and (glued := _GLUED.search(text, end, body_end)):
            body_end = glued.start()
        rank = _RANK.search(text, end, body_end) if kind in ("batch", "opening", "result") else None
        usual = _USUAL_CLOCK.search(text, max(0, start - _CLOCK_CHARACTERS), start)
        at_rank, at_clock = slice(*rank.span(1)) if rank else None, slice(*usual.span() if usual else (0, 0))
        places.append((kind, start, end, body_end, at_rank, at_clock))
    return places


def named_values(text: str) -> dict[str, float] | None:
    """Reads `loss 2.5 lr 1e-03 2e-03`, where the second rate becomes `lr_1`. None for any other text."""
    words = text.split()
    if not _are_names(names := tuple(words[::2])) or len(words) % 2:
        words = _MORE_RATES.sub(_named_rates, text).split()
        if not _are_names(names := tuple(words[::2])):
            return None
    try:
        return dict(zip(names, map(float, words[1::2]), strict=True))
    except ValueError:
        return None


@lru_cache(maxsize=64)
def _are_names(words: tuple[str, ...]) -> bool:
    return len(set(words)) == len(words) and all(word[0].isalpha() for word in words)


def _named_rates(found: re.Match[str]) -> str:
    return "".join(f" lr_{i} {rate}" if i else f" lr {rate}" for i, rate in enumerate(found[1].split()))
