"""MLflow's file store: a directory for each run, and in it a file for each metric."""

import re

import numpy as np

from pipeline.formats.conventions import convention_of
from pipeline.reading.columns import clock_seconds
from pipeline.reading.convention import Clues
from pipeline.reading.format import Format, Probe
from pipeline.reading.layout import Folder, Layout
from pipeline.reading.lines import Line, Lines
from pipeline.reading.output import EXCERPT_CHARACTERS, Output
from pipeline.reading.readers import LineReader
from pipeline.reading.scalars import Scalars
from pipeline.reading.settings import flatten, load_settings
from pipeline.reading.trainer_entries import SUMMARY_KEYS, summary_series
from pipeline.records import Floats, Points, Track

_STATUSES = {1: "RUNNING", 2: "SCHEDULED", 3: "FINISHED", 4: "FAILED", 5: "KILLED"}
_METRIC_PATH = re.compile(r"(?P<run_dir>.*/(?P<id>[0-9a-f]{32}))/metrics/(?P<key>.+)", re.DOTALL)
_COPIED_METRIC_PATH = re.compile(r"(?P<run_dir>.*)(?P<id>)/metrics/(?P<key>.+)", re.DOTALL)
_NOT_A_RUN = re.compile(r"/\.trash/|/models/m-[0-9a-f]{32}/")
_METRIC_LINE = re.compile(r"\d{13} [-+.\w]+(?: -?\d+(?: .*)?)?")

Row = tuple[float, float, float, float, float]
"""Record, line, milliseconds, value and step."""


def describe_run(track: Track, status: str, started_ms: object) -> None:
    """What both of MLflow's stores say about a run."""
    track.has_utc_clock = True
    if isinstance(started_ms, int) and 1e12 <= started_ms <= 4e12:
        track.launches = [started_ms / 1000]
    if status == "FINISHED":
        track.outcome = "finished"
    elif status in ("FAILED", "KILLED"):
        track.outcome, track.error = "crashed", f"MLflow records the run as {status}"


def _parts_of(path: str) -> re.Match[str] | None:
    return _METRIC_PATH.fullmatch(path) or _COPIED_METRIC_PATH.fullmatch(path)


def _recognise(probe: Probe) -> bool:
    if "/metrics/" not in probe.path or _NOT_A_RUN.search(probe.path):
        return False
    return any(_METRIC_LINE.fullmatch(line.strip()) for line in probe.first_lines[:3])


def _run_dir(path: str) -> str:
    return parts["run_dir"] if (parts := _parts_of(path)) else path


def _row(line: Line) -> Row:
    """Old lines have no step, and some add a data set's name and digest."""
    milliseconds, value, *rest = line.text.split()
    if len(rest) == 2:
        raise ValueError("four fields")
    return (
        line.record,
        line.number,
        float(int(milliseconds)),
        float(value),
        float(int(rest[0]) if rest else 0),
    )


def _is_whole(tail: str, previous: str) -> bool:
    """A line that is cut still parses, but it has fewer fields or a shorter step than the one before."""
    fields, before = tail.split(), previous.split()
    has_whole_step = len("".join(fields[2:3])) >= len("".join(before[2:3]))
    return bool(_METRIC_LINE.fullmatch(tail)) and len(before) <= len(fields) != 4 and has_whole_step


class MetricReader(LineReader):
    first_row: Row | None = None
    """Held back until the second row shows whether step 0 is a step or only the default."""
    has_steps: bool | None = None
    last_line: str = "0 0 0"

    def read_lines(self, lines: Lines, out: Output) -> None:
        if lines.is_tail and not _is_whole(lines[0].text, self.last_line):
            return
        self.last_line = lines[len(lines) - 1].text[:EXCERPT_CHARACTERS]
        rows = [self.first_row] if self.first_row else []
        for line in lines:
            try:
                rows += [_row(line)] if line.text.strip() else []
            except (ValueError, OverflowError):
                out.reject(line, "it is not `milliseconds value step`; correct or delete the line")
        if self.has_steps is None and len(rows) > 1:
            self.has_steps = bool(rows[0][-1] or rows[1][-1])
        if self.has_steps is None:
            self.first_row = rows[0] if rows else None
        elif rows:
            self.first_row = None
            self._add(np.array(rows), out)

    def close(self, out: Output) -> None:
        if self.first_row:
            self._add(np.array([self.first_row]), out)

    def _add(self, rows: Floats, out: Output) -> None:
        record, line, milliseconds, value, step = rows.T.copy()
        if not self.has_steps:
            step[step == 0] = np.nan
        points = Points(
            record.astype(np.int64), line.astype(np.int64), value, step, time=clock_seconds(milliseconds)
        )
        parts = _parts_of(out.path)
        assert parts
        key, track = parts["key"], out.track()
        track.has_utc_clock, track.identity = True, parts["id"] or None
        convention = convention_of(Clues({key}))
        convention.describe(track)
        if self.has_steps is None and step[0] > 0 and key in (*SUMMARY_KEYS, "total_flos"):
            # Logged once, at the end: the Hugging Face Trainer's `train_loss` is the mean of its `loss`.
            out.add(summary_series(key), points)
            return
        for series, placed in convention.interpret(Scalars({key: points}), {key: points}):
            out.add(series, placed)


def _read_settings(run: Folder, track: Track) -> None:
    meta = load_settings(run, "meta.yaml")
    status = meta.get("status")
    describe_run(
        track, _STATUSES.get(status, "") if isinstance(status, int) else str(status), meta.get("start_time")
    )
    params = run / "params"
    track.params.update(flatten({name: _text(params, name) for name, _ in params.walk()}))
    tags = run / "tags"
    name = tags.read_text("mlflow.runName") if "mlflow.runName" in tags.files else meta.get("run_name")
    track.label = str(name).strip() if name else None
    if "experiment_id" in (experiment := load_settings(run.parent, "meta.yaml")):
        track.experiment = str(experiment.get("name") or "") or None


def _text(folder: Folder, path: str) -> str:
    below, _, name = path.rpartition("/")
    return (folder / below if below else folder).read_text(name)


FORMATS = [
    Format(
        name="mlflow-files",
        description="One metric of a run in MLflow's file store",
        recognise=_recognise,
        reader=MetricReader,
        run_dir=_run_dir,
        layout=Layout(read_settings=_read_settings),
    )
]
