"""What two tracks show of being one training, or of not being one. The rules are made of these facts."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

import msgspec

from pipeline import filesystem
from pipeline.grouping.agreement import Verdict, compare, compare_exactly
from pipeline.grouping.file_names import name_other_launches
from pipeline.grouping.overlap import Curves, over_whole_overlap, share_no_value
from pipeline.metrics.directions import is_loss
from pipeline.metrics.positions import distance, starts_afresh
from pipeline.reading.format import Format, Specificity
from pipeline.reading.layout import Folder, Layout
from pipeline.reading.splits import split_name
from pipeline.reading.wandb_folders import CONSOLE_COPY
from pipeline.records import Track
from pipeline.state.catalog import Mark, TrackEntry
from pipeline.state.containment import contained

Tracks = list[TrackEntry]

SAME_LAUNCH_S = 30.0
MOST_LAUNCHES = 50
_UNGROUPED = "its new files could not be compared with others, so they may show as runs of their own"


class Surroundings(msgspec.Struct, frozen=True):
    """What the rules may consult besides the tracks."""

    formats: Mapping[str, Format]
    layout: Callable[[str], Layout]
    """By framework."""
    folder: Callable[[str], Folder]
    configured: Callable[[TrackEntry], object]
    """See `configured_run`."""
    curves: Callable[[TrackEntry], Curves]
    settings: Callable[[TrackEntry], Track]
    """What the settings files said when its run was stored, else what they say now."""
    is_settled: Callable[[TrackEntry], bool]
    """True if neither it nor the rules have changed since its run was stored."""
    warnings: list[str]
    whole: set[TrackEntry] = set()
    """See `whole_trainings`."""
    turns: dict[TrackEntry, int] = {}
    """How many tracks its path held before it."""
    faulty: set[str] = set()
    """The directories on whose tracks a rule has failed."""

    @contextmanager
    def contained(self, home: str) -> Iterator[None]:
        """Makes an exception cost only the runs of this directory, with one warning."""
        with contained([] if home in self.faulty else self.warnings, home, _UNGROUPED):
            yield
            return
        self.faulty.add(home)

    def are_settled_apart(self, one: TrackEntry, other: TrackEntry) -> bool:
        """Such tracks have been compared before, so their points need not be loaded again."""
        return one.run_id != other.run_id and self.is_settled(one) and self.is_settled(other)

    def is_captured(self, entry: TrackEntry) -> bool:
        """True for a console in a folder that a tracker or framework keeps for it, rather than a shell's."""
        log_format, path = self.formats[entry.format], entry.file.source_path
        if entry.identity and CONSOLE_COPY.fullmatch(path):
            return True
        is_console = log_format.specificity == Specificity.CONSOLE
        return is_console and log_format.run_dir(path) != filesystem.parent(path)

    def is_companion(self, entry: TrackEntry) -> bool:
        return self.formats[entry.format].is_companion or not entry.outline.n_points


class Pair:
    """Two tracks. `earlier` was written first or, if their formats differ, is the fuller record."""

    def __init__(self, earlier: TrackEntry, later: TrackEntry, around: Surroundings) -> None:
        self.earlier, self.later, self.around = earlier, later, around
        self.log_format = around.formats[later.format]
        self.is_one_format = earlier.format == later.format
        self.is_one_directory = earlier.home == later.home
        self.are_rivals = (
            self.is_one_format
            and not self.log_format.is_companion
            and earlier.track.rank == later.track.rank
            and not _curves(earlier).isdisjoint(_curves(later))
        )
        """They log the same curves, so in one run they are copies, parts or attempts of each other."""
        self._verdict: Verdict | None = None

    @property
    def verdict(self) -> Verdict:
        if self._verdict is None:
            comparison = compare_exactly if self.is_one_format else compare
            self._verdict = self._completed(comparison(self.later.outline, self.earlier.outline))
        return self._verdict

    def _completed(self, at_start: Verdict) -> Verdict:
        """Loads their points where their first values leave the question open."""
        earlier, later, around = self.earlier, self.later, self.around
        may_overlap_later = at_start == "unknown" and self.is_one_directory and not self.is_one_format
        if not (at_start == "same" or may_overlap_later) or not later.outline.n_points:
            return at_start
        if self.is_one_directory and around.are_settled_apart(earlier, later):
            return "same_start" if at_start == "same" else at_start
        return over_whole_overlap(at_start, around.curves(later), around.curves(earlier), self.is_one_format)

    @property
    def goes_back(self) -> bool:
        """True if the later of two rivals does not pick up somewhere after the earlier one's start."""
        return self.are_rivals and starts_afresh(self.later.outline, self.earlier.outline)

    @property
    def is_fresh_start(self) -> bool:
        """Two resumes from one checkpoint also go back, but not to the beginning of training."""
        return self.goes_back and (is_at_beginning(self.later) or is_at_beginning(self.earlier))

    @property
    def is_one_path(self) -> bool:
        return self.earlier.file.source_path == self.later.file.source_path

    @property
    def is_in_checkpoints(self) -> bool:
        return bool(self.earlier.track.saved_with or self.later.track.saved_with)

    @property
    def name_one_output_dir(self) -> bool:
        return bool(self.earlier.output_dir and self.later.output_dir) and not name_other_output_dirs(self)

    @property
    def launch_gap_s(self) -> float:
        these, those = (entry.track.launches[-MOST_LAUNCHES:] for entry in (self.earlier, self.later))
        return min((abs(a - b) for a in these for b in those), default=math.inf)

    @property
    def overlap_s(self) -> float:
        """Negative if they were not written at the same time, or if that is unknown."""
        a, b = self.earlier.outline, self.later.outline
        if a.first_time is None or a.last_time is None or b.first_time is None or b.last_time is None:
            return -math.inf
        return min(a.last_time, b.last_time) - max(a.first_time, b.first_time)

    def nearness(self) -> tuple[float, ...]:
        """Chooses among runs that one rule offers: by launch, clock, name, place, and habit."""
        earlier, later = self.earlier, self.later
        gap = distance(earlier.outline.end, later.outline.start) if self.are_rivals else None
        if self.is_one_format and not self.are_rivals:
            # The second training in one file goes with the second in the file beside it.
            gap = self.around.turns.get(earlier, 0) - self.around.turns.get(later, 0)
        return (
            -round(min(self.launch_gap_s, SAME_LAUNCH_S)),
            self.name_one_output_dir,
            self.overlap_s >= 0,
            len(_words(earlier.file.source_path) & _words(later.file.source_path)),
            -math.inf if gap is None else -abs(gap),
            later.run_id is not None and later.run_id == earlier.run_id,
        )


def _curves(entry: TrackEntry) -> set[object]:
    return {opening.curve for opening in entry.outline.openings}


@lru_cache(maxsize=4096)
def _words(path: str) -> frozenset[str]:
    return frozenset(re.split(r"[/._ -]", path))


def frameworks(entries: Iterable[TrackEntry]) -> set[str]:
    return {entry.track.framework for entry in entries} - {""}


def is_at_beginning(entry: TrackEntry) -> bool:
    """True if its first point lies about one logging interval into training, or has no position."""
    marks = entry.outline.openings[0].marks if entry.outline.openings else (Mark(),)
    stride = distance(marks[0], marks[1]) if marks[1:] else None
    if marks[0].step is None and not entry.track.has_fractional_epochs:
        return int(marks[0].epoch or 0) <= max(round(stride or 0), 1)
    return stride is None or (distance(Mark(0, 0), marks[0]) or 0) <= 2 * stride


def name_without_split(entry: TrackEntry) -> str:
    return split_name(filesystem.basename(entry.file.source_path).rsplit(".", 1)[0])[1]


def have_other_ids(pair: Pair) -> bool:
    one, other = pair.earlier.identity, pair.later.identity
    return pair.is_one_format and bool(one and other) and one != other


def name_other_output_dirs(pair: Pair) -> bool:
    one, other = pair.earlier.output_dir, pair.later.output_dir
    return bool(pair.is_one_format and one and other and not filesystem.may_be_same(one, other))


def are_configured_apart(pair: Pair) -> bool:
    """A file that no block matches may join a configured run, unless it is a rival of one of its files."""
    one, other = map(pair.around.configured, (pair.earlier, pair.later))
    return one != other and (None not in (one, other) or pair.are_rivals)


def share_a_file(pair: Pair) -> bool:
    """Parts of one track are divided only at another training, which may be a relaunch if it goes back."""
    is_other_track = pair.earlier.part[0] != pair.later.part[0]
    return pair.earlier.file is pair.later.file and (is_other_track or not pair.goes_back)


def are_stored_apart(pair: Pair) -> bool:
    """Once a file that left the disk belongs to a run, another run in its directory does not take it over."""
    one, other = pair.earlier, pair.later
    is_history = pair.is_one_format and not (one.is_present and other.is_present)
    return is_history and None not in (one.run_id, other.run_id) and one.run_id != other.run_id


def have_own_directories(pair: Pair) -> bool:
    """Numbered launch folders are exempt: their framework says which of them belong together."""
    is_one_captured = pair.around.is_captured(pair.earlier) != pair.around.is_captured(pair.later)
    if pair.is_one_directory or not pair.is_one_format or is_one_captured:
        return False
    number_of = pair.around.layout(pair.later.track.framework).launch_number
    return number_of(pair.earlier.home) is None or number_of(pair.later.home) is None


def is_copy(pair: Pair) -> bool:
    """The states in two checkpoints may part after their start, where training resumed from a third."""
    if not (pair.is_one_format and pair.earlier.track.rank == pair.later.track.rank) or _is_rerun(pair):
        return False
    may_branch = pair.log_format.is_copy and pair.is_in_checkpoints
    return pair.verdict == "same" or (pair.verdict == "same_start" and may_branch) or _is_tail(pair)


def is_whole_copy(pair: Pair) -> bool:
    """One metric's file proves nothing: two trainings may well have the same epochs or learning rates."""
    return not pair.log_format.has_file_per_metric and is_copy(pair)


def _is_rerun(pair: Pair) -> bool:
    """A training repeated with its seed logs the same values, but later, as another job or over the first."""
    a, b = pair.earlier.outline, pair.later.outline
    if pair.log_format.is_copy or not pair.are_rivals or a.start != b.start:
        return False
    if a.first_time is not None and b.first_time is not None:
        if b.first_time > a.first_time + SAME_LAUNCH_S:
            return True
    elif name_other_launches(pair.earlier, pair.later):
        return True
    if pair.earlier.file is pair.later.file:
        return True
    return is_rewritten(pair) and b.n_points < a.n_points


def _is_tail(pair: Pair) -> bool:
    """True if one file repeats the end of the other."""
    a, b = pair.earlier.outline, pair.later.outline
    has_one_end = a.last_time is not None and (a.end, a.last_time) == (b.end, b.last_time)
    return pair.are_rivals and has_one_end and a.start != b.start


def hold_other_histories(pair: Pair) -> bool:
    """Files that each hold a whole history are tied by their values, or by one start and checkpoints."""
    if not (
        pair.are_rivals and pair.log_format.is_copy and pair.earlier.is_present and pair.later.is_present
    ):
        return False
    these, those = (
        {opening.curve: opening.marks[0] for opening in reversed(entry.outline.openings)}
        for entry in (pair.earlier, pair.later)
    )
    start_apart = all(distance(these[curve], those[curve]) for curve in these.keys() & those.keys())
    return not is_copy(pair) and (pair.verdict != "unknown" or not pair.is_in_checkpoints or start_apart)


def is_rewritten(pair: Pair) -> bool:
    """A companion may be rewritten by another run in its directory, so its path proves nothing."""
    return (
        pair.is_one_format
        and not pair.log_format.is_companion
        and pair.is_one_path
        and pair.earlier.part[0] == pair.later.part[0]
    )


def ran_at_the_same_time(pair: Pair) -> bool:
    if not pair.are_rivals or pair.overlap_s <= 0 or is_rewritten(pair):
        return False
    if pair.log_format.specificity == Specificity.CONSOLE:
        # Two trainings may be pointed at one output directory by mistake.
        return not pair.name_one_output_dir or (pair.goes_back and pair.verdict != "same")
    if pair.log_format.has_file_per_launch:
        # The ranks of one launch may each write a file too, but they start together.
        gap_s = abs((pair.later.outline.first_time or 0) - (pair.earlier.outline.first_time or 0))
        return gap_s > SAME_LAUNCH_S and pair.goes_back and pair.verdict == "different"
    return bool(pair.later.track.launches) and not have_one_launch(pair)


def have_one_launch(pair: Pair) -> bool:
    return pair.launch_gap_s < SAME_LAUNCH_S


def adds_curves(pair: Pair) -> bool:
    """True for another file of the same logger, such as its validation file or another rank's log."""
    return pair.is_one_format and not pair.are_rivals and not pair.around.is_companion(pair.later)


def are_two_scripts(pair: Pair) -> bool:
    """Notebooks and home-made consoles have no logger in common, however their curves are named."""
    is_printed = pair.log_format.uses_other_formats or pair.log_format.specificity == Specificity.GUESSED
    have_losses = (
        any(o.curve[0] == "train" and is_loss(o.curve[2]) for o in entry.outline.openings)
        for entry in (pair.earlier, pair.later)
    )
    return is_printed and adds_curves(pair) and pair.overlap_s <= 0 and all(have_losses)


def scores_its_launch(pair: Pair) -> bool:
    """Such a file shows no end of its own, so it must be with its training before relaunches are judged."""
    is_scores = pair.earlier.outline.has_training and not pair.later.outline.has_training
    has_other_launch = SAME_LAUNCH_S <= pair.launch_gap_s < math.inf
    return is_scores and adds_curves(pair) and pair.overlap_s > 0 and not has_other_launch


def is_other_split(pair: Pair) -> bool:
    """As `a_valid.csv` is to `a_train.csv`."""
    return adds_curves(pair) and name_without_split(pair.earlier) == name_without_split(pair.later)


def have_other_frameworks(pair: Pair) -> bool:
    return len(frameworks((pair.earlier, pair.later))) > 1


def have_other_values(pair: Pair) -> bool:
    """A companion may rightly differ, as a closing score of the best weights does."""
    is_comparable = not (pair.is_one_format or pair.around.is_companion(pair.later))
    return is_comparable and pair.verdict in ("different", "same_start")


def share_no_validation_loss(pair: Pair) -> bool:
    """Holds wherever each counts from. A framework's own records may rightly differ, as its ranks' do."""
    entries = (pair.earlier, pair.later)
    if not lie_side_by_side(pair) or all(entry.track.framework for entry in entries):
        return False
    if not all(map(is_at_beginning, entries)):
        return False
    these, those = (pair.around.curves(entry).get(("valid", "", "loss")) for entry in entries)
    return these is not None and those is not None and share_no_value(these, those)


def is_in_tracker_store(pair: Pair) -> bool:
    """A tracker's store holds runs from anywhere, so lying beside a log proves nothing."""
    is_labelled = (
        pair.log_format.is_always_labelled or pair.around.formats[pair.earlier.format].is_always_labelled
    )
    return is_labelled and pair.is_one_directory and not pair.is_one_format


def names_its_checkpoint(pair: Pair) -> bool:
    name = pair.later.track.saved_with
    return name is not None and any(save.name == name for save in pair.earlier.track.saves)


def are_both_training(pair: Pair) -> bool:
    entries = (pair.earlier, pair.later)
    return all(entry.outline.has_training and not pair.around.is_companion(entry) for entry in entries)


def lie_side_by_side(pair: Pair) -> bool:
    return not pair.is_one_format and are_both_training(pair)


def are_written_together(pair: Pair) -> bool:
    return lie_side_by_side(pair) and (have_one_launch(pair) or pair.overlap_s >= 0)
