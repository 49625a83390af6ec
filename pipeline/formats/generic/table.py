"""Any CSV or TSV with a step or epoch column: wide, long, or exported from TensorBoard or W&B."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from msgspec import field
from msgspec.structs import replace

from pipeline import filesystem
from pipeline.formats.generic.unsplit import evaluated_among
from pipeline.formats.history.fresh_starts import FreshStarts
from pipeline.formats.text.words import direction_of, name_in, split_in
from pipeline.reading.cells import NO_VALUE
from pipeline.reading.columns import (
    Column,
    ColumnSeries,
    is_measure,
    is_position,
    may_name_run,
    names_for,
    role_of,
    series_named,
)
from pipeline.reading.format import Format, Probe, Specificity
from pipeline.reading.lines import Line
from pipeline.reading.output import Output
from pipeline.reading.splits import SPLIT_WORDS, split_name, splits_in
from pipeline.reading.table_rows import Rows
from pipeline.reading.table_shape import SPACES, Shape, shape_of
from pipeline.reading.tables import TableReader
from pipeline.regexes import Regex

_LONG_ROWS_AT_ONCE = 5000
_NAME_COLUMNS = ("metric", "metric_name", "tag", "key", "variable", "name")
_VALUE_COLUMNS = ("value", "metric_value", "scalar")
_RANK_COLUMNS = ("rank", "global_rank", "local_rank")
_ABOUT_ONE_EXAMPLE = Regex(
    r"(\w+_)?(label|target|pred|prediction|predicted|true|hyp|hypothesis|reference|text|sentence|prompt"
    r"|transcript|audio|wav|image|file|filename|path)s?|((sample|example|image|utt|patient|user)_?)?id"
)
_TENSORBOARD_EXPORT = Regex(r"run[-_](.*?)[-,]tag[-_](.+)")
_VALIDATION_REMARK = Regex(rb"\n[^\d\n]{0,9}(?i:epoch)\W*\d.{0,200}?(?i:val\w*[ _](?:loss|acc)\w*) ?[=:] ?\d")
_EPOCH_OF_REMARK = Regex(r"[^\d\n]{0,9}(?i:epoch)\W*(\d{1,8})\b")
_SCORE_IN_REMARK = Regex(
    r"(?i)\b((?:val|valid|validation|train)[ _]\w+) ?[=:] ?(-?\d+\.\d+(?:e[-+]?\d+)?|nan\b)(%?)"
)
_WANDB_BAND = ("__MIN", "__MAX")


def _named(shape: Shape, choices: tuple[str, ...]) -> str | None:
    return next((name for choice in choices for name in shape.names if name.lower() == choice), None)


def _metric_column(shape: Shape) -> str | None:
    """The column that names each row's metric, in a table with one value a row."""
    name = _named(shape, _NAME_COLUMNS)
    return name if name and _named(shape, _VALUE_COLUMNS) and not shape.is_numeric.get(name) else None


def _is_mode_of_run(name: str, shape: Shape) -> bool:
    """One mode alone may be the script's own word for training, unless the other columns name the splits."""
    modes = set(shape.opening.get(name, ()))
    if not all(may_name_run(name, mode) for mode in modes):
        return False
    return len(modes) > 1 or any(map(splits_in, shape.names))


def _run_columns(shape: Shape) -> list[str]:
    """The columns that tell runs apart. One that differs on most rows names checkpoints instead."""
    names = names_for("run", shape.names) + [
        name for name in names_for("split", shape.names) if _is_mode_of_run(name, shape)
    ]
    cells = {name: shape.opening.get(name, []) for name in names}
    return [name for name in cells if 0 < len(set(cells[name])) <= max(1, len(cells[name]) // 2)]


def _is_for_guessing(probe: Probe, shape: Shape, others: list[str]) -> bool:
    """Whether the format `text` makes more of the table, by its trends, words or other lines."""
    above = "".join(probe.first_lines[: shape.header_row][-1:])
    if len(splits_in(above)) > 1 and not {f"{name}.1" for name in others}.isdisjoint(others):
        return True  # A heading in two tiers.
    has_rows = bool(others) and len(shape.opening.get(others[0], ())) > 2
    if has_rows and others[1:] and all(name.lower() in SPLIT_WORDS for name in others):
        return True  # As in `Epoch Train Eval`.
    if has_rows and shape.separator == SPACES and set(shape.opening.get("cp", ())) == {"+"}:
        return True  # skorch leaves that cell blank where it saved nothing.
    valid = [rest for split, rest in map(split_name, others) if split == "valid"]
    valid += evaluated_among(others)
    if any(map(direction_of, valid)) or any(role_of(name) in ("split", "run") for name in shape.names):
        return False
    is_plain = has_rows and shape.mark != "," and all(map(shape.is_numeric.get, others))
    if is_plain and any(split_in(name) == "valid" and direction_of(name_in(name)) for name in others):
        return True  # As in `vaild_loss` or `val_cost`.
    return not valid and bool(_VALIDATION_REMARK.search(probe.head))


def _recognise(probe: Probe) -> bool:
    shape = shape_of(probe)
    if shape is None:
        return False
    others = [name for name in shape.names if name and role_of(name) is None]
    if _is_for_guessing(probe, shape, others):
        return False
    metric_column = _metric_column(shape)
    is_blank = {name: NO_VALUE.issuperset(shape.opening.get(name, ())) for name in others}
    measures = [name for name in others if shape.is_numeric.get(name, is_blank[name])]
    has_measure = any(map(is_measure, measures + shape.opening.get(metric_column or "", [])))
    is_about_examples = any(_ABOUT_ONE_EXAMPLE.fullmatch(name.lower()) for name in others)
    if has_measure and not is_about_examples:
        return True
    positions = list(zip(*(cells for name, cells in shape.opening.items() if is_position(name)), strict=True))
    advances = bool(positions) and all(a != b for a, b in pairwise(positions))
    return advances and (has_measure or (bool(measures) and measures == others and not is_about_examples))


class AnyTable(TableReader, kw_only=True):
    runs: dict[str, ColumnSeries] = field(default_factory=dict)
    evaluations: dict[str, ColumnSeries] = field(default_factory=dict)
    """By split and run, for the scores whose split is a guess."""
    fresh_starts: FreshStarts = field(default_factory=FreshStarts)

    def read_remark(self, line: Line, shape: Shape, out: Output) -> bool:
        """Takes the scores of a line such as `Epoch 1, val_loss=0.7`, if no column is of validation."""
        if not (epoch := _EPOCH_OF_REMARK.match(line.text)):
            return False
        if any(split_name(n)[0] == "valid" or role_of(n) in ("split", "run") for n in shape.names):
            return False
        scores = _SCORE_IN_REMARK.findall(line.text)
        for name, value, percent in scores:
            series = replace(series_named(name), unit="percent" if percent else None)
            series = replace(series, grain="epoch") if series.split == "train" else series
            out.add_value(series, line, float(value), epoch=float(epoch[1]))
            out.track().is_guess = True
        return bool(scores)

    def text_names(self, shape: Shape) -> list[str]:
        labels = [name for name in shape.names if role_of(name) in ("split", "dataset", "run")]
        return labels + [name for name in [_metric_column(shape)] if name]

    def read_rows(self, rows: Rows, shape: Shape, out: Output) -> None:
        if (rank := _named(shape, _RANK_COLUMNS)) and "0" in shape.opening.get(rank, ()):
            rows = rows[rows.numbers.pop(rank).values == 0]
        for name in names_for("batch", rows.numbers):
            # One that never changes is the batch size, or says that every row closes its epoch.
            if len(set(shape.opening.get(name, ()))) == 1:
                del rows.numbers[name]
        for name, cells in shape.opening.items():
            if name in rows.numbers and any(cell.endswith("%") for cell in cells):
                rows.numbers[name] = rows.numbers[name]._replace(unit="percent")
        for run, own_rows in _by_run(rows, shape):
            for part in _widened(own_rows, shape, out.path):
                self._add(run, part, shape, out)
        self._note_launch(rows, out)

    def _note_launch(self, rows: Rows, out: Output) -> None:
        """A header that comes again shows a new launch, as a console's opening lines do."""
        positions = [*names_for("epoch", rows.numbers), *names_for("step", rows.numbers)]
        if positions and list(self.runs) == [""]:
            values, filled, _ = rows.numbers[positions[0]]
            starts = self.fresh_starts.among(rows.record[filled], values[filled])
            if self.is_under_new_header and starts[:1] == rows.record[filled][:1].tolist():
                out.track().restarts_after_end += starts[:1]
        self.is_under_new_header = False

    def _add(self, run: str, rows: Rows, shape: Shape, out: Output) -> None:
        if run not in self.runs:
            self.runs[run] = ColumnSeries.of_run(run, out)
            track = out.track(run)
            track.identity = _exported_run(out.path)
            track.label = run or track.identity
        others = sorted(rows.texts.keys() - _run_columns(shape))
        labels, datasets = (
            next((rows.texts[name] for name in names_for(role, others)), None)
            for role in ("split", "dataset")
        )
        if labels is None and (split := _split_of_file(out.path, shape)):
            labels = np.full(len(rows), split)
        splits = evaluated_among(shape.names) if labels is None else {}
        plain = {name: column for name, column in rows.numbers.items() if name not in splits}
        self.runs[run].add(out, rows.record, rows.line, plain, labels, datasets)
        positions = {name: column for name, column in plain.items() if role_of(name) not in (None, "time")}
        for split in sorted(set(splits.values())):
            scores = {name: column for name, column in rows.numbers.items() if splits.get(name) == split}
            series = self.evaluations.setdefault(f"{split} {run}", ColumnSeries(run))
            series.add(out, rows.record, rows.line, scores | positions, np.full(len(rows), split), datasets)
            out.track(run).is_guess = True

    def close(self, out: Output) -> None:
        super().close(out)
        for run in (*self.runs.values(), *self.evaluations.values()):
            run.close(out)


def _stem(path: str) -> str:
    return filesystem.basename(path).rsplit(".", 1)[0]


def _split_of_file(path: str, shape: Shape) -> str | None:
    """The split in the file's name, as in `valid.csv`, if no column names one."""
    export = _TENSORBOARD_EXPORT.fullmatch(_stem(path))
    splits = splits_in(export[1] if export else _stem(path))
    return splits.pop() if len(splits) == 1 and not any(map(splits_in, shape.names)) else None


def _exported_run(path: str) -> str | None:
    export = _TENSORBOARD_EXPORT.fullmatch(_stem(path))
    run = split_name(export[1])[1].strip(".") if export else ""
    return run if run and not splits_in(run) else None


def _by_run(rows: Rows, shape: Shape) -> Iterator[tuple[str, Rows]]:
    if columns := _run_columns(shape):
        members: dict[tuple[str, ...], list[int]] = {}
        for row, cells in enumerate(zip(*(rows.texts[name].tolist() for name in columns), strict=True)):
            members.setdefault(cells, []).append(row)
        for cells, own in members.items():
            named = (f"{n}{c}" if c.isdigit() else c for n, c in zip(columns, cells, strict=True))
            yield "-".join(named), rows[np.array(own)]
    elif any(name.endswith(_WANDB_BAND) for name in rows.numbers):
        # W&B exports a chart as `run - metric` columns, each with its band.
        positions = {name: column for name, column in rows.numbers.items() if role_of(name)}
        by_run: dict[str, dict[str, Column]] = {}
        for name, column in rows.numbers.items():
            run, _, metric = name.rpartition(" - ")
            if run and not metric.endswith(_WANDB_BAND):
                by_run.setdefault(run, {})[metric] = column
        for run, metrics in by_run.items():
            yield run, Rows(rows.record, rows.line, metrics | positions, rows.texts)
    elif len(rows):
        yield "", rows


def _widened(rows: Rows, shape: Shape, path: str) -> Iterator[Rows]:
    """The rows with a column for each metric, where they hold one value each."""
    value_name, metric_column = _named(shape, _VALUE_COLUMNS), _metric_column(shape)
    positions = {name: column for name, column in rows.numbers.items() if role_of(name)}
    if value_name in rows.numbers and metric_column:
        for start in range(0, len(rows), _LONG_ROWS_AT_ONCE):
            part = rows[np.arange(start, min(len(rows), start + _LONG_ROWS_AT_ONCE))]
            names, values = part.texts[metric_column], part.numbers[value_name]
            found = filter(None, dict.fromkeys(names.tolist()))
            metrics = {name: values._replace(filled=values.filled & (names == name)) for name in found}
            part.numbers = metrics | {name: part.numbers[name] for name in positions}
            yield part
    elif value_name in rows.numbers and len(rows.numbers) == len(positions) + 1:
        export = _TENSORBOARD_EXPORT.fullmatch(_stem(path))
        metric = {export[2] if export else _stem(path): rows.numbers[value_name]}
        yield Rows(rows.record, rows.line, metric | positions, rows.texts)
    else:
        yield rows


FORMATS = [
    Format(
        name="table",
        description="CSV or TSV with a step or epoch column",
        recognise=_recognise,
        reader=AnyTable,
        specificity=Specificity.GENERIC,
    )
]
