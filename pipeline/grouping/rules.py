"""The rules that say which tracks are one run, strongest first.

A join never brings together two tracks that a rule above it keeps apart, unless it says which it `heeds`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pipeline.grouping import candidates, evidence, excerpts, failed_launches, fresh_starts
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
    is_in_turn: bool = False
    """A row of such rules places one track after another, so each finds the earlier trainings complete."""
    proposes: Callable[[Sequence[Tracks], Surroundings], Iterable[Pair]] | None = None
    """Finds its pairs among the runs so far. Without it, pairs come from inside each directory."""
    heeds: tuple[Callable[[Pair], bool], ...] | None = None
    """If given, only these of the rules above can stop it."""


RULES: tuple[Apart | Join, ...] = (
    Join("a [[files]] block", proposes=candidates.configured_together),
    Apart("[[files]] blocks keep them apart", evidence.are_configured_apart),
    Apart("one file tells them apart", evidence.share_a_file),
    Apart("different tracker ids", evidence.have_other_ids),
    Apart("a fresh start after a finished training", fresh_starts.follows_finished_training),
    Join("same tracker id", proposes=candidates.with_one_id),
    Apart("different output directories", evidence.name_other_output_dirs),
    Apart("stored as the history of another run", evidence.are_stored_apart),
    Apart("each has its own directory", evidence.have_own_directories),
    Apart("a fresh start with other settings", fresh_starts.has_other_settings),
    Apart("a launch that died, and no attempt at the other", failed_launches.belongs_elsewhere),
    Apart("different histories", evidence.hold_other_histories),
    Join("another metric of the same folder", proposes=candidates.with_one_set_of_files),
    Join("a copy of the same log", evidence.is_whole_copy),
    Join("the scores of the same launch", evidence.scores_its_launch, "only"),
    Apart("a fresh start after the earlier log left the disk", fresh_starts.follows_purged_training),
    Apart("a fresh start with other settings files", fresh_starts.has_other_settings_files),
    Apart("written at the same time", evidence.ran_at_the_same_time),
    Apart("a fresh start that relaunches nothing", fresh_starts.is_new_training),
    Join("same values in another format", lambda pair: not pair.is_one_format and pair.verdict == "same"),
    Join("same values in another directory", proposes=candidates.with_one_values),
    Join("its framework shows that it resumed", proposes=resumed_launches),
    Apart("it would replace the end of a finished training", fresh_starts.replaces_finished_training),
    Apart("it starts midway with the values of an untrained model", fresh_starts.collapses_midway),
    Apart("it may only count from a later start", fresh_starts.may_count_from_later_start),
    Apart("no position shows that it carries on", fresh_starts.shows_no_start),
    Join("a later version of the same file", evidence.is_rewritten, is_in_turn=True),
    Join(
        "a relaunch in the output directory of a crashed launch",
        fresh_starts.relaunches_crash_in_output_dir,
        "nearest",
        is_in_turn=True,
    ),
    Join(
        "a relaunch in the output directory of an unfinished launch",
        fresh_starts.relaunches_in_output_dir,
        "nearest",
        is_guess=True,
        is_in_turn=True,
    ),
    Join(
        "a relaunch after a crash, judging by its name",
        fresh_starts.relaunches_by_name,
        "nearest",
        is_guess=True,
        is_in_turn=True,
    ),
    Join(
        "it carries on from another file",
        lambda pair: pair.are_rivals and not pair.goes_back,
        "nearest",
        is_in_turn=True,
    ),
    Apart("it does not carry on from the other", lambda pair: pair.goes_back),
    Apart("a whole training that logged only scores", fresh_starts.is_other_short_training),
    Apart("two scripts that each print a training loss", evidence.are_two_scripts),
    Join("the same name with another split", evidence.is_other_split, "nearest"),
    Join("another file of the same logger", evidence.adds_curves, "nearest"),
    Apart("different frameworks", evidence.have_other_frameworks),
    Apart("different values at the same step", evidence.have_other_values),
    Apart("no validation loss in common", evidence.share_no_validation_loss),
    Apart("a tracker's store holds runs from anywhere", evidence.is_in_tracker_store),
    Join("the log names its checkpoint", evidence.names_its_checkpoint, "nearest"),
    Join("two formats written at the same time", evidence.are_written_together, "nearest"),
    Join("the only training of each format in the directory", evidence.lie_side_by_side, "only"),
    Apart("each has a training curve of its own", evidence.are_both_training),
    Join(
        "a launch that died before its first step, and the run beside it",
        failed_launches.lies_beside,
        "nearest",
    ),
    Join("scores or settings in the run's directory", lambda pair: pair.is_one_directory, "nearest"),
    # An excerpt looks like a fresh start, so it comes last, where it cannot keep the log from its resumes.
    Join(
        "an excerpt, and the log whose evaluations it repeats",
        proposes=excerpts.with_their_logs,
        heeds=(
            evidence.are_configured_apart,
            evidence.share_a_file,
            evidence.name_other_output_dirs,
            evidence.have_other_frameworks,
            fresh_starts.has_other_settings,
        ),
    ),
)
