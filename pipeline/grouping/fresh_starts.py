"""Tells a relaunch of an unfinished training from a new training, where a launch starts afresh."""

from collections import defaultdict

from pipeline.grouping.agreement import has_collapsed
from pipeline.grouping.evidence import Pair, Tracks, is_at_beginning, is_copy, is_rewritten
from pipeline.grouping.file_names import launch_name, unrotated_name
from pipeline.grouping.launches import LEAST_POINTS_OF_A_WHOLE_TRAINING
from pipeline.grouping.overlap import over_whole_overlap
from pipeline.grouping.plans import differ, with_plan_of
from pipeline.metrics.positions import distance, has_reached_plan
from pipeline.reading.format import Specificity
from pipeline.state.catalog import Mark, TrackEntry


def whole_trainings(entries: Tracks) -> set[TrackEntry]:
    """Launches of one directory that stop at the very same place, and so have run to their planned length."""
    by_end: dict[object, Tracks] = defaultdict(list)
    for entry in entries:
        outline = entry.outline
        may_be_whole = entry.file.presence != "overwritten" and entry.track.outcome != "crashed"
        main = outline.openings[0] if may_be_whole and outline.openings else None
        if main and len(main.marks) >= LEAST_POINTS_OF_A_WHOLE_TRAINING:
            # Files of scores alone may be one training's, so only parts of one such file are compared.
            file = None if outline.has_training else entry.file.file_id
            by_end[entry.format, entry.track.rank, main.curve, outline.end, file].append(entry)
    return {entry for same in by_end.values() for entry in _several_launches(same)}


def _several_launches(entries: Tracks) -> Tracks:
    """Empty unless they are several. A copy of a log is no launch, and a resume is one only by its clock."""
    fresh = list(filter(is_at_beginning, entries))
    known_times = {None, *(entry.outline.last_time for entry in fresh)}
    resumes = [entry for entry in entries if entry.outline.last_time not in known_times]
    n_fresh = len({(entry.outline.first_time, entry.first_loss, entry.key) for entry in fresh})
    return fresh + resumes if n_fresh + bool(resumes) > 1 else []


def shows_its_end(entry: TrackEntry) -> bool:
    has_logged_end = entry.track.outcome == "finished" or entry.outline.has_closing_values
    return has_logged_end or has_reached_plan(entry.outline.end, entry.track)


def finished_together(pair: Pair) -> Tracks:
    """Takes two tracks of one run. Where two formats stop at one place, either may show the end."""
    both = [pair.earlier, pair.later]
    has_one_end = not pair.is_one_format and distance(both[0].outline.end, both[1].outline.end) == 0
    return both if has_one_end and any(map(shows_its_end, both)) else []


def follows_finished_training(pair: Pair) -> bool:
    if not pair.is_fresh_start:
        return False
    has_finished = shows_its_end(pair.earlier) or pair.earlier in pair.around.whole
    if not has_finished and (is_rewritten(pair) or _share_an_output_dir(pair)):
        has_finished = _has_reached_plan_in_settings(pair)
    return has_finished and not (is_copy(pair) and pair.verdict != "same_start")


def is_other_short_training(pair: Pair) -> bool:
    """A training may end before it logs a loss. Its scores then start at the beginning and are summed up."""
    scores, training = sorted((pair.earlier, pair.later), key=lambda entry: entry.outline.has_training)
    if scores.outline.has_training or not training.outline.has_training or pair.around.is_companion(scores):
        return False
    if pair.overlap_s >= 0 or not any(s.is_summary and s.split == "train" for s in scores.track.series):
        return False
    began, ended = training.outline.first_time, scores.outline.last_time
    if began is not None and ended is not None and began > ended:
        return is_at_beginning(training)
    # A lone score may close a resume of the other.
    return is_at_beginning(scores) and scores.outline.start != scores.outline.end


def replaces_finished_training(pair: Pair) -> bool:
    """A log that starts midway may resume anything, so sharing a folder is too little to undo a result."""
    earlier, later = pair.earlier, pair.later
    is_midway = (distance(earlier.outline.end, later.outline.start) or 0) < 0 and not pair.goes_back
    if not (pair.are_rivals and pair.is_one_directory and is_midway and shows_its_end(earlier)):
        return False
    return _shows_no_tie(pair)


def may_count_from_later_start(pair: Pair) -> bool:
    """A script that counts epochs from 1 seems to resume one that counts from 0."""
    earlier, later = pair.earlier, pair.later
    if not (pair.are_rivals and pair.is_one_directory) or (
        later.track.framework and not later.track.is_guess
    ):
        return False
    gap = distance(earlier.outline.end, later.outline.start)
    would_replace = gap is not None and gap <= 0 and not pair.goes_back
    # One step shows no interval to judge its start by.
    shows_start = later.outline.start.step is None or later.outline.start != later.outline.end
    return would_replace and shows_start and is_at_beginning(later) and _shows_no_tie(pair)


def _shows_no_tie(pair: Pair) -> bool:
    """Neither their output directories, their names nor their values say that they are one training's."""
    earlier, later = pair.earlier, pair.later
    if _share_an_output_dir(pair) or pair.name_one_output_dir or launch_name(earlier) == launch_name(later):
        return False
    these, those = map(pair.around.curves, (later, earlier))
    return over_whole_overlap("unknown", these, those, is_exact=True) != "same"


def collapses_midway(pair: Pair) -> bool:
    """Only its position makes it look like a resume, and its values are those of an untrained model."""
    earlier, later = pair.earlier, pair.later
    is_midway = (distance(earlier.outline.end, later.outline.start) or 0) < 0 and not pair.goes_back
    if not (pair.are_rivals and pair.is_one_directory and is_midway) or later.track.framework:
        return False
    curve = later.outline.openings[0].curve[:3]
    done, redone = (pair.around.curves(entry).get(curve) for entry in (earlier, later))
    if done is None or redone is None:
        return False
    before, after = (done.epochs, redone.epochs) if done.steps is None else (done.steps, redone.steps)
    return (
        before is not None
        and after is not None
        and has_collapsed(done.values[before <= after[0]], redone.values)
    )


def _has_reached_plan_in_settings(pair: Pair) -> bool:
    plan = with_plan_of(pair.around.settings(pair.earlier), pair.earlier.track)
    return has_reached_plan(pair.earlier.outline.end, plan)


def follows_purged_training(pair: Pair) -> bool:
    is_newcomer = pair.later.run_id != pair.earlier.run_id
    return pair.earlier.file.presence == "gone" and is_newcomer and pair.is_fresh_start


def has_other_settings(pair: Pair) -> bool:
    return pair.later.track.contradicts(pair.earlier.track.settings) and pair.is_fresh_start


def has_other_settings_files(pair: Pair) -> bool:
    """The earlier run's are those that were stored with it, before the later launch wrote its own."""
    if not (pair.earlier.run_id and pair.earlier.run_id != pair.later.run_id and pair.is_fresh_start):
        return False
    return differ(pair.around.settings(pair.earlier), pair.around.settings(pair.later))


def _share_an_output_dir(pair: Pair) -> bool:
    """A console can lie anywhere, so it must name its output directory. Other logs lie in theirs."""
    is_console = pair.log_format.specificity == Specificity.CONSOLE
    return pair.log_format.has_file_per_launch and (pair.name_one_output_dir or not is_console)


def relaunches_in_output_dir(pair: Pair) -> bool:
    return pair.goes_back and _share_an_output_dir(pair)


def relaunches_crash_in_output_dir(pair: Pair) -> bool:
    return pair.earlier.track.outcome == "crashed" and relaunches_in_output_dir(pair)


def relaunches_by_name(pair: Pair) -> bool:
    has_crashed = pair.earlier.track.outcome == "crashed" and pair.goes_back
    return has_crashed and launch_name(pair.earlier) == launch_name(pair.later)


def shows_no_start(pair: Pair) -> bool:
    """Without positions, only a rotation or an output directory tells a resume from a fresh start."""
    earlier, later = pair.earlier, pair.later
    if not (pair.are_rivals and earlier.outline.has_training and later.outline.has_training):
        return False
    is_unplaced = Mark() in (earlier.outline.start, later.outline.start)
    return is_unplaced and unrotated_name(earlier) != unrotated_name(later) and not _share_an_output_dir(pair)


def is_new_training(pair: Pair) -> bool:
    is_in_place = is_rewritten(pair) or pair.log_format.has_file_per_metric
    is_relaunch = is_in_place or relaunches_in_output_dir(pair) or relaunches_by_name(pair)
    return pair.is_fresh_start and not is_relaunch and not (pair.verdict == "same" and is_copy(pair))
