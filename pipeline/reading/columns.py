"""Turns columns whose names a user chose into series: which give the position, which are metrics."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from pipeline import limits
from pipeline.errors import BadFile
from pipeline.reading.output import Output
from pipeline.reading.positions import Pacing, StepCounter
from pipeline.reading.splits import split_label, split_name
from pipeline.records import Floats, Grain, Integers, Mask, Points, Series, Split, Unit
from pipeline.regexes import Regex

Texts = NDArray[np.str_]
Role = Literal["step", "epoch", "batch", "time", "split", "dataset", "run"]

# Within a role, the earlier name is the more trustworthy.
_NAMES: dict[Role, str] = {
    "step": "globalstep globalsteps globaliter globaliteration optimizerstep optimstep optstep numupdates "
    "updates update currentsteps currentstep totaltimesteps timetotaltimesteps step steps stepnum "
    "iteration iterations iter iters itr niter timestep timesteps",
    "epoch": "epoch epochs currentepoch epochnum epochnumber epochno epochidx epochindex epochid ep",
    "batch": "batch batchidx batchindex batchnum batchid minibatch",
    "time": "timestamp walltime unixtime datetime loggedat createdat time date ts",
    "split": "split phase stage subset mode set",
    "dataset": "dataset evalset",
    "run": "run runid runname experiment expname model modelname trial fold seed",
}
_ROLES = {name: (role, i) for role, names in _NAMES.items() for i, name in enumerate(names.split())}
_NOT_ALPHANUMERIC = Regex(r"[\W_]+")
_LEVEL_SUFFIX = Regex(r"(.+?)[_/ ](step|epoch)", re.I)
_LEVEL_PREFIX = Regex(r"(step|batch|iter|epoch)[_/ ]((?:\w+_)?(?:loss|acc|accuracy))", re.I)
_COUNTS_ITS_LEVEL = Regex(r"(?:.*[\W_])?(per|best|last|max|min|total|start|end|num|n|time|in|of)", re.I)
_MEASURE = Regex(
    r"loss|acc(?!e|ou)|perplexity|reward|error|score|(?<![a-z])"
    r"(lr|[wcu]er|ppl|bleu|f1|auc|m?iou|dice|m?ap|r?mse|mae|psnr|top_?1|train|val|valid|eval)(?![a-z])",
    re.I,
)
_DATALOADER = Regex(r"/(dataloader_idx_\d+)$", re.I)
_OPTIMIZERS_LR = Regex(r"lr-[a-z]+(?:8bit)?", re.I)
_EARLIEST_CLOCK, _LATEST_CLOCK = 1e9, 4e9


class Column(NamedTuple):
    values: Floats
    filled: Mask
    """The rows that have a value. A logged NaN is one; an empty cell is not."""
    unit: Unit | None = None


@lru_cache(2 * limits.MAX_SERIES)
def _ranked_role(name: str) -> tuple[Role, int] | None:
    def plain(text: str) -> str:
        return _NOT_ALPHANUMERIC.sub("", text.lower()).removeprefix("trainer")

    if found := _ROLES.get(plain(name)):
        # W&B's `_step` counts log calls, so any other step is better.
        return found[0], found[1] + 200 * name.startswith("_")
    split, rest = split_name(name)
    found = _ROLES.get(plain(rest)) if split == "train" else None
    if found and found[0] in ("step", "epoch"):
        return found[0], found[1] + 100 * (not plain(rest).startswith("global"))
    return None


def role_of(name: str) -> Role | None:
    """What a column says about its row. None for a metric."""
    return found[0] if (found := _ranked_role(name)) else None


def may_name_run(column: str, cell: str) -> bool:
    """Scripts call both their split and their kind of model `mode`."""
    return column.lower() == "mode" and bool(cell) and not split_name(cell)[0]


def is_position(name: str) -> bool:
    return role_of(name) in ("step", "epoch")


def folded(name: str) -> str:
    """For comparing with a framework's own spelling, whatever a spreadsheet's user made of it."""
    return name.lower().replace(" ", "_")


def is_measure(name: str) -> bool:
    """Whether the name sounds like something that a training logs."""
    return bool(_MEASURE.search(name))


def names_for(role: Role, names: Mapping[str, object] | list[str]) -> list[str]:
    """Those of `names` that have the role, the most trustworthy first."""
    return sorted((name for name in names if role_of(name) == role), key=lambda n: _ranked_role(n) or ())


@lru_cache(2 * limits.MAX_SERIES)
def series_named(raw_name: str, label: str = "", dataset: str = "", default_split: Split = "train") -> Series:
    """The series for a user's name. `label` is what the row gives as its split, such as `dev_clean`."""
    named_split, name = split_name(_DATALOADER.sub("", raw_name))
    described = [split_label(text) for text in (dataset, label)]
    split = named_split or described[1][0] or described[0][0] or default_split
    # `train_loss` is one curve whichever set its row was scored on.
    is_shared = named_split == "train"
    dataset = next((text for of, text in described if text and of in (None, split) and not is_shared), "")
    if loader := _DATALOADER.search(raw_name):
        dataset = loader[1]
    name, grain = _without_level(name, split)
    return Series(split, raw_name, "lr" if _OPTIMIZERS_LR.fullmatch(name) else name, dataset, grain=grain)


def _without_level(name: str, split: Split) -> tuple[str, Grain]:
    """The name and grain, with `loss_epoch` and `batch_loss` as `loss`. Evaluation batches keep `_step`."""
    if (match := _LEVEL_SUFFIX.fullmatch(name)) and not _COUNTS_ITS_LEVEL.fullmatch(match[1]):
        quantity, level = match.groups()
    elif match := _LEVEL_PREFIX.fullmatch(name):
        level, quantity = match.groups()
    else:
        return name, "step"
    if level.lower() == "epoch":
        return quantity, "epoch" if split == "train" else "step"
    return quantity if split == "train" else f"{quantity}_step", "step"


def clock_seconds(values: Floats) -> Floats:
    """Seconds since 1970, from any of seconds to nanoseconds. NaN for a number that is no date."""
    seconds = np.full(len(values), np.nan)
    for per_second in (1.0, 1e3, 1e6, 1e9):
        scaled = values / per_second
        seconds = np.where((scaled >= _EARLIEST_CLOCK) & (scaled <= _LATEST_CLOCK), scaled, seconds)
    return seconds


def _position(role: Role, columns: Mapping[str, Column]) -> Floats | None:
    """Each row's value in the best column that has one."""
    merged = None
    for name in names_for(role, columns):
        values = np.where(columns[name].filled, columns[name].values, np.nan)
        values = clock_seconds(values) if role == "time" else values
        merged = values if merged is None else np.where(np.isnan(merged), values, merged)
    return merged


class ColumnSeries(msgspec.Struct):
    """Adds one training's rows to an output. Keep it in a field of the reader, and call `close`."""

    track: str = ""
    counter: StepCounter = msgspec.field(default_factory=StepCounter)
    pacing: Pacing = msgspec.field(default_factory=Pacing)

    @classmethod
    def of_run(cls, run: str, out: Output) -> "ColumnSeries":
        """Opens a track for one of the runs that a file names. A file's only run may have no name."""
        if len(out.tracks) >= limits.MAX_RUNS_IN_A_FILE:
            raise BadFile(
                f"it holds more than {limits.MAX_RUNS_IN_A_FILE:,} runs, which is the limit; "
                "divide it, or add it to `exclude`"
            )
        track = out.track(run)
        if run:
            track.label, track.settings = run, {"run": run}
        return cls(run)

    def add(
        self,
        out: Output,
        record: Integers,
        line: Integers,
        columns: Mapping[str, Column],
        labels: Texts | None = None,
        datasets: Texts | None = None,
    ) -> None:
        """Takes every numeric column, positions too. `labels` and `datasets` are each row's own text."""
        step, epoch, batch, time = (_position(role, columns) for role in ("step", "epoch", "batch", "time"))
        rows = self.counter.placed(Points(record, line, np.zeros(len(record)), step, epoch, batch, time))
        rows_in_epoch = self.pacing.count_rows(rows, out.track(self.track))
        groups = _groups(labels, datasets, len(record))
        for name, column in columns.items():
            role, present = role_of(name), column.filled
            if role == "time":
                present = present & np.isnan(clock_seconds(column.values))
            elif role is not None:
                continue
            points = replace(rows, value=column.values)
            # Several labels may name one series, whose points must still come in file order.
            by_series: dict[Series, Mask] = {}
            for (label, dataset), in_group in groups.items():
                series = msgspec.structs.replace(series_named(name, label, dataset), unit=column.unit)
                by_series[series] = in_group | by_series.get(series, False)
            for series, in_series in by_series.items():
                if (chosen := in_series & present).any():
                    self.pacing.add(out, series, points[chosen], rows_in_epoch[chosen], self.track)

    def close(self, out: Output) -> None:
        self.pacing.close(out, self.track)


def _groups(labels: Texts | None, datasets: Texts | None, n_rows: int) -> dict[tuple[str, str], Mask]:
    """The rows that have each pair of label and dataset."""
    if labels is None and datasets is None:
        return {("", ""): np.ones(n_rows, bool)}
    labels, datasets = (np.full(n_rows, "") if texts is None else texts for texts in (labels, datasets))
    pairs = dict.fromkeys(zip(labels.tolist(), datasets.tolist(), strict=True))
    return {(label, dataset): (labels == label) & (datasets == dataset) for label, dataset in pairs}
