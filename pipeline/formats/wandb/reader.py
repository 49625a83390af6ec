"""Weights & Biases run folders: the `.wandb` log, and the summary and configuration beside it."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from pipeline import filesystem, limits
from pipeline.errors import BadFile
from pipeline.formats.trackers.convention import Clues
from pipeline.formats.trackers.known import convention_of, declared_summary
from pipeline.formats.trackers.protobuf import Message
from pipeline.formats.trackers.scalars import Scalars
from pipeline.formats.wandb.records import MAGIC, read_records
from pipeline.reading.columns import Column, ColumnSeries, clock_seconds, names_for, role_of, series_named
from pipeline.reading.endings import note_crash
from pipeline.reading.format import Format, Precision, Probe
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.settings import flatten, load_json, yaml_mapping
from pipeline.reading.source import Source, open_source
from pipeline.reading.wandb_folders import RUN_FILE
from pipeline.records import AFTER_TRAINING, Floats, Integers, Points, Track

_HISTORY, _SUMMARY, _CONFIG, _RUN, _EXIT = 2, 3, 5, 17, 18
_NON_FINITE = ("NaN", "Infinity", "-Infinity")
_ROWS_AT_ONCE = 4096
_INTERRUPTED = 255
_CLOCK_SLACK_S = 30

_Summary = dict[str, tuple[int, float]]
"""By name, the last record that set it and the value."""


def _run_dir(path: str) -> str:
    """The directory above the `run-*` folders, since each resume of a run has its own."""
    return match["above"] if (match := RUN_FILE.fullmatch(path)) else filesystem.parent(path)


def _nested(items: list[Message]) -> dict[str, Any]:
    """The items as nested dictionaries. Older clients give each a key; newer ones, a path of keys."""
    found: dict[str, Any] = {}
    for item in items:
        *outer, key = item.texts(2) or [item.text(1)]
        level = found
        for name in outer:
            if not isinstance(level.get(name), dict):
                level[name] = {}
            level = level[name]
        level[key] = load_json(item.raw(16) or b"null")
    return found


def _numbers(values: dict[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, float]]:
    """The numbers by dotted name, leaving out images, histograms and tables, which have a `_type`."""
    if depth > limits.MAX_NESTING:
        return
    for key, value in values.items():
        if type(value) is float or (type(value) is int and abs(value) < 1e308) or value in _NON_FINITE:
            yield f"{prefix}{key}", float(value)
        elif isinstance(value, dict) and "_type" not in value and key != "_wandb":
            yield from _numbers(value, f"{prefix}{key}.", depth + 1)


def _is_metric(name: str) -> bool:
    return not name.startswith("_") and role_of(name) is None


@dataclass
class _History:
    """The rows that were logged, kept by name since most hold only a few."""

    records: "array[int]" = field(default_factory=lambda: array("q"))
    cells: "defaultdict[str, array[float]]" = field(default_factory=lambda: defaultdict(lambda: array("d")))
    """Row and value, in turn."""

    def append(self, record: int, values: dict[str, Any]) -> None:
        for name, value in dict(_numbers(values)).items():
            self.cells[name].extend((len(self.records), value))
        self.records.append(record)

    def sparse(self, name: str) -> tuple[Integers, Floats]:
        rows, values = np.frombuffer(self.cells[name]).reshape(-1, 2).T
        return rows.astype(np.int64), values.copy()

    def dense(self, name: str) -> Floats:
        column = np.full(len(self.records), np.nan)
        if name in self.cells:
            rows, values = self.sparse(name)
            column[rows] = values
        return column


def _training_steps(history: _History, call_before: float, n_damaged: int) -> Floats:
    """Each row's step. `_step` counts logging calls, so it is used only if jumps show that it was set."""
    calls = history.dense("_step")
    key = next((name for name in names_for("step", history.cells) if name != "_step"), "")
    steps = history.dense(key)
    known = ~np.isnan(steps)
    is_set = key or (np.diff(calls, prepend=call_before) > 1).sum() > n_damaged
    return calls if is_set and (steps[known] == calls[known]).all() else steps


def _first_launchs_step(path: str) -> float | None:
    """The first `_step` in the earliest of the run's folders, which may be this one."""
    if not (own := RUN_FILE.fullmatch(path)):
        return None
    ending = filesystem.basename(path).removeprefix("run").removesuffix(".wandb")
    for name in filesystem.names_in(own["above"]):
        other = f"{own['above']}/{name}/{filesystem.basename(path)}"
        if not name.endswith(ending):
            continue
        with suppress(OSError, ValueError, BadFile), open_source(other, limits.MAX_DOCUMENT_BYTES) as source:
            for record in map(Message, filter(None, read_records(source.blocks()))):
                if _HISTORY in record:
                    return dict(_numbers(_nested(record.child(_HISTORY).children(1)))).get("_step")
    return None


def _carried_over(history: _History, is_resumed: bool, out: Output) -> tuple[bool, float]:
    """Whether the run resumed, and the `_step` that its first row is compared with to find a jump.

    The run's record is written before the server has said that it resumed, so its own flag is seldom set.
    """
    call, time, runtime = (float(history.dense(name)[0]) for name in ("_step", "_timestamp", "_runtime"))
    if not call > 0:
        return is_resumed, -1
    opening, started = _first_launchs_step(out.path), out.track().order
    if opening is not None and opening < call:
        # A count of calls starts at 0, so a script whose first launch started later sets its steps.
        return True, -1 if opening else call
    is_resumed |= bool(started) and runtime > max(time - started, 0) + _CLOCK_SLACK_S
    return is_resumed, call if is_resumed else -1


def _add_history(history: _History, steps: Floats, summary: _Summary, out: Output) -> None:
    records, times = np.array(history.records), clock_seconds(history.dense("_timestamp"))
    sparse = {name: history.sparse(name) for name in history.cells if not name.startswith("_")}
    convention = convention_of(Clues(set(sparse), out.track().params))
    if convention.logs_once_an_epoch:
        steps = history.dense("_step")
    if convention.framework and not np.isnan(steps).all():
        by_name = {
            name: Points(records[rows], records[rows], values, steps[rows], time=times[rows])
            for name, (rows, values) in sparse.items()
        }
        convention.describe(out.track(), by_name)
        # Conventions may look at what was put in the summary, at the step of the row that follows it.
        marks = {
            name: Points(np.array([record]), np.array([record]), np.array([value]), steps[row : row + 1])
            for name, (record, value) in summary.items()
            if (row := records.searchsorted(record)) < len(records)
        }
        scalars = Scalars(marks | by_name, tracker="wandb", path=out.path, track=out.track())
        for series, points in convention.interpret(scalars, by_name):
            out.add(series, points)
    else:
        _add_as_table(sparse, records, steps, times, out)


def _add_as_table(
    sparse: dict[str, tuple[Integers, Floats]], records: Integers, steps: Floats, times: Floats, out: Output
) -> None:
    table = ColumnSeries()
    for start in range(0, len(records), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        in_all = np.ones(len(records[part]), bool)
        columns = {"global_step": Column(steps[part], in_all), "timestamp": Column(times[part], in_all)}
        for name, (rows, values) in sparse.items():
            within = slice(*rows.searchsorted((part.start, part.stop)))
            if role_of(name) != "step" and name not in columns and len(places := rows[within] - start):
                filled, present = np.zeros(len(records[part])), np.zeros(len(records[part]), bool)
                filled[places], present[places] = values[within], True
                # W&B's Keras callback puts `epoch/` before every name.
                columns["epoch" if name == "epoch/epoch" else name] = Column(filled, present)
        table.add(out, records[part], records[part], columns)
    table.close(out)


def _describe_run(run: Message, track: Track) -> None:
    track.identity = run.text(1) or track.identity
    track.label = run.text(8) or track.label or track.identity
    track.experiment = run.text(3) or track.experiment
    track.params.update(flatten(_nested(run.child(4).children(1))))
    if 1e9 <= (started := run.child(17).integer(1)) <= 4e9:
        track.order = started


def _note_exit(ending: Message, record: int, track: Track) -> None:
    if code := ending.integer(1):
        cause = f"exit code {code}" + (", which W&B gives for Ctrl-C" if code == _INTERRUPTED else "")
        note_crash(track, cause, record)
    elif not ending.integer(3):  # Set by a process that leaves the run to others.
        track.outcome = "finished"


class LogReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        track = out.track()
        track.has_utc_clock = True
        history, summary, is_resumed = _History(), _Summary(), False
        for number, data in enumerate(read_records(source.blocks()), 1):
            try:
                if data is None:
                    raise ValueError("its checksum is wrong")
                record = Message(data)
                if _HISTORY in record:
                    history.append(number, _nested(record.child(_HISTORY).children(1)))
                elif _SUMMARY in record:
                    updates = _numbers(_nested(record.child(_SUMMARY).children(1)))
                    summary |= {name: (number, value) for name, value in updates}
                elif _CONFIG in record:
                    track.params.update(flatten(_nested(record.child(_CONFIG).children(1))))
                elif _RUN in record:
                    _describe_run(record.child(_RUN), track)
                    is_resumed |= bool(record.child(_RUN).integer(18))
                elif _EXIT in record:
                    _note_exit(record.child(_EXIT), number, track)
            except ValueError as error:
                out.reject(number, "the record is damaged; restore the file from a copy", str(error))
        if history.records:
            is_resumed, call_before = _carried_over(history, is_resumed, out)
            _add_history(history, _training_steps(history, call_before, len(out.rejections)), summary, out)
        if not is_resumed:  # Else the summary also holds the last values of earlier folders.
            _add_results(summary, history, out)


def _add_results(summary: _Summary, history: _History, out: Output) -> None:
    """Adds the scores that the script put straight into the summary."""
    for name, (record, value) in summary.items():
        is_logged = name in history.cells or name.rpartition(".")[0] in history.cells
        if _is_metric(name) and not is_logged and (series := series_named(name)).split != "train":
            out.add_value(replace(series, variant=AFTER_TRAINING), record, value)


def _identified_track(out: Output) -> Track:
    folder = RUN_FILE.fullmatch(out.path)
    out.track().identity = out.track().label = folder["id"] if folder else None
    return out.track()


class SummaryReader(DocumentReader):
    """Reads `wandb-summary.json`. Its values are the last ones rather than the best, so none is ranked."""

    def read(self, source: Source, out: Output) -> None:
        try:
            values = load_json(source.whole(limits.MAX_SETTINGS_BYTES))
        except ValueError as error:
            raise BadFile(f"it is not valid JSON ({error}); repair or restore it") from None
        _identified_track(out)
        for name, value in _numbers(values if isinstance(values, dict) else {}):
            if summary := declared_summary(name, "wandb"):
                out.add_value(summary, 1, value)
            elif _is_metric(name):
                series = series_named(name)
                last = replace(series, name=f"last_{series.name}", grain="step", is_summary=True)
                out.add_value(last, 1, value)


class ConfigReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        entries = yaml_mapping(source).items()
        settings = {key: entry.get("value") for key, entry in entries if isinstance(entry, dict)}
        _identified_track(out).params = flatten(settings)


def _is_in_run_folder(probe: Probe, name: str) -> bool:
    """`latest-run` is left out: it names no run, and only repeats another folder."""
    return probe.name == name and bool((folder := RUN_FILE.fullmatch(probe.path)) and folder["id"])


_run_format = partial(Format, run_dir=_run_dir, has_file_per_launch=True, is_always_labelled=True)
FORMATS = [
    _run_format(
        name="wandb",
        description="The log in a Weights & Biases run folder",
        recognise=lambda probe: probe.head.startswith(MAGIC),
        reader=LogReader,
        may_be_empty=True,
    ),
    _run_format(
        name="wandb-summary",
        description="The last values of a Weights & Biases run",
        part_of="wandb",
        recognise=lambda probe: _is_in_run_folder(probe, "wandb-summary.json"),
        reader=SummaryReader,
        may_be_empty=True,
        precision=Precision.ROUNDED,  # Below the log's, which then names the run.
    ),
    Format(
        name="wandb-config",
        description="The configuration of a Weights & Biases run",
        part_of="wandb",
        recognise=lambda probe: _is_in_run_folder(probe, "config.yaml"),
        reader=ConfigReader,
        run_dir=_run_dir,
        is_companion=True,
    ),
]
