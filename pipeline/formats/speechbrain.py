"""SpeechBrain's `train_log.txt`, and the same lines in `log.txt` or a captured console."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from pipeline import filesystem
from pipeline.errors import BadFile
from pipeline.formats.consoles import ConsoleReader, console_format
from pipeline.formats.trackers.convention import Clues, Convention, Placed
from pipeline.formats.trackers.scalars import Scalars
from pipeline.reading.averages import Average, Traces
from pipeline.reading.endings import note_finished
from pipeline.reading.layout import Evaluation, Folder, History, Layout
from pipeline.reading.lines import Line
from pipeline.reading.lookalikes import prints
from pipeline.reading.output import Output
from pipeline.reading.pairs import count, number, pairs
from pipeline.reading.prefixes import clock
from pipeline.reading.settings import flatten, load_settings, settings_if_readable
from pipeline.reading.splits import split_name
from pipeline.records import (
    AFTER_TRAINING,
    Checkpoint,
    Claim,
    Grain,
    Points,
    Series,
    Split,
    Track,
    Unit,
    closing_variant,
)
from pipeline.regexes import Regex

_LOGGER = "speechbrain.utils.train_logger"
_STATS = Regex(r"(?:^| - )(?=(?:train|valid|test) [^:,\n]{1,60}: )")
_ROUNDED = r"-?(?:\d\d?\.\d\d|\d\.\d\de[-+]\d\d|nan|inf)(?![\w.])"
_RECORD = (
    rf"[Ee]poch(?: loaded)?: \w+(?:, [^\n]{{1,300}}?)? - (?:train|valid|test) [^:,\n]{{1,60}}: {_ROUNDED}"
)
_SAVED = Regex(r"Saved an end-of-epoch checkpoint in (.+)")
_SPLITS: dict[str, Split] = {"train": "train", "valid": "valid", "test": "test"}
_STEP_KEYS = ("steps", "step", "optimizer_step", "optimizer_steps")
_UNITS: dict[str, Unit] = {"WER": "percent", "CER": "percent", "PER": "percent", "ACC": "fraction"}
_MAIN_RATES = ("lr", "lr_model", "lr_adam")
_FOLDER = Regex("output_folder")

_NOT_WEIGHTS = Regex(r"(.*(counter|scheduler|annealing|opt|optimizer|scaler)|brain|dataloader.*)\.ckpt")
_COUNTERS = ("counter.ckpt", "epoch_counter.ckpt")
_MAX_COUNTER_BYTES = 16
_NOT_METRICS = ("unixtime", "end-of-epoch", "epoch", "brain_intra_epoch_ckpt", *_STEP_KEYS)
# Recipes give the averaged model an impossible accuracy, so that it alone is kept.
_ACCURACY_OF_AN_AVERAGE = 1.1


def _metric_name(name: str, has_loss: bool) -> str:
    """The name for a logged key. Separation recipes log their loss, a negated ratio, as the ratio."""
    if name in ("si-snr", "snr") and not has_loss:
        return "loss"
    return "error_rate" if name == "error" else name


class SpeechbrainReader(ConsoleReader, kw_only=True):
    NEEDLES = (b"train ", b"valid ", b"test ", b"Experiment folder: ", b"end-of-epoch checkpoint in")
    WHOLE_TAIL = Regex(rf"(valid|test) [^:,]+: {_ROUNDED}$")
    FIRST_EPOCH = 1

    epoch: int | None = None
    n_tests: int = 0

    def read_line(self, line: Line, out: Output) -> None:
        if "Experiment folder: " in line.text:
            self._read_launch(line.text.partition("Experiment folder: ")[2], line, out)
        elif found := _SAVED.search(line.text):
            self.track(out).saves.append(Checkpoint(found[1], epoch=self.epoch, record=line.record))
        else:
            opening, *groups = _STATS.split(line.text)
            meta = {key.lower(): cell for key, cell in pairs(opening.rpartition(" - ")[2], ",", ": ").items()}
            if groups and (_LOGGER in opening or not opening or any("epoch" in key for key in meta)):
                self._read_record(meta, groups, line, out)

    def _read_launch(self, folder: str, line: Line, out: Output) -> None:
        """`log.txt` is written in the experiment's folder, whatever that was called at the time."""
        is_in_folder = filesystem.basename(out.path) == "log.txt"
        # Launches may spell one folder in several ways, so only its name and seed tell it from another.
        name = "/".join(re.split(r"[/\\]+", folder.rstrip("/\\"))[-2:])
        track = self.launch(out, line, {} if is_in_folder else {"output_folder": name}, _FOLDER)
        track.params["output_folder"] = folder
        track.output_dir = None if is_in_folder else folder
        if not track.series and (time := clock(line.text)):
            track.launches = [time]

    def _read_record(self, meta: dict[str, str], groups: list[str], line: Line, out: Output) -> None:
        values = self.numbers(out, line, pairs(", ".join(groups), ", ", ": "))
        step = next((count(meta[key]) for key in _STEP_KEYS if key in meta), None)
        epoch = count(meta.get("epoch", meta.get("epoch loaded")))
        record: dict[Series, float] = {}
        tests: dict[Series, float] = {}
        for key, value in values.items():
            word, _, name = key.partition(" ")
            if split := _SPLITS.get(word):
                is_summary = split == "train" and epoch is not None
                grain: Grain = "epoch" if is_summary else "step"
                metric = _metric_name(name, has_loss=f"{word} loss" in values)
                series = Series(split, key, metric, grain=grain, unit=_UNITS.get(name))
                (tests if split == "test" and "epoch" not in meta else record)[series] = value
        if record:
            self.epoch, self.n_tests = epoch, 0
            rates = {
                key: rate for key in meta if key.startswith("lr") and (rate := number(meta[key])) is not None
            }
            main = next((key for key in (*_MAIN_RATES, *rates) if key in rates), None)
            for key, rate in rates.items():
                record[Series("train", key, "lr" if key == main else key, grain="epoch")] = rate
        # No line names its test set, and the weights may be an average: each test stands apart.
        self.n_tests += bool(tests)
        variant = closing_variant(self.n_tests)
        record |= {replace(series, variant=variant): value for series, value in tests.items()}
        self.add(out, line, record, step=step, epoch=epoch, time=clock(line.text))
        if tests:
            note_finished(self.track(out))


def _saves(run: Folder) -> Iterator[tuple[Folder, dict[Any, Any]]]:
    """Each checkpoint folder, oldest first, with what its `CKPT.yaml` says."""
    for folder in sorted((*(run / "save").folders(), *run.folders()), key=lambda folder: folder.name):
        if folder.name.startswith("CKPT+"):
            yield folder, settings_if_readable(folder, "CKPT.yaml")


def _metrics(meta: dict[Any, Any]) -> dict[str, float]:
    return {
        str(name): value for name, value in meta.items() if name not in _NOT_METRICS and type(value) is float
    }


def _as_logged(value: float) -> float:
    return float(f"{value:.2f}" if 1 < value < 100 else f"{value:.2e}")


def _epoch_of(folder: Folder, meta: dict[Any, Any], evaluations: list[Evaluation]) -> int | None:
    if meta.get("end-of-epoch") is False:
        return None
    if epoch := count(meta.get("epoch")):
        return epoch
    for name in _COUNTERS:
        if meta and name in folder.files and folder.files[name].size <= _MAX_COUNTER_BYTES:
            with suppress(BadFile, OSError):
                if epoch := count(folder.read_text(name)):
                    return epoch
    logged = {f"valid {name}": _as_logged(value) for name, value in _metrics(meta).items()}
    epochs = {e.epoch for e in evaluations if logged and logged.items() <= e.raw_values.items()}
    return epochs.pop() if len(epochs) == 1 else None


def _find_checkpoints(run: Folder, history: History) -> Iterator[Checkpoint | None]:
    evaluations = history.evaluations()
    for folder, meta in _saves(run):
        if any(name.endswith(".ckpt") and not _NOT_WEIGHTS.fullmatch(name) for name in folder.files):
            is_average = meta.get("ACC") == _ACCURACY_OF_AN_AVERAGE
            epoch = None if is_average else _epoch_of(folder, meta, evaluations)
            yield folder.parent.checkpoint(folder.name, epoch=epoch, is_average=is_average)


def _read_settings(run: Folder, track: Track) -> None:
    kept_by = {name for _, meta in _saves(run) for name in _metrics(meta)}
    if len(kept_by) == 1:
        track.claim = Claim(_metric_name(kept_by.pop(), has_loss=False))
    settings = load_settings(run, "hyperparams.yaml")
    track.params = flatten(settings)
    track.planned_epochs = count(settings.get("number_of_epochs"))


def _find_averages(traces: Traces) -> Iterator[Average]:
    """Recipes that average keep `avg_checkpoints` saves, and then take all that they find."""
    if traces.averages or "avg_checkpoints" in traces.params:
        yield Average(None)


class SpeechBrainConvention(Convention):
    """Its steps are a counter for each tag, which starts again with every process."""

    precedence = 11
    first_epoch = 1

    def is_shown_by(self, clues: Clues) -> bool:
        has_epoch = not clues.names.isdisjoint(("epoch", "Epoch"))
        has_score = any(
            re.fullmatch(r"(WER|CER|PER|ACC|ErrorRate|error)/valid", name) for name in clues.names
        )
        return has_epoch and has_score and "loss/valid" in clues.names

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        split, plain = split_name(name)
        if name.lower().startswith("epoch"):
            return None
        if split == "test":
            return Series(split, name, plain, variant=AFTER_TRAINING)
        return Series(split or "train", name, plain, grain="epoch" if split in (None, "train") else "step")

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        names = ("Epoch loaded",) if series.split == "test" else ("epoch", "Epoch")
        epoch = np.fmax.reduce([scalars.before(name, points).value for name in names])
        yield series, Points(points.record, points.line, points.value, epoch=epoch, time=points.time)


# Two formats, because a run has both files, and the second is no relaunch of the first.
FORMATS = [
    console_format(
        name="speechbrain-train-log",
        description="SpeechBrain's train_log.txt",
        framework="speechbrain",
        recognise=prints(
            Regex(rf"(?:^|\]:|\d: ){_RECORD}", re.MULTILINE), b" - train ", b" - valid ", b" - test "
        ),
        reader=SpeechbrainReader,
        convention=SpeechBrainConvention,
        layout=Layout(
            find_checkpoints=_find_checkpoints,
            read_settings=_read_settings,
            selects_on=("loss",),
            find_averages=_find_averages,
        ),
    ),
    console_format(
        name="speechbrain-console",
        description="SpeechBrain's log.txt or console output",
        framework="speechbrain",
        recognise=prints(
            Regex(rf"{_LOGGER} - [^\n]{{0,400}}?(train|valid|test) [^:,\n]{{1,60}}: "), _LOGGER.encode()
        ),
        reader=SpeechbrainReader,
    ),
]
