"""CatBoost's `catboost_info` folder: its tables, its event files and the description of its metrics."""

from contextlib import suppress

from pipeline import filesystem
from pipeline.errors import BadFile
from pipeline.formats.trackers.convention import Clues, Convention, Placed
from pipeline.formats.trackers.scalars import Scalars
from pipeline.reading.columns import names_for
from pipeline.reading.format import Format, Probe
from pipeline.reading.layout import Folder, Layout
from pipeline.reading.output import Output
from pipeline.reading.readers import DocumentReader
from pipeline.reading.source import Source, decode
from pipeline.reading.table_rows import Rows
from pipeline.reading.table_shape import Shape, column_names
from pipeline.reading.tables import TableReader
from pipeline.records import Claim, Points, Series, Split, Track
from pipeline.regexes import Regex

# `test` is the evaluation set, on which it stops early and chooses the trees to keep.
_TABLES: dict[str, Split] = {"learn_error.tsv": "train", "test_error.tsv": "valid", "time_left.tsv": "train"}
# Other writers put a time and a host after this name.
_EVENT_FILE = Regex(r"(?P<run_dir>.*)/(?P<set>learn|test\d*)/events\.out\.tfevents")
_OF_EARLIER_SET = Regex(r"(.+):(\d+)")
_FIRST_SCORE = Regex(r'"test_metrics":\[\{"best_value":"(Min|Max)","name":"([^"]+)"')
_PLANNED = Regex(r'"iteration_count":(\d{1,15})')
_DESCRIPTION = "catboost_training.json"
_DESCRIPTION_BYTES = 64 * 1024
_MILLISECONDS = {"Passed": "elapsed_time", "Remaining": "remaining_time"}


def _series(key: str, split: Split) -> Series:
    """The metrics of each evaluation set but the last, which is selected on, end in the set's index."""
    if earlier := _OF_EARLIER_SET.fullmatch(key):
        return Series(split, key, earlier[1], f"eval_set_{earlier[2]}")
    return Series(split, key, _MILLISECONDS.get(key, key))


class CatboostReader(TableReader):
    def read_rows(self, rows: Rows, shape: Shape, out: Output) -> None:
        split, steps = _TABLES[filesystem.basename(out.path)], names_for("step", rows.numbers)
        for name in (name for name in rows.numbers if steps and name not in steps):
            series, column = _series(name, split), rows.numbers[name]
            values = column.values / 1000 if name in _MILLISECONDS else column.values
            out.add(
                series, Points(rows.record, rows.line, values, rows.numbers[steps[0]].values)[column.filled]
            )
            # `eval_metric` comes first.
            if split == "valid" and not series.dataset and not out.track().claim:
                out.track().claim = Claim(series.name, "")


def _describe(track: Track, description: str) -> None:
    if score := _FIRST_SCORE.search(description):
        track.claim = Claim(score[2], "", "min" if score[1] == "Min" else "max")
    if planned := _PLANNED.search(description):
        track.planned_steps = int(planned[1])


class DescriptionReader(DocumentReader):
    """Reads the start of `catboost_training.json`. The rest repeats the tables."""

    def read(self, source: Source, out: Output) -> None:
        _describe(out.track(), decode(next(source.blocks(0, _DESCRIPTION_BYTES), b"")))


def _read_settings(run: Folder, track: Track) -> None:
    """Trainings overwrite each other here by default, and the stored plan shows that the last was whole."""
    with suppress(BadFile, OSError):  # A long training's file is too large for a settings file.
        _describe(track, run.read_text(_DESCRIPTION) if _DESCRIPTION in run.files else "")


class CatboostConvention(Convention):
    precedence = 13

    def is_shown_by(self, clues: Clues) -> bool:
        return self.run_dir(clues.path) is not None

    def run_dir(self, path: str) -> str | None:
        return found["run_dir"] if (found := _EVENT_FILE.fullmatch(path)) else None

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        is_training = filesystem.parent(scalars.path).endswith("/learn")
        return _series(name, "train" if is_training else "valid")

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        yield series, points


def _is_table(probe: Probe) -> bool:
    return probe.name in _TABLES and "iter" in column_names(probe)


FORMATS = [
    Format(
        name="catboost",
        description="CatBoost's learn_error.tsv, test_error.tsv or time_left.tsv",
        framework="catboost",
        recognise=_is_table,
        reader=CatboostReader,
        convention=CatboostConvention,
        layout=Layout(read_settings=_read_settings, first_step=0),
        has_file_per_metric=True,
        label=lambda path: "catboost",
    ),
    Format(
        name="catboost-description",
        description="The metric that CatBoost selects on, from catboost_training.json",
        framework="catboost",
        recognise=lambda probe: b'"meta":{' in probe.head[:20] and b'"learn_metrics":[' in probe.head,
        reader=DescriptionReader,
        is_companion=True,
    ),
]
