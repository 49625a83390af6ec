"""MLflow's file store: a directory for each run, and in it a file for each metric."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from pipeline import filesystem, limits
from pipeline.errors import BadFile
from pipeline.formats.mlflow.metric_files import Row, RunMetrics, in_order_of_time, points_of, row_in
from pipeline.formats.mlflow.own_metrics import interpreted
from pipeline.formats.trackers.convention import Clues
from pipeline.formats.trackers.known import convention_of, conventions, declared_summary
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.columns import role_of
from pipeline.reading.endings import note_crash
from pipeline.reading.format import Format, Probe
from pipeline.reading.lines import Lines
from pipeline.reading.output import EXCERPT_CHARACTERS, Output
from pipeline.reading.readers import DocumentReader, LineReader
from pipeline.reading.settings import flatten, yaml_mapping
from pipeline.reading.source import Source, decode, open_source
from pipeline.records import Series, Track
from pipeline.regexes import Regex

_STATUSES = {"3": "FINISHED", "4": "FAILED", "5": "KILLED"}
_RUN_FILE = Regex(
    r"(?P<run_dir>.*/(?P<id>[0-9a-f]{32}))/(?P<kind>metrics/|params/|tags/|meta\.yaml$)(?P<key>.*)", re.DOTALL
)
_COPIED_METRIC = Regex(r"(?P<run_dir>.*)(?P<id>)/(?P<kind>metrics/)(?P<key>.+)", re.DOTALL)
_LOGGED_MODEL = Regex(r"/models/m-[0-9a-f]{32}/")
_NAME_TAG = "mlflow.runName"
_METRIC_LINE = Regex(r"\d{13} [-+.\w]+(?: -?\d+(?: .*)?)?")
_ROWS_REMEMBERED = 8


def describe_run(track: Track, status: str, started_ms: object) -> None:
    """Notes on the track when the run started and how it ended."""
    track.has_utc_clock = True
    if isinstance(started_ms, int) and 1e12 <= started_ms <= 4e12:
        track.launches = [started_ms / 1000]
    if status == "FINISHED":
        track.outcome = "finished"
    elif status in ("FAILED", "KILLED"):
        note_crash(track, f"MLflow records the run as {status}")


def _parts_of(path: str) -> re.Match[str]:
    """Call it only on the path of a file that was recognised."""
    parts = _RUN_FILE.fullmatch(path) or _COPIED_METRIC.fullmatch(path)
    assert parts
    return parts


def _is_metric(probe: Probe) -> bool:
    if "/metrics/" not in probe.path or _LOGGED_MODEL.search(probe.path):
        return False
    return any(_METRIC_LINE.fullmatch(line.strip()) for line in probe.first_lines[:3])


def _is_description(probe: Probe) -> bool:
    if not (parts := _RUN_FILE.fullmatch(probe.path)):
        return False
    return parts["kind"] in ("meta.yaml", "params/") or parts["kind"] + parts["key"] == f"tags/{_NAME_TAG}"


def _is_whole(tail: str, previous: str) -> bool:
    """Whether the last line is whole. A cut one has fewer fields or a shorter step than the one before."""
    fields, before = tail.split(), previous.split()
    has_whole_step = len("".join(fields[2:3])) >= len("".join(before[2:3]))
    return bool(_METRIC_LINE.fullmatch(tail)) and len(before) <= len(fields) != 4 and has_whole_step


class MetricReader(LineReader):
    first_row: Row | None = None
    """Held back until the second row shows whether step 0 is a step or only the default."""
    has_steps: bool | None = None
    last_line: str = "0 0 0"
    recent_rows: list[Row] = msgspec.field(default_factory=list)
    """The last that were added, for a convention to see what came before the next."""
    convention: str | None = None

    def read_lines(self, lines: Lines, out: Output) -> None:
        if lines.is_tail and not _is_whole(lines[0].text, self.last_line):
            return
        self.last_line = lines[len(lines) - 1].text[:EXCERPT_CHARACTERS]
        rows = [self.first_row] if self.first_row else []
        for line in lines:
            try:
                rows += [row_in(line)] if line.text.strip() else []
            except (ValueError, OverflowError):
                out.reject(line, "it is not `milliseconds value step`; correct or delete the line")
        if self.has_steps is None and len(rows) > 1:
            self.has_steps = bool(rows[0][3] or rows[1][3])
        if self.has_steps is None:
            self.first_row = rows[0] if rows else None
        elif rows:
            self.first_row = None
            self._add(rows, out)

    def close(self, out: Output) -> None:
        if self.first_row:
            self._add([self.first_row], out)

    def _add(self, rows: list[Row], out: Output) -> None:
        seen = points_of(self.recent_rows + rows)
        if not self.has_steps:
            seen = replace(seen, step=np.where(seen.step == 0, np.nan, steps_of(seen)))
        self.recent_rows = (self.recent_rows + rows)[-_ROWS_REMEMBERED:]
        parts = _parts_of(out.path)
        key, track = parts["key"], out.track()
        track.has_utc_clock, track.identity = True, parts["id"] or None
        run = RunMetrics(parts["run_dir"], {key: in_order_of_time(seen)})
        if self.convention is None:
            self.convention = convention_of(_clues(parts["run_dir"], key, run)).framework
        convention = conventions()[self.convention]
        # Only a framework's convention needs the other metrics.
        by_name = run if convention.framework else {key: seen}
        points = by_name[key][-len(rows) :]
        convention.describe(track, by_name)
        if role_of(key) == "epoch":
            # The other metrics are in other files, and borrow their epochs from this one by step.
            out.add(Series("train", key, "epoch"), replace(points, record=points.line, epoch=points.value))
        elif self.has_steps is None and rows[0][3] > 0 and (summary := declared_summary(key, "mlflow")):
            out.add(summary, seen)
        else:
            scalars = Scalars(by_name, tracker="mlflow", path=out.path, track=track)
            for series, placed in interpreted(convention, scalars, {key: points}, run):
                out.add(series, replace(placed, record=placed.line))


def _clues(run_dir: str, key: str, run: RunMetrics) -> Clues:
    """Only what is there from the run's first value on, so that it does not matter when a file is read."""
    telltales = (name for known in conventions().values() for name in known.telltale_names if name in run)
    return Clues({key, *telltales}, filesystem.names_in(filesystem.join(run_dir, "params")))


def _experiment_of(run_dir: str) -> dict[Any, Any]:
    """The experiment's `meta.yaml`, or nothing for a run that was copied out of its store."""
    path = filesystem.join(filesystem.parent(run_dir), "meta.yaml")
    with suppress(OSError, BadFile), open_source(path, limits.MAX_SETTINGS_BYTES) as source:
        return yaml_mapping(source)
    return {}


class DescriptionReader(DocumentReader):
    def read(self, source: Source, out: Output) -> None:
        parts, track = _parts_of(out.path), out.track()
        track.identity = parts["id"]
        if parts["kind"] == "meta.yaml":
            meta, experiment = yaml_mapping(source), _experiment_of(parts["run_dir"])
            status = str(meta.get("status"))
            describe_run(track, _STATUSES.get(status, status), meta.get("start_time"))
            track.is_deleted = "deleted" in (meta.get("lifecycle_stage"), experiment.get("lifecycle_stage"))
            track.experiment = str(experiment.get("name") or "") or None
            # The run's id is its directory's, so its name would otherwise be nowhere.
            track.params = flatten({_NAME_TAG: meta["run_name"]} if meta.get("run_name") else {})
        else:
            track.params = flatten({parts["key"]: decode(source.whole(limits.MAX_SETTINGS_BYTES))})


FORMATS = [
    Format(
        name="mlflow",
        description="One metric of a run in MLflow's file store",
        recognise=_is_metric,
        reader=MetricReader,
        run_dir=lambda path: _parts_of(path)["run_dir"],
        has_any_axis=True,
    ),
    Format(
        name="mlflow-description",
        description="The status, name or a parameter of a run in MLflow's file store",
        part_of="mlflow",
        recognise=_is_description,
        reader=DescriptionReader,
        run_dir=lambda path: _parts_of(path)["run_dir"],
        is_companion=True,
    ),
]
