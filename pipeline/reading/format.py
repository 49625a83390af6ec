"""What a log format declares about itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

from pipeline import filesystem
from pipeline.reading.layout import Layout
from pipeline.reading.lines import Lines, cleaned
from pipeline.reading.masks import Masks, masked
from pipeline.reading.readers import Reader
from pipeline.regexes import Pattern

if TYPE_CHECKING:
    from pipeline.formats.trackers.convention import Convention

_LONG_LOOK_BYTES = 1 << 18


@dataclass(frozen=True)
class Probe:
    """A look at a file: first its start, then, if no format knows that, much more with its end."""

    path: str
    """Without a compression suffix."""
    head: bytes
    """Decompressed, and in UTF-8 if the file is UTF-16."""
    is_whole: bool

    @property
    def name(self) -> str:
        return filesystem.basename(self.path)

    @cached_property
    def is_binary(self) -> bool:
        """Whether NULs are scattered through it. A crash can leave one stretch of them in a text file."""
        start = self.head.lstrip(b"\0")[:512]
        return b"\0" in start and len(re.findall(b"\0+", start)) > 2

    @cached_property
    def text(self) -> str:
        """With no colour codes and only `\\n` between lines; empty for a binary file."""
        return "" if self.is_binary else cleaned(self.head).decode().replace("\r", "\n")

    def holds(self, *needles: bytes) -> bool:
        """Whether any of them is in `head`. A long look is first searched without its repeats."""
        if len(self.head) >= _LONG_LOOK_BYTES:
            needles = tuple(needle for needle in needles if masked(needle) in self._wordings)
        # Single bytes are found ten times as quickly, and most needles have one that the file lacks.
        return any(all(map(self.head.__contains__, needle)) and needle in self.head for needle in needles)

    @cached_property
    def _wordings(self) -> bytes:
        return b"\n".join(Masks(Lines(self.head, is_tail=True)).texts())

    @cached_property
    def first_lines(self) -> list[str]:
        """Up to 50 lines that are not blank. The last may be cut."""
        return [line for line in self.text.split("\n", 200)[:200] if line.strip()][:50]


def outside(folder: str, inner_name: Pattern) -> str:
    """The folder's parent if its name is that of a folder inside a run, else the folder itself."""
    return filesystem.parent(folder) if inner_name.fullmatch(filesystem.basename(folder)) else folder


class Specificity(IntEnum):
    """Formats are tried from the highest down, and the first to recognise a file reads it."""

    LAST_RESORT = -1
    GUESSED = 0
    """Tried only after every other format has had both its looks."""
    GENERIC = 1
    CONSOLE = 2
    STRUCTURED = 3
    CONFIGURED = 4


class Precision(IntEnum):
    """Where files of one run repeat a value, the highest counts."""

    ROUNDED = 1
    FLOAT32 = 2
    EXACT = 3
    AUTHORITATIVE = 4


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    description: str
    """One line, for `epochal inspect`."""
    framework: str = ""
    part_of: str = ""
    """The tracker's main format, where this is another of its files. It names a run of unknown framework."""
    recognise: Callable[[Probe], bool]
    """Runs on every candidate file: test for a substring before any regular expression."""
    reader: Callable[[], Reader]
    specificity: Specificity = Specificity.STRUCTURED
    precision: Precision = Precision.EXACT
    run_dir: Callable[[str], str] = filesystem.parent
    """The run's directory, from the file's path alone. It is never taken above the root."""
    layout: Layout | None = None
    """Applies to every run of this format's framework, whichever format it was read from."""
    is_copy: bool = False
    """Each file repeats the run's history from its start, as one saved in every checkpoint does."""
    has_file_per_launch: bool = False
    """Another file that starts afresh is another launch of the same run, rather than another run."""
    is_companion: bool = False
    """Adds scores or settings to the run in its directory, and may rightly hold no points."""
    may_be_empty: bool = False
    """Its writer opens a file for every launch, so one with no points is normal."""
    has_any_axis: bool = False
    """Its step is whatever the script passed, which for some series may be the epoch."""
    is_always_labelled: bool = False
    """Its directory holds many runs, so each run's id ends in its `#label`."""
    also_reads: tuple[str, ...] = ()
    """Suffixes of sibling files whose change counts as this file's, such as `-wal`."""
    convention: "type[Convention] | None" = None
    """What its framework means by the scalars that it gives TensorBoard, MLflow or W&B."""
    read_with: Pattern | None = None
    """The names of other files in its folder that its reader opens, whose change counts as this file's."""
    uses_other_formats: bool = False
    """Its reader hands text to other formats, so a change to any of them has its files read again."""
    has_file_per_metric: bool = False
    """The files of a directory are one training's, and a new training writes all of them again."""
    label: Callable[[str], str | None] = lambda path: None
    """What to call a run, from its file's path, where the file's name says nothing about it."""
