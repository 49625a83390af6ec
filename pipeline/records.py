"""What readers find in a file, and what the later stages pass on.

The structs are stored in the warehouse, so a new field needs a default and no field may be renamed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

Split = Literal["train", "valid", "test"]
Grain = Literal["step", "epoch"]
Unit = Literal["fraction", "percent"]
Direction = Literal["min", "max"]
Outcome = Literal["finished", "crashed"]
Status = Literal["loaded", "unrecognised", "failed", "ignored"]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

AFTER_TRAINING = "after_training"


def closing_variant(nth: int) -> str:
    """The variant of the nth scoring after training, from 1."""
    return AFTER_TRAINING if nth == 1 else f"{AFTER_TRAINING}_{nth}"


class Series(msgspec.Struct, frozen=True, cache_hash=True):
    """One logged quantity in one track."""

    split: Split
    raw_name: str
    """Exactly as logged."""
    name: str
    """Without its split or dataset. Validation turns it into the metric's name."""
    dataset: str = ""
    variant: str = ""
    grain: Grain = "step"
    """`epoch` only for a training record that summarises a whole epoch."""
    unit: Unit | None = None
    """Set where the format fixes how its error rates and accuracies are scaled."""
    is_summary: bool = False
    """A figure for the whole run, which joins no curve and is not ranked."""
    may_be_cer: bool = False
    is_teacher_forced: bool = False
    """Each token was predicted from the true ones before it, so the score is not that of a decoding."""
    doubt: str = ""
    """Why its meaning or split is unclear. It then has no direction, and so is not ranked."""

    @property
    def is_closing(self) -> bool:
        """True for what is logged only once training has ended."""
        return self.is_summary or self.variant == AFTER_TRAINING


@dataclass(frozen=True, slots=True)
class Points:
    """Values of one series in file order. NaN in a position means unknown; None, unknown throughout."""

    record: Integers
    """Orders points across series. Unlike `line`, it also advances at a carriage return."""
    line: Integers
    value: Floats
    step: Floats | None = None
    epoch: Floats | None = None
    """As logged, and so possibly fractional."""
    batch: Floats | None = None
    """Position inside the epoch, for logs with no step. Unknown means the epoch's end."""
    time: Floats | None = None
    """Seconds since 1970. A clock with no zone is taken as UTC."""

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, rows: slice | Mask | Integers) -> "Points":
        record = self.record[rows]
        line = record if self.line is self.record else self.line[rows]
        positions = (None if column is None else column[rows] for column in self.columns()[3:])
        return Points(record, line, self.value[rows], *positions)  # type: ignore[arg-type]

    def columns(self) -> tuple[Integers | Floats | None, ...]:
        return self.record, self.line, self.value, self.step, self.epoch, self.batch, self.time

    @staticmethod
    def concat(parts: Sequence["Points"]) -> "Points":
        if len(parts) == 1:
            return parts[0]
        sizes = [len(part) for part in parts]
        record = line = np.concatenate([part.record for part in parts])
        if not all(part.line is part.record for part in parts):
            line = np.concatenate([part.line for part in parts])
        return Points(
            record,
            line,
            np.concatenate([part.value for part in parts]),
            joined_column([part.step for part in parts], sizes),
            joined_column([part.epoch for part in parts], sizes),
            joined_column([part.batch for part in parts], sizes),
            joined_column([part.time for part in parts], sizes),
        )


def or_nan(column: Floats | None, size: int) -> Floats:
    """The column, with NaN throughout in place of None."""
    return np.full(size, np.nan) if column is None else column


def joined_column(pieces: Sequence[Floats | None], sizes: Sequence[int]) -> Floats | None:
    """A new array with NaN for the pieces that are unknown; None if all are."""
    if all(piece is None for piece in pieces):
        return None
    return np.concatenate([or_nan(piece, size) for piece, size in zip(pieces, sizes, strict=True)])


class Checkpoint(msgspec.Struct, frozen=True):
    """Saved weights, named by a log or found on disk."""

    path: str
    step: int | None = None
    """The step under which the log records the evaluation of these weights."""
    epoch: int | None = None
    """Numbered as the log does. With no step, it means the weights at that epoch's end."""
    kind: Literal["snapshot", "average"] = "snapshot"
    size_bytes: int | None = None
    """Set only when the weights are on disk."""
    modified_at: float | None = None
    record: int | None = None
    """Where the log names it, which tells whether the save belongs to an abandoned attempt."""

    @property
    def name(self) -> str:
        return self.path.replace("\\", "/").rstrip("/").rpartition("/")[2]


class Restart(msgspec.Struct, frozen=True):
    """A launch that the log announces. It takes effect once a training point follows it."""

    record: int
    step: int | None = None
    """The first step that is done again: one past the checkpoint that was resumed."""
    epoch: int | None = None
    """The first epoch that is done again. With neither, the next training point says where."""


class Claim(msgspec.Struct, frozen=True):
    """What the trainer itself selected on, and what it says was best."""

    name: str | None = None
    """Spelt like `Series.name`."""
    dataset: str | None = None
    direction: Direction | None = None
    """Used only for a metric whose name does not imply one."""
    raw_value: float | None = None
    step: int | None = None
    saved_scores: tuple[str, ...] = ()
    """The metric's values as the names of the kept checkpoints print them."""


class Counts(msgspec.Struct, frozen=True):
    """What an error rate was worked out from. None where the file does not say."""

    n_utterances: int | None = None
    n_tokens: int | None = None
    n_errors: int | None = None
    n_substitutions: int | None = None
    n_deletions: int | None = None
    n_insertions: int | None = None


class Decoding(msgspec.Struct, frozen=True):
    """What a file says about one decoded error rate, apart from its utterances."""

    value: float
    """In percent, as in its point."""
    mode: str
    weights: str
    counts: Counts = Counts()
    caveat: str | None = None
    references_digest: str | None = None
    """Set if it has utterances. It does not depend on their order, ids or case."""
    is_summed: bool = False
    """The file states no total, so the counts are those of its utterances."""
    is_weighted: bool = False
    """Its total was aligned with other costs, and so has a few more errors than its utterances."""
    known_as: str | None = None
    """Set where the file cannot name its series for sure. It takes that of one that `describes` it."""
    describes: tuple[str, ...] = ()
    competes_for: Series | None = None
    """Set for a point of a grid. The run's lowest point becomes this series."""


class Track(msgspec.Struct):
    """What one file says about one training, apart from the points."""

    framework: str
    """Empty for a logger that any framework may use."""
    series: list[Series] = []
    first_epoch: int | None = None
    """The number of a training's first epoch. None: 0 if the run has an epoch 0, else 1."""
    has_fractional_epochs: bool = False
    """Epochs count the part completed, so that 1.0 closes the first."""
    has_utc_clock: bool = False
    rank: int = 0
    order: float = 0.0
    """Among a run's files of this format, higher is later. Used where times do not tell."""
    identity: str | None = None
    """A tracker's run id. Tracks with different ones are never one run."""
    output_dir: str | None = None
    """Where the log says that checkpoints go. Links it to that directory, and tells launches apart."""
    levels_up: int = 0
    """How far above `Format.run_dir` the run's directory is, where only the content shows that."""
    is_deleted: bool = False
    """Its owner deleted it in the tracker, which keeps the files."""
    label: str | None = None
    """Names the run where it shares a directory."""
    experiment: str | None = None
    params: dict[str, str] = {}
    settings: dict[str, str] = {}
    """A launch that starts afresh with another value for any of these is another run."""
    launches: list[float] = []
    """When each writing process started. Files that share a launch are one run."""
    restarts: list[Restart] = []
    saves: list[Checkpoint] = []
    saved_with: str | None = None
    """The name of the checkpoint that this file was written beside."""
    claim: Claim | None = None
    planned_steps: int | None = None
    planned_epochs: float | None = None
    outcome: Outcome | None = None
    """Set on evidence only, and cleared when training goes on."""
    error: str | None = None
    error_line: int | None = None
    is_in_harmless_traceback: bool = False
    """The text read so far stops inside a traceback that Python prints and carries on from."""
    restarts_after_end: list[int] = []
    """The records at which training went on after the log had said that it finished."""
    decodings: dict[int, Decoding] = {}
    """By index into `series`."""
    is_guess: bool = False
    """What its values mean was worked out from their labels."""
    needs_log_above: bool = False
    """`levels_up` holds only if a file that is named like this one, up to its first digit, lies there."""

    def contradicts(self, settings: Mapping[str, str]) -> bool:
        """Whether it has another value for any of these `settings`."""
        return any(self.settings.get(name, value) != value for name, value in settings.items())


class Rejection(msgspec.Struct, frozen=True):
    """A record that should have been data and is not usable."""

    line: int
    reason: str
    excerpt: str
