"""A Ray Tune or RLlib trial, which writes each result to `progress.csv`, `result.json` and an event file."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from pipeline.formats.trackers.convention import Clues, Convention, Placed
from pipeline.formats.trackers.scalars import Scalars
from pipeline.reading.columns import Column, clock_seconds, folded, is_position, series_named
from pipeline.reading.entries import Entry, Group, add_in_order, having
from pipeline.reading.format import Format, Probe
from pipeline.reading.json_lines import JsonLinesReader, entries_if
from pipeline.reading.layout import Layout, checkpoints_named
from pipeline.reading.output import Output
from pipeline.reading.settings import flatten, settings_files
from pipeline.reading.table_rows import Rows
from pipeline.reading.table_shape import Shape, column_names
from pipeline.reading.tables import TableReader
from pipeline.records import Checkpoint, Floats, Integers, Points, Series
from pipeline.regexes import Regex

_ITERATION, _TIMESTEPS, _CHECKPOINT = "training_iteration", "timesteps_total", "checkpoint_dir_name"
_OWN_KEYS = {_ITERATION, "time_total_s"}
_TAG_PREFIX = "ray/tune/"
_NO_METRIC = Regex(
    r"config/.*|(.*/)?hist_stats/.*|.*\]|\w+_since_restore|date|pid|done"
    r"|should_checkpoint|trial_id|experiment_(id|tag)|hostname|node_ip"
)
_NAMES = {"time_total_s": "elapsed_time", "time_this_iter_s": "iteration_time"}


@lru_cache(maxsize=4096)
def _series(raw_name: str) -> Series | None:
    key = raw_name.removeprefix(_TAG_PREFIX)
    if _NO_METRIC.fullmatch(folded(key)) or is_position(key) or folded(key) in (_TIMESTEPS, "timestamp"):
        return None
    series = series_named(key)
    return replace(series, raw_name=raw_name, name=_NAMES.get(folded(key), series.name), grain="step")


def _values(key: str, columns: Mapping[str, Column]) -> Floats:
    """NaN throughout if there is no such column."""
    found = (column.values for name, column in columns.items() if folded(name) == key)
    return next(found, np.full(len(next(iter(columns.values())).values), np.nan))


def _steps(columns: Mapping[str, Column]) -> Floats:
    """The axis that Ray gives TensorBoard: the environment's steps if it counts them, else the results."""
    timesteps = _values(_TIMESTEPS, columns)
    return np.where(timesteps > 0, timesteps, _values(_ITERATION, columns))


def _results(records: Integers, lines: Integers, columns: Mapping[str, Column]) -> Placed:
    step, epoch, time = (
        _steps(columns),
        _values("epoch", columns),
        clock_seconds(_values("timestamp", columns)),
    )
    for key, column in columns.items():
        if series := _series(key):
            yield series, Points(records, lines, column.values, step, epoch, time=time)[column.filled]


def _note_saves(names: list[str], steps: Floats, records: Integers, out: Output) -> None:
    """A checkpoint's number counts the checkpoints, so only the result that names it gives its step."""
    track = out.track()
    track.has_utc_clock = True
    for name, step, record in zip(names, steps.tolist(), records.tolist(), strict=False):
        if name.startswith("checkpoint_") and 0 <= step < 2**53:
            track.saves.append(Checkpoint(name, int(step), record=record))
    track.saves.sort(key=lambda save: save.record or 0)


class ProgressReader(TableReader):
    def text_names(self, shape: Shape) -> list[str]:
        return [name for name in shape.names if name == _CHECKPOINT or _NO_METRIC.fullmatch(folded(name))]

    def read_rows(self, rows: Rows, shape: Shape, out: Output) -> None:
        settings = {name: str(cells[-1]) for name, cells in rows.texts.items() if name.startswith("config/")}
        out.track().params |= flatten(
            {name[len("config/") :].replace("/", "."): v for name, v in settings.items()}
        )
        add_in_order(_results(rows.record, rows.line, rows.numbers), out)
        names = rows.texts[_CHECKPOINT].tolist() if _CHECKPOINT in rows.texts else []
        _note_saves(names, _steps(rows.numbers), rows.record, out)


class ResultsReader(JsonLinesReader, kw_only=True):
    def screen(self, entry: Entry, out: Output) -> bool:
        if isinstance(config := entry.pop("config", None), dict):
            out.track().params |= flatten(config)
        # Such an id as `12345_00000` or `1e523` reads as a number.
        entry.pop("trial_id", None)
        return True

    def read_groups(self, groups: list[Group], out: Output) -> None:
        found: list[tuple[Series, Points]] = []
        for group in having(_ITERATION, groups, out):
            columns = {
                key: Column(values, np.ones(len(group), bool)) for key, values in group.numbers.items()
            }
            found += _results(group.records, group.lines, columns)
            _note_saves(group.texts.get(_CHECKPOINT, []), _steps(columns), group.records, out)
        add_in_order(found, out)


class RayConvention(Convention):
    precedence = 14

    def is_shown_by(self, clues: Clues) -> bool:
        return any(name.startswith(_TAG_PREFIX) for name in clues.names)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        return _series(name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        epochs = scalars.at_same_step(f"{_TAG_PREFIX}epoch", points)
        yield series, Points(points.record, points.line, points.value, points.step, epochs, time=points.time)


def _is_results(probe: Probe) -> bool:
    return any(entry.keys() >= _OWN_KEYS for entry in entries_if(probe, b'"time_total_s"'))


FORMATS = [
    Format(
        name="ray-progress",
        description="A Ray Tune or RLlib trial's progress.csv",
        framework="ray",
        recognise=lambda probe: _OWN_KEYS.issubset(column_names(probe)),
        reader=ProgressReader,
        convention=RayConvention,
        layout=Layout(
            find_checkpoints=checkpoints_named(r"checkpoint_\d+"),
            read_settings=settings_files("params.json"),
            selects_on=("episode_reward_mean", "env_runners/episode_return_mean"),
            weight_suffixes=(".pkl",),
        ),
    ),
    Format(
        name="ray-results",
        description="A Ray Tune or RLlib trial's result.json",
        framework="ray",
        recognise=_is_results,
        reader=ResultsReader,
    ),
]
