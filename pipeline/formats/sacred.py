"""Sacred's file storage: `metrics.json`, and `run.json` for how the run ended."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from pipeline.errors import BadFile
from pipeline.formats.trackers.convention import Convention
from pipeline.formats.trackers.scalars import Scalars
from pipeline.reading.endings import note_crash
from pipeline.reading.format import Format, Probe
from pipeline.reading.json_numbers import first_line, load_with_lines
from pipeline.reading.output import Output
from pipeline.reading.pairs import number
from pipeline.reading.prefixes import iso_seconds
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source
from pipeline.records import Floats, Points
from pipeline.regexes import Regex

_FIRST_METRIC = Regex(rb'\s*\{\s*"(?:[^"\\]|\\.){1,300}"\s*:\s*\{\s*"(steps|timestamps|values)"\s*:\s*\[')
_LISTS = ("values", "steps", "timestamps")


def _seconds(timestamp: Any) -> float:
    with suppress(ValueError, TypeError):
        return iso_seconds(timestamp)
    return math.nan


def _rows(name: str, metric: Any, out: Output) -> Floats:
    """Each point's line, value, step and time."""
    lists: list[Any] = [metric.get(key) for key in _LISTS] if isinstance(metric, dict) else [None]
    if not all(isinstance(cells, list) and len(cells) == len(lists[0]) for cells in lists):
        reason = f"{name[:60]} lacks a step and a timestamp for each value; correct or delete the metric"
        out.reject(first_line(metric) or 1, reason, name)
        lists = [[], [], []]
    rows = []
    for value, step, timestamp in zip(*lists, strict=True):
        # A numpy number may be saved as an object that describes it.
        value = value.get("value", value) if isinstance(value, dict) else value
        line = first_line([value, step]) or 1
        if None not in (numbers := (number(str(value)), number(str(step)))):
            rows.append((line, *numbers, _seconds(timestamp)))
        elif value is not None:
            reason = f"a value or step of {name[:60]} is not a number; correct it"
            out.reject(line, reason, f"step {step}: {value}")
    return np.array(rows, float).reshape(-1, 4)


class MetricsReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        document = load_with_lines(source.whole())
        found = {name: rows for name, metric in document.items() if len(rows := _rows(name, metric, out))}
        if not found:
            return
        # The metrics are written one after another. Their times give the order in which they were logged.
        times = np.concatenate([np.fmax.accumulate(np.nan_to_num(rows[:, 3])) for rows in found.values()])
        records = times.argsort(kind="stable").argsort() + 1
        by_name, start = {}, 0
        for name, rows in found.items():
            line, value, step, time = rows.T.copy()
            own = records[start : start + len(rows)]
            by_name[name] = Points(own, line.astype(np.int64), value, step=step, time=time)
            start += len(rows)
        convention = Convention()
        convention.describe(out.track(), by_name)
        out.track().has_utc_clock = True
        for series, points in convention.interpret(Scalars(by_name), by_name):
            out.add(series, points)


class RunReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        run, track = load_with_lines(source.whole()), out.track()
        if not isinstance(run, dict):
            raise BadFile("it is not a JSON object; restore it, or add it to `exclude`")
        experiment, status, trace = run.get("experiment"), run.get("status"), run.get("fail_trace")
        if isinstance(experiment, dict):
            track.experiment = str(experiment.get("name") or "") or None
        if status == "COMPLETED":
            track.outcome = "finished"
        elif status in ("FAILED", "INTERRUPTED", "TIMEOUT"):
            cause = str(trace[-1]).strip() if isinstance(trace, list) and trace else ""
            note_crash(track, cause or f"Sacred records the run as {status}")


def _is_metrics(probe: Probe) -> bool:
    is_named_so = probe.name == "metrics.json" and not probe.is_whole
    return bool(_FIRST_METRIC.match(probe.head)) and (is_named_so or b'"timestamps"' in probe.head)


def _is_run(probe: Probe) -> bool:
    keys = (b'"command"', b'"experiment"', b'"base_dir"', b'"dependencies"')
    return probe.name == "run.json" and all(key in probe.head for key in keys)


FORMATS = [
    Format(
        name="sacred",
        description="Sacred's metrics.json",
        recognise=_is_metrics,
        reader=MetricsReader,
        has_any_axis=True,
    ),
    Format(
        name="sacred-run",
        description="Sacred's run.json: the experiment's name, and how the run ended",
        part_of="sacred",
        recognise=_is_run,
        reader=RunReader,
        is_companion=True,
    ),
]
