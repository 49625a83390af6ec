"""What a log's name says about the launch that wrote it."""

import re

from pipeline import filesystem
from pipeline.reading.source import plain_name
from pipeline.regexes import Regex
from pipeline.state.catalog import TrackEntry

_ROTATION = Regex(r"(?<!\d)\.(\d{1,3}|old|bak|prev)(?=$|\.[a-z]+$)")
_TIME = Regex(
    r"(20)?\d\d([-_.]?)[01]\d\2[0-3]\d([-_T .]{0,2}\d\d([-_:.]?\d\d){1,2})|20\d\d[-_]?[01]\d[-_]?[0-3]\d"
)
# A scheduler's word before it, or too long and uneven to be a setting.
_JOB_ID = Regex(
    r"(?i)(?:slurm|job|jobid)[-_.]?\d+|\.[oe]\d+|(?<![a-z\d=])(?<!seed[-_])[1-9]\d{4,}(?<!000)(?![a-z\d])"
)
_LONG_NUMBER = Regex(r"\d{5,}")
_REPEAT_NUMBER = Regex(r"(?i)(?<![a-z])(?:seed|fold|trial|rep(?:eat)?)[-_=.]?(\d+)")


def unrotated_name(entry: TrackEntry) -> str:
    return _ROTATION.sub("", filesystem.basename(plain_name(entry.file.source_path)))


def launch_name(entry: TrackEntry) -> str:
    """The file's name without its time, job id and rotation number. Any other number stays."""
    return _JOB_ID.sub("*", _TIME.sub("*", unrotated_name(entry)))


def name_other_launches(one: TrackEntry, other: TrackEntry) -> bool:
    """True if the names have other seeds or folds, or job ids and share none. A copy keeps its numbers."""
    names = [_TIME.sub("*", unrotated_name(entry)) for entry in (one, other)]
    repeats = [tuple(_REPEAT_NUMBER.findall(name)) for name in names]
    these, those = (
        {*_LONG_NUMBER.findall(name), *(re.sub(r"\D", "", job) for job in _JOB_ID.findall(name))}
        for name in names
    )
    return (all(repeats) and repeats[0] != repeats[1]) or (bool(these and those) and these.isdisjoint(those))
