"""The base for readers of captured consoles: ranks, launches and endings."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from msgspec import field

from pipeline.reading.endings import FAILURE_NEEDLES, note_failure, note_progress
from pipeline.reading.format import Format, Precision, Specificity
from pipeline.reading.lines import Line, Lines
from pipeline.reading.masks import Masks
from pipeline.reading.output import Output
from pipeline.reading.pairs import quantity
from pipeline.reading.prefixes import PREFIX_CHARACTERS, split_rank
from pipeline.reading.readers import LineReader
from pipeline.reading.settings import flatten
from pipeline.reading.templates import Alike, Parsed, Stretches
from pipeline.records import Checkpoint, Integers, Restart, Series, Track
from pipeline.regexes import Pattern

NO_VALUE = ("None", "null", "N/A")


class ConsoleReader(LineReader, kw_only=True):
    """Hands the lines that matter to `read_line`, in order, and notes how the log ends."""

    NEEDLES: ClassVar[tuple[bytes, ...]]
    """Only lines that hold one of these are read."""
    WHOLE_TAIL: ClassVar[Pattern]
    """Found at the end of a last line that has no newline, unless that line is visibly cut."""
    FIRST_EPOCH: ClassVar[int | None] = None
    BULK_NEEDLE: ClassVar[bytes | None] = None
    """Lines that hold it go to `parse` and `read_alike`, where many follow each other."""

    wants_every_line: bool = False
    """Set while inside a passage of several lines, such as a list of settings."""
    track_key: str = ""
    rank: int | None = None
    """Of the line being read."""
    followed_rank: int | None = None
    is_relaunching: bool = False
    """The last restart has had no training after it yet."""
    numeric_names: set[str] = field(default_factory=set)

    def read_line(self, line: Line, out: Output) -> None:
        """`line` comes without its launcher's prefix."""
        raise NotImplementedError

    def parse(self, text: str) -> Parsed | None:
        """What a line says, if it can be read in bulk. `text` comes with its launcher's prefix."""
        raise NotImplementedError

    def read_alike(self, alike: Alike, out: Output) -> bool:
        """Does what `read_line` would do with each of the lines, which share an `epoch`, or returns False."""
        raise NotImplementedError

    def _read(self, data: bytes, out: Output, is_tail: bool) -> None:
        # Output copied from a notebook or a web page has spaces that do not break.
        super()._read(data.replace(b"\xc2\xa0", b" ") if b"\xa0" in data else data, out, is_tail)

    def read_lines(self, lines: Lines, out: Output) -> None:
        masks = Masks(lines)
        self.read_rows(
            lines, masks.rows_containing(*self.NEEDLES), masks.rows_containing(*FAILURE_NEEDLES), out
        )

    def read_rows(self, lines: Lines, wanted: Integers, failing: Integers, out: Output) -> None:
        """Reads the `wanted` rows, any passage that they open, and the rows that may show a failure."""
        chosen, failures = np.union1d(wanted, failing), set(failing.tolist())
        stretches = self.BULK_NEEDLE and Stretches(
            lines.part(chosen), self.BULK_NEEDLE, self._sound, ["epoch"]
        )
        rows = [*chosen.tolist(), len(lines)]
        row = 0 if self.wants_every_line else rows[0]
        while row < len(lines):
            record, number, text = lines[row]
            alike = stretches.starting_at(record) if stretches and not self.wants_every_line else None
            if alike and self.read_alike(alike, out):
                row = rows[bisect_left(rows, row) + len(alike)]
                continue
            self.rank, text = split_rank(text)
            line = Line(record, number, text.rstrip())
            if not lines.is_tail:
                self.read_line(line, out)
            elif self.WHOLE_TAIL.search(line.text[-PREFIX_CHARACTERS:]):
                n_rejections = len(out.rejections)
                self.read_line(line, out)
                del out.rejections[n_rejections:]
            if row in failures:
                note_failure(self.track(out), line)
            row = row + 1 if self.wants_every_line else rows[bisect_left(rows, row + 1)]

    def _sound(self, text: str) -> Parsed | None:
        return None if any(needle.decode() in text for needle in FAILURE_NEEDLES) else self.parse(text)

    def track(self, out: Output) -> Track:
        if self.track_key not in out.tracks:
            out.track(self.track_key).first_epoch = self.FIRST_EPOCH
        return out.tracks[self.track_key]

    def is_followed(self) -> bool:
        """Whether this line counts, where several ranks print the same things. The lowest is followed.

        That is rank 0, unless the file holds only others or the scheduler numbers tasks its own way.
        """
        if self.rank is not None and (self.followed_rank is None or self.rank < self.followed_rank):
            self.followed_rank = self.rank
        return self.rank is None or self.rank == self.followed_rank

    def numbers(self, out: Output, line: Line, cells: Mapping[str, str]) -> dict[str, float]:
        """The cells that are numbers. Text where a number belongs rejects the record, and gives none."""
        values = {}
        for name, cell in cells.items():
            if (value := quantity(cell)) is not None:
                values[name] = value
            elif cell not in NO_VALUE and (name in self.numeric_names or name.endswith("loss")):
                out.reject(line, f"{name[:60]} is not a number; correct or delete the line")
                return {}
        self.numeric_names.update(values)
        return values

    def add(self, out: Output, line: Line, values: Mapping[Series, float], **position: float | None) -> None:
        """Adds one record, at a position given as to `Output.add_value`, and clears an earlier failure."""
        track = self.track(out)
        for series, value in values.items():
            out.add_value(series, line, value, track=self.track_key, **position)
        if any(series.split == "train" for series in values):
            track.restarts_after_end += [line.record] if track.outcome == "finished" else []
            self.note_training(out)
        elif values and track.outcome == "crashed":
            note_progress(track)

    def note_training(self, out: Output) -> None:
        self.is_relaunching = False
        note_progress(self.track(out))

    def launch(self, out: Output, line: Line, printed: Mapping[str, Any], defining: Pattern) -> Track:
        """Starts a launch with the settings it printed. Those that match `defining` tell runs apart.

        Different ones open a new track, which `resume` takes back.
        """
        params = flatten(printed)
        settings = {name: value for name, value in params.items() if defining.fullmatch(name)}
        track = self.track(out)
        if track.series and track.contradicts(settings):
            self.track_key, self.is_relaunching = f"line {line.number}", False
            self.track(out).order, self.track(out).rank = track.order, track.rank
            track = self.track(out)
        elif track.series:
            self._restart(track, Restart(line.record))
        track.params |= params
        track.settings |= settings
        return track

    def resume(self, out: Output, line: Line, step: int | None = None, epoch: int | None = None) -> None:
        """Notes that the launch loaded a checkpoint, with the first step or epoch done again if known."""
        opened = self.track(out)
        earlier = [key for key, t in out.tracks.items() if t.series and t.output_dir == opened.output_dir]
        if earlier and not opened.series:
            del out.tracks[self.track_key]
            self.track_key = earlier[-1]
            track = self.track(out)
            track.params, track.settings = opened.params, opened.settings
            track.planned_steps, track.planned_epochs = opened.planned_steps, opened.planned_epochs
            track.launches += opened.launches
        self._restart(self.track(out), Restart(line.record, step, epoch))

    def _restart(self, track: Track, restart: Restart) -> None:
        if self.is_relaunching:
            del track.restarts[-1:]
        track.restarts.append(restart)
        self.is_relaunching = True

    def overwrite(self, out: Output, checkpoint: Checkpoint) -> None:
        """Notes a save to a name that is used again and again, and so holds only the latest weights."""
        track = self.track(out)
        track.saves = [*(save for save in track.saves if save.path != checkpoint.path), checkpoint]


console_format = partial(
    Format,
    specificity=Specificity.CONSOLE,
    precision=Precision.ROUNDED,
    has_file_per_launch=True,
)
