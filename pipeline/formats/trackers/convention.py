"""How the names and steps that a program gives a tracker become series."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.columns import is_position, names_for, series_named
from pipeline.reading.splits import split_name, splits_in
from pipeline.records import Floats, Mask, Points, Series, Track

Placed = Iterator[tuple[Series, Points]]

# Regular expressions for the names of folders.
HELD_OUT = "val|valid|validation|eval|evaluation|dev|test|testing"
BOARD_FOLDER = r"(?:tensorboardx?|tb)(?:[-_]?(?:logs?|logdir|dir|events))?"


class Clues(NamedTuple):
    """The tags, parameters and path by which a convention recognises its framework."""

    names: set[str]
    params: Collection[str] = ()
    path: str = ""
    folder: str = ""
    """As in `Scalars`."""
    first_step: float | None = None
    """Of an event file's first scalar."""


class Convention:
    """Reads a user's own names, with the step as logged. A framework overrides what it does otherwise.

    Its series must come out as they do from the framework's own logs, so that a value counts once.
    """

    precedence: ClassVar[int] = 0
    """Where the clues show several frameworks, the lowest counts. Built-in ones start at 1."""
    first_epoch: ClassVar[int | None] = None
    has_fractional_epochs: ClassVar[bool] = False
    logs_once_an_epoch: ClassVar[bool] = False
    """W&B's `_step` is then the step, jumps or none. A framework that always sets it says so too."""
    telltale_names: ClassVar[tuple[str, ...]] = ()
    """Metrics that every run logs from its start. MLflow's file store looks for them as clues."""
    late_names: ClassVar[tuple[str, ...]] = ()
    """Tags that may show it only far into an event file, which is then read again."""
    settings_tags: ClassVar[tuple[str, ...]] = ()
    """TensorBoard text tags that hold parameters as JSON."""
    setting_names: ClassVar[tuple[str, ...]] = ()
    """Parameters that it gives TensorBoard as a text each, under their own names."""
    inner_folders: ClassVar[tuple[str, ...]] = ()
    """Patterns for the end of an event folder's path that lies inside a run. The group labels its tags."""
    run_folders: ClassVar[tuple[str, ...]] = ()
    """Patterns for the end of a path that is a run's own, however like an inner folder it looks."""

    def __init__(self, framework: str = "") -> None:
        self.framework = framework

    def is_shown_by(self, clues: Clues) -> bool:
        return False

    def run_dir(self, path: str) -> str | None:
        """The run's directory, if the path alone shows that this framework wrote the event file."""
        return None

    def levels_up(self, run_dir: str) -> int:
        """`Track.levels_up`, for an event file whose tags showed this framework."""
        return 0

    def output_dir(self, run_dir: str) -> str | None:
        """`Track.output_dir`, for a framework that keeps its event files away from its checkpoints."""
        return None

    def summary(self, name: str, tracker: str) -> Series | None:
        """The series, if a value that `mlflow` or `wandb` holds alone is a figure for the whole run."""
        return None

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        """The series that a tag belongs to, or None if it is no metric."""
        if is_position(name):
            return None
        # `add_scalars` puts a chart's title, such as `train_val_loss`, on the curve of each folder.
        is_title = (
            scalars.folder and "/" not in name and len(splits_in(name)) > 1 and splits_in(scalars.folder)
        )
        series = series_named(split_name(name)[1] if is_title else name, scalars.folder)
        # A name such as `epoch_loss` does not make the step an epoch.
        return msgspec.structs.replace(series, raw_name=name, grain="step")

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        """Gives the points their step and epoch, and splits off any that belong to another series."""
        if steps_of(points)[0] == 0:
            points = _without_default_steps(series.raw_name, points, scalars)
        yield series, replace(points, epoch=self.epochs(points, scalars))

    def epochs(self, points: Points, scalars: Scalars) -> Floats | None:
        epochs = None
        for name in scalars.epoch_names:
            found = scalars.at_same_step(name, points)
            epochs = found if epochs is None else np.where(np.isnan(epochs), found, epochs)
        return epochs

    def describe(self, track: Track, by_name: Mapping[str, Points]) -> None:
        track.framework = self.framework
        track.first_epoch = self.first_epoch
        epochs = (by_name[name].value for name in names_for("epoch", by_name))
        track.has_fractional_epochs |= self.has_fractional_epochs or any(
            (np.floor(e) < e).any() for e in epochs
        )

    def interpret(self, scalars: Scalars, wanted: Mapping[str, Points]) -> Placed:
        for name, points in wanted.items():
            if series := self.series(name, points, scalars):
                yield from self.place(series, points, scalars)


def _without_default_steps(name: str, points: Points, scalars: Scalars) -> Points:
    """Clears the steps of points that stay at 0, which a writer logs when it is given no step."""
    steps = steps_of(points)
    whole = scalars.by_name[name]
    n_zeros = int(np.append(steps_of(whole) != 0, True).argmax())
    zeros = points[:n_zeros]
    is_default = (scalars.before(name, zeros).step == 0) | (scalars.after(name, zeros).step == 0)
    if n_zeros < len(whole):
        is_default &= scalars.horizon(zeros.record) < whole.record[n_zeros]
    if not is_default.any():
        return points
    steps = steps.copy()
    steps[: len(zeros)][is_default] = np.nan
    return replace(points, step=steps)


def by_epoch(points: Points) -> Points:
    """The points with their step taken as their epoch."""
    return replace(points, step=None, epoch=points.step)


def with_zero_loss_as_nan(series: Series, points: Points) -> Points:
    """For frameworks that sum only finite batches, and so log a validation loss of 0 where none was."""
    if (series.split, series.name) != ("valid", "loss"):
        return points
    return replace(points, value=np.where(points.value == 0, np.nan, points.value))


def parted(series: Series, points: Points, is_other: Mask, **changes: object) -> Placed:
    """Splits the marked points off into a copy of the series that has `changes`."""
    yield series, points[~is_other] if is_other.any() else points
    yield msgspec.structs.replace(series, **changes), points[is_other]
