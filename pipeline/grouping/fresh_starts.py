"""Tells a relaunch of an unfinished training from a new training, where a launch starts afresh."""

import re
from collections import defaultdict

from msgspec.structs import replace

from pipeline import filesystem
from pipeline.grouping.evidence import Pair, Tracks, is_at_beginning, is_copy, is_rewritten
from pipeline.grouping.launches import LEAST_POINTS_OF_A_WHOLE_TRAINING
from pipeline.metrics.positions import has_reached_plan
from pipeline.reading.format import Specificity
from pipeline.reading.source import plain_name
from pipeline.state.catalog import TrackEntry

# What differs between two launches of one training.
_BOOKKEEPING = re.compile(
    r"(?i)(^|[._-])(time|timestamp|date|dir|folder|output|resume|host|hostname|port|addr|url|rank|device|gpus?|pid)"
    r"([._-]|$)|(run|job|exp|experiment)_?(id|name)$|(ckpt|checkpoint|log|save)(_?(path|file))?$|wandb|mlflow"
)
_PLAN = re.compile(r"(?i)(?:.*\.)?(?:num_train|num|n|max|total)?_?(?:(epochs)|steps|iters|iterations)")
_ROTATION = re.compile(r"(?<!\d)\.(\d{1,3}|old|bak|prev)(?=$|\.[a-z]+$)")
_TIME = re.compile(
    r"(20)?\d\d([-_.]?)[01]\d\2[0-3]\d([-_T .]{0,2}\d\d([-_:.]?\d\d){1,2})|20\d\d[-_]?[01]\d[-_]?[0-3]\d"
)
# A scheduler's word before it, or too long and uneven to be a setting.
_JOB_ID = re.compile(
    r"(?i)(?:slurm|job|jobid)[-_.]?\d+|\.[oe]\d+|(?<![a-z\d=])(?<!seed[-_])[1-9]\d{4,}(?<!000)(?![a-z\d])"
)


def launch_name(entry: TrackEntry) -> str:
    """The file's name without its time, job id and rotation number. Any other number stays."""
    name = _ROTATION.sub("", filesystem.basename(plain_name(entry.file.source_path)))
    return _JOB_ID.sub("*", _TIME.sub("*", name))


def whole_trainings(entries: Tracks) -> set[TrackEntry]:
    """Launches of one directory that stop at the very same place, and so have run to their planned length."""
    by_end: dict[object, dict[object, Tracks]] = defaultdict(dict)
    for entry in entries:
        outline = entry.outline
        may_be_whole = entry.file.presence != "overwritten" and entry.track.outcome != "crashed"
        main = outline.openings[0] if may_be_whole and outline.openings else None
        if main and len(main.marks) >= LEAST_POINTS_OF_A_WHOLE_TRAINING and is_at_beginning(entry):
            # Files of scores alone may be one training's, so only parts of one such file are compared.
            file = None if outline.has_training else entry.file.file_id
            launches = by_end[entry.format, entry.track.rank, main.curve, outline.end, file]
            launches.setdefault((outline.first_time, entry.first_loss, entry.key), []).append(entry)
    return {
        e for launches in by_end.values() if len(launches) > 1 for same in launches.values() for e in same
    }


def follows_finished_training(pair: Pair) -> bool:
    if not pair.is_fresh_start:
        return False
    earlier = pair.earlier
    has_finished = earlier.track.outcome == "finished" or earlier.outline.has_closing_values
    has_finished = (
        has_finished or earlier in pair.around.whole or has_reached_plan(earlier.outline.end, earlier.track)
    )
    if not has_finished and (is_rewritten(pair) or _share_an_output_dir(pair)):
        has_finished = _has_reached_plan_in_settings(pair)
    return has_finished and not (is_copy(pair) and pair.verdict != "same_start")


def _has_reached_plan_in_settings(pair: Pair) -> bool:
    settings = pair.around.settings(pair.earlier)
    plan = replace(
        pair.earlier.track, planned_steps=settings.planned_steps, planned_epochs=settings.planned_epochs
    )
    for name, value in settings.params.items():
        if value.isdecimal() and len(value) < 16 and int(value) and (unit := _PLAN.fullmatch(name)):
            plan.planned_epochs = plan.planned_epochs or (int(value) if unit[1] else None)
            plan.planned_steps = plan.planned_steps or (None if unit[1] else int(value))
    return has_reached_plan(pair.earlier.outline.end, plan)


def follows_purged_training(pair: Pair) -> bool:
    is_newcomer = pair.later.run_id != pair.earlier.run_id
    return pair.earlier.file.presence == "gone" and is_newcomer and pair.is_fresh_start


def has_other_settings(pair: Pair) -> bool:
    these, those = pair.earlier.track.settings, pair.later.track.settings
    return any(those.get(name, value) != value for name, value in these.items()) and pair.is_fresh_start


def has_other_settings_files(pair: Pair) -> bool:
    """The earlier run's are those that were stored with it, before the later launch wrote its own."""
    if not (pair.earlier.run_id and pair.earlier.run_id != pair.later.run_id and pair.is_fresh_start):
        return False
    these, those = (pair.around.settings(entry).params for entry in (pair.earlier, pair.later))
    return any(
        those.get(name, value) != value and not _BOOKKEEPING.search(name) for name, value in these.items()
    )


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


def is_new_training(pair: Pair) -> bool:
    is_relaunch = is_rewritten(pair) or relaunches_in_output_dir(pair) or relaunches_by_name(pair)
    return pair.is_fresh_start and not is_relaunch and not (pair.verdict == "same" and is_copy(pair))
