"""Notices that a console log ends in a failure."""

import re

from pipeline.reading.lines import Line, Lines
from pipeline.reading.output import EXCERPT_CHARACTERS
from pipeline.records import Track
from pipeline.regexes import Regex

FAILURE_NEEDLES = (
    *(b"Traceback (", b"Error", b"Exception", b"Interrupt", b"out of memory", b"oom-kill", b"oom_kill"),
    *(b"CANCELLED", b"Segmentation", b"Killed", b"core dumped", b"Logging error", b"job killed"),
    *(b"Terminated", b"SIGTERM", b"death signal"),
)
_TRACEBACK = "Traceback (most recent call last):"
_FATAL = Regex(
    r"CUDA (error: )?out of memory|OutOfMemoryError|oom[-_]kill|\*\*\* (JOB|STEP) \S+ ON \S+ CANCELLED"
    r"|Segmentation fault|\(core dumped\)|(^|\d |: )Killed( {2}|$)|PBS: job killed"
    # A SIGTERM, as shells, Slurm and launchers report it. One that a launcher sends follows another failure.
    r"|(^|\]|\btasks? [\d,-]+: |by signal: )Terminated(: 15|\.)?$|[\d+-] +Terminated(: 15)? {2}"
    r"|(?i:received|caught|got)( signal)?:? (Signals\.)?SIGTERM|\(SIGTERM\) received|Received 15 death signal"
)
_EXCEPTION = Regex(r"(?<![\w.(])[\w.]*(Error|Exception|Interrupt)(: |:?$)")
# Python prints these tracebacks and carries on.
_HARMLESS = Regex(r"Exception ignored|Exception in thread|--- Logging error ---")
# What the other processes of a training report when one of them has gone.
_AFTERMATH = Regex(
    r"Connection ?(reset|closed|refused|aborted)|Broken ?pipe|EOFError|NCCL|Dist\w+Error", re.I
)
_SOURCE_CODE = Regex(r"(^|\s{2})(raise|except|class|return) ")
_CHARACTERS_SEARCHED = 2000


def note_progress(track: Track) -> None:
    """Clears the track's outcome, because training went on after it."""
    track.outcome = track.error = track.error_line = None
    track.is_in_harmless_traceback = False


def note_finished(track: Track) -> None:
    """Marks the track finished. A failure after this does not change that."""
    note_progress(track)
    track.outcome = "finished"


def note_crash(track: Track, error: str, line: int | None = None) -> None:
    track.outcome, track.error, track.error_line = "crashed", error[:EXCERPT_CHARACTERS], line


def note_failure(track: Track, line: Line) -> None:
    """Marks the track crashed if the line shows a failure. The first counts: launchers add their own."""
    if track.outcome == "finished" or track.error not in (None, _TRACEBACK):
        return
    text = line.text[:_CHARACTERS_SEARCHED].strip()
    if _SOURCE_CODE.search(text):
        return
    if track.error is None and _HARMLESS.search(text):
        track.is_in_harmless_traceback = True
    elif _FATAL.search(text) or (track.error and _EXCEPTION.search(text)):
        note_crash(track, text, line.number)
    elif track.is_in_harmless_traceback:
        track.is_in_harmless_traceback = not _EXCEPTION.search(text)
    elif text.endswith(_TRACEBACK):
        note_crash(track, _TRACEBACK, line.number)


def is_aftermath(error: str | None) -> bool:
    """Whether the error only shows that another process has gone, whose log may say why."""
    return bool(error and _AFTERMATH.search(error))


def note_ending(track: Track, lines: Lines, last_progress: int | None, first: int = 0, end: int = -1) -> None:
    """For readers that take the rows from `first` to `end` at once: give their last record of training.

    A run that its reader marked finished stays so.
    """
    first = first if last_progress is None else last_progress - int(lines.records[0]) + 1
    if last_progress is not None and track.outcome != "finished":
        note_progress(track)
    for row in lines.rows_containing(*FAILURE_NEEDLES, first_row=first, end_row=end).tolist():
        note_failure(track, lines[row])
