"""The rules that say which tracks are one run, strongest first.

A join never brings together two tracks that a rule above it keeps apart.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pipeline.grouping import candidates, evidence
from pipeline.grouping.evidence import Pair, Surroundings, Tracks
from pipeline.grouping.resumes import resumed_launches


@dataclass(frozen=True)
class Apart:
    reason: str
    holds: Callable[[Pair], bool]


@dataclass(frozen=True)
class Join:
    reason: str
    """Stored with the track, for users to read."""
    holds: Callable[[Pair], bool] = lambda pair: True
    among: Literal["all", "nearest", "only"] = "all"
    """Where it fits several runs, a track joins all of them, the nearest (which is a guess), or none."""
    is_guess: bool = False
    proposes: Callable[[Sequence[Tracks], Surroundings], Iterable[Pair]] | None = None
    """Finds its pairs among the runs so far. Without it, pairs come from inside each directory."""


RULES: tuple[Apart | Join, ...] = (
    Apart("one file tells them apart", lambda pair: pair.earlier.file is pair.later.file),
    Apart("different tracker ids", evidence.have_other_ids),
    Join("same tracker id", proposes=candidates.with_one_id),
    Apart("different output directories", evidence.name_other_output_dirs),
    Apart("stored as the history of another run", evidence.are_stored_apart),
    Apart("each has its own directory", evidence.have_own_directories),
    Apart("a fresh start with other settings", evidence.starts_with_other_settings),
    Apart("different histories", evidence.hold_other_histories),
    Join("a copy of the same log", evidence.is_copy),
    Join("a later version of the same file", evidence.is_rewritten),
    Apart("written at the same time", evidence.ran_at_the_same_time),
    Apart("a fresh start that relaunches nothing", evidence.is_new_training),
    Join("same values in another format", lambda pair: not pair.is_one_format and pair.verdict == "same"),
    Join("same values in another directory", proposes=candidates.with_one_values),
    Join("its framework shows that it resumed", proposes=resumed_launches),
    Apart("different values in another directory", evidence.differ_across_directories),
    Join("a relaunch", evidence.is_relaunch, "nearest"),
    Join("it carries on from another file", lambda pair: pair.are_rivals and not pair.goes_back, "nearest"),
    Apart("it does not carry on from the other", lambda pair: pair.goes_back),
    Join("the same name with another split", evidence.is_other_split, "nearest"),
    Join("another file of the same logger", evidence.adds_curves, "nearest"),
    Apart("different frameworks", evidence.have_other_frameworks),
    Apart("different values at the same step", evidence.have_other_values),
    Apart("a tracker's store holds runs from anywhere", evidence.is_in_tracker_store),
    Join("the log names its checkpoint", evidence.names_its_checkpoint, "nearest"),
    Join("two formats written at the same time", evidence.are_written_together, "nearest"),
    Join("the only training of each format in the directory", evidence.lie_side_by_side, "only"),
    Apart("each has a training curve of its own", evidence.are_both_training),
    Join("scores or settings in the run's directory", lambda pair: pair.is_one_directory, "nearest"),
)
