"""The metrics.csv of Lightning's CSVLogger."""

import math

import numpy as np
from msgspec.structs import replace

from pipeline import filesystem
from pipeline.formats.lightning.convention import NEVER_A_SCORE, LightningConvention
from pipeline.formats.lightning.layout import LIGHTNING_LAYOUT
from pipeline.formats.lightning.resumes import version_of
from pipeline.reading.columns import is_position, role_of, series_named
from pipeline.reading.format import Format, Probe
from pipeline.reading.output import Output
from pipeline.reading.splits import split_name
from pipeline.reading.table_rows import Rows
from pipeline.reading.table_shape import DIGIT, Shape, column_names, shape_of
from pipeline.reading.tables import TableReader
from pipeline.records import AFTER_TRAINING, Floats, Mask, Points, Split
from pipeline.regexes import Regex

_LOGGER_FOLDER = Regex(r"(?:lightning_logs/[^/]+|version_\d+)/[^/]+$")
_ROWS_EXAMINED = 2000
_KINDS_COMPARED = 20


def _recognise(probe: Probe) -> bool:
    shape = shape_of(probe)
    if shape is None or "step" not in column_names(probe):
        return False
    if _LOGGER_FOLDER.search(probe.path):
        return True
    if sorted(filter(None, map(role_of, shape.names))) != ["epoch", "step"]:
        return False
    # Steps count from 0, so the fiftieth is 49. Each logging call has a row to itself.
    positions = list(zip(shape.first_numbers("step"), shape.first_numbers("epoch"), strict=False))[:2]
    signs = (
        probe.name.lower() == "metrics.csv",
        any((step, epoch) == (0, 0) or (step or 0) % 5 == 4 for step, epoch in positions),
    )
    kinds = _kinds_of_row(probe, shape)
    has_own_rows = any(a.isdisjoint(b) for a in kinds for b in kinds)
    return (has_own_rows and any(signs)) or (len(kinds) > 1 and all(signs))


def _kinds_of_row(probe: Probe, shape: Shape) -> list[frozenset[int]]:
    """The sets of metrics that rows fill together."""
    metrics = [index for index, name in enumerate(shape.names) if name and role_of(name) is None]
    lines = probe.text.split("\n", _ROWS_EXAMINED)[:_ROWS_EXAMINED]
    rows = (row for row in map(shape.cells, lines) if len(row) == len(shape.names) and row != shape.names)
    kinds = dict.fromkeys(frozenset(i for i in metrics if DIGIT.search(cells[i])) for cells in rows)
    return [kind for kind in kinds if kind][:_KINDS_COMPARED]


class LightningReader(TableReader):
    step: float = math.nan
    epoch: float = math.nan
    """The position of the last row that gave both."""
    steps_per_epoch: float = math.nan
    step_after_fit: float = math.nan
    evaluation_batch: float = math.nan

    def read_rows(self, rows: Rows, shape: Shape, out: Output) -> None:
        out.track().first_epoch = 0
        out.track().order = version_of(filesystem.parent(out.path)) or 0
        by_name = {name.lower(): column.values for name, column in reversed(rows.numbers.items())}
        steps, epochs = (by_name.get(name, np.full(len(rows), np.nan)) for name in ("step", "epoch"))
        metrics = {name: column for name, column in rows.numbers.items() if not is_position(name)}
        holds = {split: np.zeros(len(rows), bool) for split in ("train", "valid", "test", None)}
        for name, column in metrics.items():
            holds[split_name(name)[0]] |= column.filled
        is_test = holds["test"] & ~holds["train"]
        is_valid = holds["valid"] & ~holds["train"] & ~is_test
        is_after_fit, is_one_batch = self._place_evaluations(is_valid | is_test, steps, epochs)

        for name, column in metrics.items():
            points = Points(rows.record, rows.line, column.values, steps, epochs)
            filled = column.filled & ((column.values != -1) | (name != "hp_metric"))
            # A name with no split word belongs to the call that logged it.
            by_split: dict[Split, Mask] = {"train": filled}
            if split_name(name)[0] is None and not NEVER_A_SCORE.fullmatch(name):
                by_split = {"train": ~(is_valid | is_test), "valid": is_valid, "test": is_test}
            for default_split, in_split in by_split.items():
                series, own = series_named(name, default_split=default_split), filled & in_split
                if series.split == "train":
                    out.add(series, points[own])
                    continue
                batches = own & (is_one_batch | series.name.endswith("_step"))
                by_batch = replace(series, name=f"{series.name.removesuffix('_step')}_step")
                out.add(by_batch, Points(rows.record, rows.line, column.values)[batches])
                out.add(series, points[own & ~batches & ~is_after_fit])
                out.add(replace(series, variant=AFTER_TRAINING), points[own & ~batches & is_after_fit])

    def _place_evaluations(self, is_evaluation: Mask, steps: Floats, epochs: Floats) -> tuple[Mask, Mask]:
        """Marks the rows logged after `fit`, and those whose step counts an evaluation's batches."""
        is_after_fit, is_one_batch = np.zeros((2, len(steps)), bool)
        is_placed = ~np.isnan(steps + epochs)
        latest = np.maximum.accumulate(np.where(is_placed, np.arange(1, len(steps) + 1), 0))
        latest = np.append(0, latest)
        last_steps, last_epochs = np.append(self.step, steps)[latest], np.append(self.epoch, epochs)[latest]
        for row in np.flatnonzero(is_evaluation).tolist():
            step, epoch, last_step, last_epoch = steps[row], epochs[row], last_steps[row], last_epochs[row]
            if not is_placed[row]:
                is_one_batch[row] = step == self.evaluation_batch + 1 or step < last_step
                self.evaluation_batch = float(step) if is_one_batch[row] else self.evaluation_batch
                continue
            # Validation within an epoch never has that epoch's first step, unless it has only one.
            opens_epoch = step == last_step + 1 or step == epoch * self.steps_per_epoch
            is_past_the_end = epoch > last_epoch and step > epoch and opens_epoch
            if is_past_the_end or step < last_step or step == self.step_after_fit:
                is_after_fit[row], self.step_after_fit = True, float(step)
            elif epoch >= 0:
                self.steps_per_epoch = float((step + 1) / (epoch + 1))
        self.step, self.epoch = float(last_steps[-1]), float(last_epochs[-1])
        return is_after_fit, is_one_batch


FORMATS = [
    Format(
        name="lightning-csv",
        description="Lightning CSVLogger metrics.csv",
        framework="lightning",
        recognise=_recognise,
        reader=LightningReader,
        layout=LIGHTNING_LAYOUT,
        convention=LightningConvention,
    )
]
