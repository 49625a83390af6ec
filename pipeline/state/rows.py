"""What validation hands to the store. Fields are named after the columns in `sql/migrations/`."""

from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from pipeline.records import Floats, Integers, Points, Rejection
from pipeline.state.catalog import RunEntry


class RunRow(RunEntry, kw_only=True):
    experiment: str
    task: str
    configured_group: str | None
    framework: str
    first_epoch: int
    outcome: str | None
    error: str | None
    error_path: str | None
    error_line: int | None
    launched_at: float | None
    planned_steps: int | None
    planned_epochs: float | None
    configured_metric: str | None
    configured_dataset: str | None
    trainer_metric: str | None
    trainer_dataset: str | None
    trainer_best_raw_value: float | None
    trainer_best_step: int | None
    framework_metric: str | None
    first_step: int
    loss_weight: str | None
    selects_on_all_sets: bool
    label: str
    tags: tuple[str, ...]
    note: str | None
    is_baseline: bool
    is_hidden: bool
    named_dataset: str | None


class SeriesRow(Struct, kw_only=True):
    series_id: int = 0
    curve_id: int
    """Counted within the run, until the store makes it unique."""
    run_id: str
    split: str
    dataset: str
    variant: str
    metric: str
    grain: str
    is_summary: bool
    direction: str | None
    raw_name: str
    multiplier: float
    divisor: float
    is_unit_in_doubt: bool
    may_be_cer: bool
    doubt: str | None
    is_teacher_forced: bool
    source_path: str
    file_id: int
    track_key: str
    series_index: int
    n_read: int
    has_steps_as_epochs: bool


class RestartRow(Struct):
    run_id: str
    attempt: int
    step: int | None
    epoch: int | None
    logged_at: float | None
    source_path: str
    source_line: int
    reason: str
    is_afresh: bool


class CheckpointRow(Struct):
    run_id: str
    checkpoint_path: str
    kind: str
    step: int | None
    epoch: int | None
    size_bytes: int | None
    is_abandoned: bool


class AverageRow(Struct):
    run_id: str
    number: int
    n_snapshots: int | None
    takes: str
    metric: str | None
    last_epoch: int | None
    last_step: int | None
    name_pattern: str


class RejectionRow(Struct):
    file_id: int
    run_id: str | None
    source_line: int
    reason: str
    excerpt: str

    @staticmethod
    def of(file_id: int, run_id: str | None, rejection: Rejection) -> "RejectionRow":
        return RejectionRow(file_id, run_id, rejection.line, rejection.reason, rejection.excerpt)


class PointRows(msgspec.Struct):
    """Points of one series that share a fate."""

    points: Points
    seq: int | Integers
    """The first point's, with the rest counting on, or each point's."""
    fate: str | None = None
    """None for the points that count."""
    attempt: int | NDArray[np.int32] = 1
    epoch: Floats | None = None
    """Whole, and borrowed where none was logged."""
    reason: str | None = None
    is_abandoned: bool | None = None
    twins: Integers | None = None
    """The `twin_seq` of each duplicate."""
    curve_size: int = 0
    """The live points of their curve, in all its series."""


class RunRows(msgspec.Struct):
    run: RunRow
    series: Iterator[tuple[SeriesRow, Iterator[PointRows]]]
    """Lazy, so that a run larger than memory streams through."""
    restarts: list[RestartRow]
    checkpoints: list[CheckpointRow]
    averages: list[AverageRow]
    params: dict[str, str]
    rejections: list[RejectionRow]
