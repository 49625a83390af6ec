"""Notices that a console log ends in a failure."""

import re

from pipeline.reading.lines import Lines
from pipeline.reading.output import EXCERPT_CHARACTERS
from pipeline.records import Track

_TRACEBACK = b"Traceback (most recent call last)"
_FATAL = re.compile(
    r"CUDA out of memory|OutOfMemoryError|oom[-_]kill|DUE TO (TIME LIMIT|PREEMPTION|NODE FAILURE)"
    r"|\*\*\* (JOB|STEP) \S+ ON \S+ CANCELLED|Segmentation fault|(^|\d )Killed( |$)"
)
_EXCEPTION = re.compile(r"(?<![\w.(])[\w.]*(Error|Exception|Interrupt|Exit)(: .*|$)")
_NEEDLES = (
    *(_TRACEBACK, b"Error", b"Exception", b"Interrupt", b"out of memory", b"oom", b"DUE TO"),
    *(b"CANCELLED", b"Segmentation", b"Killed"),
)
_AWAITING_CAUSE = "a traceback"
_IGNORED = "an ignored exception"


def note_progress(track: Track) -> None:
    """Training went on, so an earlier ending was not the end."""
    track.outcome = track.error = track.error_line = None


def note_ending(track: Track, lines: Lines, last_progress_record: int | None) -> None:
    """Call once a block, with the block's last record that showed training going on, if any.

    The first failure after that is kept: launchers follow it with errors of their own. A run that
    its reader marked finished stays so.
    """
    first_row = 0 if last_progress_record is None else last_progress_record - int(lines.records[0]) + 1
    if last_progress_record is not None and track.outcome != "finished":
        note_progress(track)
    for line in lines.containing(*_NEEDLES, first_row=first_row):
        if track.outcome == "finished" or track.error not in (None, _AWAITING_CAUSE, _IGNORED):
            return
        text = line.text.strip()
        exception = None if text.startswith(("raise ", "except ")) else _EXCEPTION.search(text[:2000])
        if track.error == _IGNORED:
            track.error = None if exception else _IGNORED
        elif "Exception ignored" in text and track.error is None:
            track.error = _IGNORED
        elif _TRACEBACK.decode() in text:
            track.outcome, track.error, track.error_line = "crashed", _AWAITING_CAUSE, line.number
        elif _FATAL.search(text) or (exception and track.error == _AWAITING_CAUSE):
            track.outcome, track.error, track.error_line = "crashed", text[:EXCERPT_CHARACTERS], line.number
