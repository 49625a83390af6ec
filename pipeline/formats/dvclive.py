"""DVCLive's folder, which has a table for each metric. The table's path is the metric's name."""

import re

from msgspec.structs import replace

from pipeline.reading.columns import clock_seconds, folded, role_of, series_named
from pipeline.reading.format import Format, Probe
from pipeline.reading.output import Output
from pipeline.reading.table_rows import Rows
from pipeline.reading.table_shape import Shape, column_names
from pipeline.reading.tables import TableReader
from pipeline.records import Points, Series
from pipeline.regexes import Regex

# Before version 1.0 the folder was `scalars`.
_METRIC_FILE = Regex(r"(?P<run_dir>.*)/(?:plots/metrics|scalars)/(?P<key>.+)\.tsv", re.DOTALL)
# Its logger for Lightning files `train_loss_epoch` under `train/epoch/loss`.
_LEVEL_FOLDER = Regex(r"([^/]+)/(step|epoch)/(.+)")


def _parts_of(path: str) -> re.Match[str]:
    """Call it only on the path of a file that was recognised."""
    parts = _METRIC_FILE.fullmatch(path)
    assert parts
    return parts


def _recognise(probe: Probe) -> bool:
    is_placed_so = _METRIC_FILE.fullmatch(probe.path) is not None
    return is_placed_so and {"step", folded(probe.name.removesuffix(".tsv"))} <= set(column_names(probe))


class DvcliveReader(TableReader):
    def read_rows(self, rows: Rows, shape: Shape, out: Output) -> None:
        parts, track = _parts_of(out.path), out.track()
        track.has_utc_clock = True
        key, columns = parts["key"], {folded(name): column for name, column in rows.numbers.items()}
        if "step" not in columns or (column := columns.get(folded(key.rpartition("/")[2]))) is None:
            return
        time = clock_seconds(columns["timestamp"].values) if "timestamp" in columns else None
        points = Points(rows.record, rows.line, column.values, columns["step"].values, time=time)
        if role_of(key) == "epoch":
            # The other metrics are in other files, and borrow their epochs from this one by step.
            epochs = column.values[column.filled]
            track.has_fractional_epochs |= bool((epochs != epochs.round()).any())
            dated = Points(rows.record, rows.line, column.values, points.step, column.values, time=time)
            out.add(Series("train", key, "epoch"), dated[column.filled])
        else:
            series = series_named(_LEVEL_FOLDER.sub(r"\1/\3_\2", key))
            out.add(replace(series, raw_name=key), points[column.filled])


FORMATS = [
    Format(
        name="dvclive",
        description="One metric of a run in DVCLive's folder",
        recognise=_recognise,
        reader=DvcliveReader,
        run_dir=lambda path: _parts_of(path)["run_dir"],
        has_any_axis=True,
        has_file_per_metric=True,
        label=lambda path: "dvclive",
    )
]
