"""JSON lines from a home-made training script: any keys, so long as one gives a step or an epoch."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np

from pipeline.errors import BadFile
from pipeline.reading.cells import AmbiguousCell, cell_time
from pipeline.reading.columns import Column, ColumnSeries, is_position, may_name_run, names_for, role_of
from pipeline.reading.entries import Entry, Group, flattened, rows_by
from pipeline.reading.format import Format, Probe, Specificity
from pipeline.reading.json_lines import JsonLinesReader, first_entries
from pipeline.reading.lookalikes import is_code_or_prose, looks_like_metrics
from pipeline.reading.output import Output
from pipeline.reading.settings import flatten
from pipeline.reading.splits import split_name, splits_in
from pipeline.records import Floats
from pipeline.regexes import Regex

_CELLS_AT_ONCE = 2_000_000
_LONGEST_LABEL = 200
_RUN = "\nrun"
"""Added to each entry, under a key that no script writes."""
_NAMES_A_CHECKPOINT = Regex(r"(checkpoint|ckpt|step|iter|epoch)[-_=]?\d+(\.\w+)?/?$|\.(pth?|ckpt|bin)$")
_KIND_KEYS = ("event", "type", "kind", "tag", "prefix")
_NAME_KEYS = ("metric", "metric_name", "name", "key", "tag")
_WRAPPERS = ("metrics", "data", "logs", "log", "values", "scalars", "stats")
_SAMPLE_KEY = Regex(
    r"(text|sentence|transcript(ion)?|prompt|question|answer|completion|response|instruction|input|output"
    r"|pred|prediction|hyp|hypothesis|ref|reference|target|label|tokens?|audio|wav|image|observation|action"
    r"|messages|content|caption|generation|thought)s?(_\w+)?|\w+_(text|filepath)",
    re.I,
)


def _is_quality(key: str) -> bool:
    return looks_like_metrics(f"{key}: 0.5")


def is_about_a_sample(entry: Entry) -> bool:
    """Whether it holds an example's text or a prediction, as data does and a log does not."""
    return any(_SAMPLE_KEY.fullmatch(key) and isinstance(entry[key], str | list) for key in entry)


def _unwrap(entry: Entry) -> None:
    """Lifts values out of `{"metrics": {...}}`, and out of `{"name": "loss", "value": 0.5}`."""
    for wrapper in _WRAPPERS:
        if isinstance(entry.get(wrapper), dict):
            entry.update(entry.pop(wrapper) | entry)
    if "value" in entry and (key := next((k for k in _NAME_KEYS if isinstance(entry.get(k), str)), None)):
        name = entry.pop(key)
        entry.setdefault(name, entry.pop("value"))


def _run_keys(entry: Entry) -> list[str]:
    """The keys that tell runs apart. A mode does only if the other keys name the splits."""
    has_splits = any(map(splits_in, entry))
    return [k for k in entry if role_of(k) == "run" or (has_splits and may_name_run(k, str(entry[k])))]


def _labels(group: Group) -> list[str]:
    """What each entry gives as its split. An event's name counts only if it mentions one."""
    if keys := names_for("split", group.texts):
        return group.texts[keys[0]]
    kinds = next((group.texts[key] for key in _KIND_KEYS if key in group.texts), [""] * len(group))
    return [split_name(kind)[0] or "" for kind in kinds]


def _datasets(group: Group) -> list[str]:
    keys = names_for("dataset", group.texts)
    return group.texts[keys[0]] if keys else [""] * len(group)


def _metrics(group: Group) -> dict[str, Floats]:
    numbers = group.numbers
    if any(map(is_position, numbers)):
        return numbers
    # With no position it is a closing score, among whatever else the script chose to note.
    return {key: column for key, column in numbers.items() if _is_quality(key)}


def _add_rows(groups: list[Group], series: ColumnSeries, out: Output) -> None:
    """Lays the groups out as one table in file order."""
    records = np.concatenate([group.records for group in groups])
    order = np.argsort(records, kind="stable")
    places = np.split(np.argsort(order), np.cumsum([len(group) for group in groups[:-1]], dtype=int))
    columns: dict[str, Column] = {}
    for group, rows in zip(groups, places, strict=True):
        for key, values in _metrics(group).items():
            if key not in columns:
                columns[key] = Column(np.full(len(order), np.nan), np.zeros(len(order), bool))
            columns[key].values[rows] = values
            # A date that cannot be read is no duration either.
            columns[key].filled[rows] = ~np.isnan(values) if key in group.texts else True
    labels, datasets = (
        np.array([text[:_LONGEST_LABEL] for group in groups for text in texts_of(group)])[order]
        for texts_of in (_labels, _datasets)
    )
    lines = np.concatenate([group.lines for group in groups])
    series.add(out, records[order], lines[order], columns, labels, datasets)


def _in_parts(groups: list[Group], n_rows: int) -> Iterator[list[Group]]:
    """Cuts the groups into parts of `n_rows` entries, which bounds the size of a wide, sparse table."""
    records = np.sort(np.concatenate([group.records for group in groups]))
    for low, high in pairwise([*records[::n_rows].tolist(), math.inf]):
        near = (group for group in groups if group.records[0] < high and group.records[-1] >= low)
        parts = (group[(group.records >= low) & (group.records < high)] for group in near)
        if filled := [part for part in parts if len(part)]:
            yield filled


class JsonlReader(JsonLinesReader, kw_only=True):
    allows_chatter = True

    run_names: dict[str, str] = msgspec.field(default_factory=dict)
    """The latest value of each key that tells runs apart. The first step sets which keys do."""
    runs: dict[str, ColumnSeries] = msgspec.field(default_factory=dict)
    header: dict[str, str] = msgspec.field(default_factory=dict)
    """The settings that a script writes before its first step."""
    is_in_header: bool = True
    has_noted_dates: bool = False

    def screen(self, entry: Entry, out: Output) -> bool:
        _unwrap(entry)
        if self.is_in_header and not any(is_position(key) for key, _ in flattened(entry)):
            for key in ("config", "args", "hparams", "params"):
                entry = entry[key] if isinstance(entry.get(key), dict) else entry
            self.header |= flatten(entry)
            return False
        for key in _run_keys(entry) if self.is_in_header else self.run_names:
            name = entry.get(key)
            if role_of(key) == "split":
                name = entry.pop(key, None) if may_name_run(key, str(name)) else None
            if type(name) is int:
                self.run_names[key] = f"{key}{name}"
            elif isinstance(name, str) and not _NAMES_A_CHECKPOINT.search(name):
                self.run_names[key] = name[:_LONGEST_LABEL]
        self.is_in_header = False
        entry[_RUN] = "_".join(("run", *self.run_names.values()))
        return True

    def read_groups(self, groups: list[Group], out: Output) -> None:
        self._read_dates(groups, out)
        by_run: dict[str, list[Group]] = {}
        for group in groups:
            for run, rows in rows_by(group.texts[_RUN]).items():
                by_run.setdefault(run[len("run_") :], []).append(group[rows])
        for run, members in by_run.items():
            if run not in self.runs:
                self.runs[run] = ColumnSeries.of_run(run, out)
                out.track(run).params = dict(self.header)
            for part in _in_parts(members, max(1, _CELLS_AT_ONCE // max(1, len(self.numeric_keys)))):
                _add_rows(part, self.runs[run], out)

    def _read_dates(self, groups: list[Group], out: Output) -> None:
        doubts = []
        for group in groups:
            for key in names_for("time", group.texts):
                times = group.numbers[key] = np.full(len(group), np.nan)
                for row, text in enumerate(group.texts[key]):
                    try:
                        times[row] = cell_time(text, None) or math.nan
                    except AmbiguousCell as doubt:
                        doubts.append((int(group.lines[row]), str(doubt), text))
        if doubts and not self.has_noted_dates:
            self.has_noted_dates = True
            out.reject(*min(doubts))

    def close(self, out: Output) -> None:
        for series in self.runs.values():
            series.close(out)


def _recognise(probe: Probe) -> bool:
    if b'{"' not in probe.head or is_code_or_prose(probe):
        return False
    placed = []
    for entry in map(dict, first_entries(probe)):
        _unwrap(entry)
        try:
            numbers = {key: value for key, value in flattened(entry) if isinstance(value, float)}
        except BadFile:
            continue
        if any(map(is_position, numbers)):
            if is_about_a_sample(entry):
                return False
            placed.append({key: value for key, value in numbers.items() if role_of(key) is None})
    # One object alone is a result or a checkpoint's note, and a few among much text are a console's.
    is_mostly_text = 2 * len(first_entries(probe)) < len(probe.first_lines)
    if len(placed) < (1 if probe.name.endswith(".jsonl") else 2) or is_mostly_text:
        return False
    return any(
        _is_quality(key) or not value.is_integer() for values in placed for key, value in values.items()
    )


FORMATS = [
    Format(
        name="jsonl",
        description="JSON lines with a step or epoch key",
        recognise=_recognise,
        reader=JsonlReader,
        specificity=Specificity.GENERIC,
    )
]
