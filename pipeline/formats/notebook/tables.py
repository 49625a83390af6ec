"""The HTML tables in which the Hugging Face Trainer and fastai show their progress."""

import html
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from pipeline.formats.notebook.outputs import Text
from pipeline.reading.entries import flattened
from pipeline.reading.lines import Line
from pipeline.reading.output import Output
from pipeline.reading.pairs import number, printed_settings
from pipeline.reading.splits import split_name
from pipeline.records import Series
from pipeline.regexes import Regex

_TAG = Regex(r"<(table|tr|th|td|progress)\b([^<>]*)>([^<]*)")
_PROGRESS = Regex(r"value=.(\d{1,15})\D+(\d{1,15})")
_TRAINING_LOSSES = {"Training Loss": "huggingface", "train_loss": "fastai"}
_TIMINGS = ("time", "Runtime", "Samples Per Second", "Steps Per Second", "Model Preparation Time")

Row = list[tuple[str, int]]
"""Each cell's text and line."""


def _tables(shown: Text) -> Iterator[tuple[list[Row], str]]:
    """Each table's rows, and the attributes of the progress bar above it."""
    ends = list(accumulate(len(line) + 1 for line in shown.lines))
    rows: list[Row] = []
    bar = bar_above = ""
    for tag in _TAG.finditer("\n".join(shown.lines)):
        if tag[1] == "progress":
            bar = tag[2]
        elif tag[1] == "table":
            yield rows, bar_above
            rows, bar_above, bar = [], bar, ""
        elif tag[1] == "tr":
            rows.append([])
        elif rows:
            line = shown.file_lines[bisect_right(ends, tag.start())]
            rows[-1].append((html.unescape(tag[3]).strip(), line))
    yield rows, bar_above


def _values(heading: str, cell: str) -> dict[str, float]:
    """A metric from the `evaluate` library is often left in its own dictionary."""
    if (value := number(cell)) is not None:
        return {heading: value}
    inner = {k: v for k, v in flattened(printed_settings(cell) or {}) if isinstance(v, float)}
    return {heading if len(inner) == 1 else f"{heading}/{key}": value for key, value in inner.items()}


def _series(heading: str, framework: str) -> Series:
    if heading in _TRAINING_LOSSES:
        # The Trainer shows the last loss that it logged, which is seldom the epoch's mean.
        return Series("train", heading, "loss", grain="epoch" if framework == "fastai" else "step")
    split, name = split_name(heading)
    return Series(split or "valid", heading, name)


def progress_tables(shown: Text, path: str) -> Iterator[Output]:
    """One output for each table. Its lines are those of the notebook's file."""
    for rows, bar in _tables(shown):
        headings = [text for text, _ in rows[0]] if rows else []
        if len(headings) < 2 or headings[0] not in ("Epoch", "epoch", "Step"):
            continue
        if not (framework := _TRAINING_LOSSES.get(headings[1])):
            continue
        out, axis = Output(path, framework), headings[0].lower()
        for record, row in enumerate(filter(None, rows[1:]), 1):
            if (position := number(row[0][0])) is None:
                out.reject(
                    row[0][1], f"the row has no number for its {axis}; correct or delete it", row[0][0]
                )
                continue
            step, epoch = (position, None) if axis == "step" else (None, position)
            for heading, (cell, line) in zip(headings[1:], row[1:], strict=False):
                for name, value in {} if heading in _TIMINGS else _values(heading, cell).items():
                    series = _series(name, framework)
                    out.add_value(series, Line(record, line, cell), value, step=step, epoch=epoch)
        track = out.track()
        track.first_epoch = 0 if framework == "fastai" else None
        if framework == "huggingface" and (progress := _PROGRESS.search(bar)):
            track.planned_steps = int(progress[2]) if axis == "step" else None
            track.outcome = "finished" if int(progress[1]) >= int(progress[2]) else None
        yield out
