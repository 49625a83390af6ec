"""The base for readers of captured consoles: clocks, launchers' prefixes, ranks, launches and endings."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any, ClassVar

from msgspec import field

from pipeline import filesystem
from pipeline.reading.endings import FAILURE_NEEDLES, note_failure, note_progress
from pipeline.reading.format import Format, Precision, Specificity
from pipeline.reading.lines import Line, Lines
from pipeline.reading.output import Output
from pipeline.reading.pairs import quantity
from pipeline.reading.readers import LineReader
from pipeline.reading.settings import flatten
from pipeline.records import Checkpoint, Restart, Series, Track

PREFIX_CHARACTERS = 300
_START_OF_1970 = datetime(1970, 1, 1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"(?<![\d/.])(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- /][A-Za-z]{3}[- /]\d{4}"
    r"|[A-Z][a-z]{2} {1,2}\d\d?(?:,? \d{4})?)(?:,? {1,2}|[T_:-])(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,9}))?(?: ?(?P<half>[AP]M)\b)?(?P<zone>[-+]\d\d:?\d\d\b)?"
    r"(?: (?:[A-Z]{3,4} )?(?P<year>20\d\d)\b)?",
    re.ASCII,
)
# srun --label, torchrun, mpirun --tag-output, and loggers that name the rank.
_RANK = re.compile(r" {0,5}(\d{1,5}): |\[(?:default|rank ?|Rank )(\d{1,5})\]:? ?|\[\d+,(\d{1,5})\]<std\w+>:")
_NO_VALUE = ("None", "null", "N/A")
# W&B keeps a copy of the console in its folder for the run.
_WANDB_COPY = re.compile(r"(?P<folder>.*)/(?:offline-)?run-\d{8}_\d{6}-(?P<id>[^/]+)/files/output\.log")


def clock(text: str) -> float | None:
    """The first date and time near the start of `text`, in seconds since 1970.

    A clock with no zone counts as UTC. `01/02/2024` is month first, as Python's loggers are usually set.
    """
    found = _CLOCK.search(text, 0, PREFIX_CHARACTERS)
    midnight = _midnight(found["date"], found["year"]) if found else None
    if not found or midnight is None:
        return None
    hour = int(found["h"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "PM")
    seconds = midnight + hour * 3600 + int(found["m"]) * 60 + float(f"{found['s']}.{found['fraction'] or 0}")
    if zone := found["zone"]:
        seconds -= int(zone[:3]) * 3600 + int(zone[0] + zone[-2:]) * 60
    return seconds


def clock_places(text: str) -> tuple[int, int, int] | None:
    """Where the text that `clock` reads starts, where its seconds start, and where they end."""
    found = _CLOCK.search(text, 0, PREFIX_CHARACTERS)
    return (found.start(), found.start("s"), max(found.end("s"), found.end("fraction"))) if found else None


def iso_seconds(text: str) -> float:
    """A quicker `clock` for text that is one ISO 8601 time. Raises ValueError for any other."""
    time = datetime.fromisoformat(text)
    return (time - (_START_OF_1970.replace(tzinfo=UTC) if time.tzinfo else _START_OF_1970)).total_seconds()


@lru_cache(maxsize=256)
def _midnight(date: str, later_year: str | None) -> float | None:
    parts = re.findall(r"\w+", date.lower()) + ([later_year] if later_year else [])
    if len(parts) < 3:
        return None
    first, second, third = parts[:3]
    if len(first) == 4:
        year, month, day = first, second, third
    elif first in _MONTHS or ("/" in date and first.isdigit() and second.isdigit() and int(first) <= 12):
        month, day, year = first, second, third
    elif len(third) == 4 or "." in date:
        day, month, year = first, second, third
    else:
        year, month, day = first, second, third
    try:
        month_number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
        full_year = int(year) + (2000 if len(year) == 2 else 0)
        midnight = datetime(full_year, month_number, int(day), tzinfo=UTC)
    except ValueError:
        return None
    return midnight.timestamp() if 1990 <= full_year < 2200 else None


def split_rank(text: str) -> tuple[int | None, str]:
    """The rank that launchers put before a line, and the line without their prefixes."""
    rank, start = None, 0
    while start < PREFIX_CHARACTERS and (found := _RANK.match(text, start)):
        rank, start = max(rank or 0, int(found[found.lastindex or 0])), found.end()
    return rank, text[start:]


class ConsoleReader(LineReader, kw_only=True):
    """Hands the lines that matter to `read_line`, in order, and notes how the log ends."""

    NEEDLES: ClassVar[tuple[bytes, ...]]
    """Only lines that hold one of these are read."""
    WHOLE_TAIL: ClassVar[re.Pattern[str]]
    """Found at the end of a last line that has no newline, unless that line is visibly cut."""
    FIRST_EPOCH: ClassVar[int | None] = None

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

    def _read(self, data: bytes, out: Output, is_tail: bool) -> None:
        # Output copied from a notebook or a web page has spaces that do not break.
        super()._read(data.replace("\N{NO-BREAK SPACE}".encode(), b" "), out, is_tail)

    def read_lines(self, lines: Lines, out: Output) -> None:
        failures = set(lines.rows_containing(*FAILURE_NEEDLES).tolist())
        rows = sorted(failures.union(lines.rows_containing(*self.NEEDLES).tolist()))
        rows.append(len(lines))
        row = 0 if self.wants_every_line else rows[0]
        while row < len(lines):
            record, number, text = lines[row]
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

    def track(self, out: Output) -> Track:
        if self.track_key not in out.tracks:
            track, copy = out.track(self.track_key), _WANDB_COPY.fullmatch(out.path)
            track.first_epoch, track.identity = self.FIRST_EPOCH, copy["id"] if copy else None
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
            elif cell not in _NO_VALUE and (name in self.numeric_names or name.endswith("loss")):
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

    def launch(self, out: Output, line: Line, printed: Mapping[str, Any], defining: re.Pattern[str]) -> Track:
        """Starts a launch with the settings it printed. Those that match `defining` tell runs apart.

        Different ones open a new track, which `resume` takes back.
        """
        params = flatten(printed)
        settings = {name: value for name, value in params.items() if defining.fullmatch(name)}
        track = self.track(out)
        if track.series and any(track.settings.get(name, value) != value for name, value in settings.items()):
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


def console_dir(path: str) -> str:
    return copy["folder"] if (copy := _WANDB_COPY.fullmatch(path)) else filesystem.parent(path)


console_format = partial(
    Format,
    specificity=Specificity.CONSOLE,
    precision=Precision.ROUNDED,
    has_file_per_launch=True,
    run_dir=console_dir,
)
