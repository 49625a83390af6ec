"""timm's summary.csv."""

from collections.abc import Iterator

import msgspec

from pipeline.reading.columns import ColumnSeries
from pipeline.reading.format import Format
from pipeline.reading.layout import Folder, History, Layout, checkpoints_named
from pipeline.reading.output import Output
from pipeline.reading.placing import best_by
from pipeline.reading.settings import flatten, load_settings, settings_if_readable
from pipeline.reading.table_rows import Rows
from pipeline.reading.table_shape import Shape, column_names
from pipeline.reading.tables import TableReader
from pipeline.records import Checkpoint, Claim, Track

_COLUMNS = {"epoch", "train_loss", "eval_loss", "eval_top1"}
_DEFAULT_METRIC = "top1"
_numbered = checkpoints_named(r"checkpoint-(?P<epoch>\d{1,8})\.pth\.tar")


class TimmReader(TableReader, kw_only=True):
    columns: ColumnSeries = msgspec.field(default_factory=ColumnSeries)

    def read_rows(self, rows: Rows, shape: Shape, out: Output) -> None:
        out.track().first_epoch = 0
        percentages = {n: c._replace(unit="percent") for n, c in rows.numbers.items() if "top" in n.lower()}
        self.columns.add(out, rows.record, rows.line, rows.numbers | percentages)

    def close(self, out: Output) -> None:
        super().close(out)
        self.columns.close(out)


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    numbered = [checkpoint for checkpoint in _numbered(run, history) if checkpoint]
    yield from numbered
    metric = str(settings_if_readable(run, "args.yaml").get("eval_metric", _DEFAULT_METRIC))
    evaluations = history.evaluations()
    best = best_by(f"eval_{metric}", "min" if metric == "loss" else "max", evaluations)
    # Both are links to a numbered checkpoint where that is still there, and it stands for them.
    placed = {checkpoint.epoch for checkpoint in numbered}
    last = evaluations[-1] if evaluations else None
    for name, evaluation in (("model_best.pth.tar", best), ("last.pth.tar", last)):
        epoch = evaluation.epoch if evaluation and evaluation.epoch not in placed else None
        placed.add(epoch)
        yield run.checkpoint(name, epoch=epoch)


def _read_settings(run: Folder, track: Track) -> None:
    arguments = load_settings(run, "args.yaml")
    track.params.update(flatten(arguments))
    if isinstance(metric := arguments.get("eval_metric"), str):
        track.claim = Claim(metric, direction="min" if metric == "loss" else "max")
    if isinstance(epochs := arguments.get("epochs"), int):
        cool_down = arguments.get("cooldown_epochs")
        has_cool_down = arguments.get("sched") in ("cosine", "tanh", "poly")
        track.planned_epochs = epochs + (cool_down if has_cool_down and isinstance(cool_down, int) else 0)


FORMATS = [
    Format(
        name="timm",
        description="timm summary.csv",
        framework="timm",
        recognise=lambda probe: _COLUMNS.issubset(column_names(probe)),
        reader=TimmReader,
        layout=Layout(
            find_checkpoints=_find_checkpoints, read_settings=_read_settings, selects_on=(_DEFAULT_METRIC,)
        ),
    )
]
