"""ESPnet2's `train.log`, and the older launches that it rotates to `train.N.log`."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from pipeline.formats.consoles import ConsoleReader, console_format
from pipeline.formats.trackers.convention import Clues, Convention, Placed, parted
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.averages import Average, Traces
from pipeline.reading.endings import note_crash, note_finished
from pipeline.reading.layout import Folder, Layout, checkpoints_named
from pipeline.reading.lines import Line
from pipeline.reading.lookalikes import prints
from pipeline.reading.output import Output
from pipeline.reading.pairs import count, pairs, quantity
from pipeline.reading.prefixes import clock
from pipeline.reading.settings import flatten, load_settings
from pipeline.records import Claim, Grain, Points, Series, Split, Track, Unit
from pipeline.regexes import Regex

_PROGRESS = Regex(r"(?<!\d)(\d{1,8})epoch:train:\d+-(\d{1,15})batch:(?:\d+num_updates:)? ")
_RESULTS = Regex(r"(?<!\d)(\d{1,8})epoch results: (?=\[)")
_SECTION = Regex(r"\[(\w+)\] ([^\[]*)")
_STARTED = Regex(r"(?<!\d)(\d{1,8})/(\d{1,8})epoch started")
_COMMAND = Regex(r"espnet2[./]bin[./]\w+_train(?:\.py)? (?=--)")
_RANK = Regex(r"\[[^\]:]{1,100}:(\d{1,5})/\d+\] ")
_DURATION = Regex(r"(?<![\w.])time=((?:[\d.]+ [a-z]+(?:, | and )?)+)")
_DURATION_PART = Regex(r"[\d.]+ [a-z]+")
_IMPROVED = Regex(r"The best model has been updated: (?:.{0,500}?, )??valid\.([\w/]+)")
_ENDED = Regex(r"# Ended \(code (\d+)\)")
_FINISHED = ("The training was finished", "[Early stopping]", "The training has already reached")
_ROTATION = Regex(r"\.(\d{1,8})\.log$")
_DEFINING = Regex(r"config|output_dir|seed|train_data_path_and_name_and_type|\w+_conf|batch_\w+")
_FRACTION = Regex(r"(acc|cer|wer)(_.*)?")
# The attention decoder's scores. Those of CTC and of a transducer are decoded, and say so in their names.
_TEACHER_FORCED = Regex(r"(asr_|mt_)?(cer|wer|bleu)")
_AVERAGE = Regex(r"(train|valid)\.([\w.]+)\.ave_(\d{1,6})best(?:\.till(\d{1,8})epoch)?")
_USUAL_AVERAGE = 10
_NAMES = {"optim0_lr0": "lr", "lr_0": "lr", "train_time": "step_time"}
_SPLITS: dict[str, Split] = {"train": "train", "valid": "valid"}
# Vocabularies, and where this launch happened to run.
_NOT_PARAMS = Regex(r"\w*token_list|dist_\w+|local_rank|required")


@lru_cache(maxsize=1024)
def espnet_series(key: str, split: Split, grain: Grain) -> Series:
    name = {"train": "epoch_time", "valid": "runtime"}[split] if key == "time" else _NAMES.get(key, key)
    unit: Unit | None = "fraction" if _FRACTION.fullmatch(key) else None
    is_teacher_forced = bool(_TEACHER_FORCED.fullmatch(key))
    return Series(split, key, name, grain=grain, unit=unit, is_teacher_forced=is_teacher_forced)


def _in_seconds(duration: re.Match[str]) -> str:
    """Rewrites `1 hour, 2 minutes and 3 seconds` as seconds, since commas also separate the values."""
    parts = [quantity(part) for part in _DURATION_PART.findall(duration[1])]
    return "" if None in parts else f"time={sum(filter(None, parts))}, "


class Espnet2Reader(ConsoleReader, kw_only=True):
    NEEDLES = (
        *(b"epoch:train:", b"epoch results", b"epoch started", b"espnet2", b"The training"),
        *(b"The best model", b"[Early stopping]", b"# Ended"),
    )
    WHOLE_TAIL = Regex(
        r"((train_time|_GB)=\S+\.\d{3}(e[-+]\d\d)?|total_count=\d+|seconds|epochs)$|^# Ended \(code \d+\)"
    )
    FIRST_EPOCH = 1

    epoch: int = 0
    step: float = 0
    """The last epoch that has results, and the batches trained by its end."""
    is_resuming: bool = False

    def read_line(self, line: Line, out: Output) -> None:
        text, track = line.text, self.track(out)
        if rotated := _ROTATION.search(out.path):
            track.order = -int(rotated[1])
        if found := _RANK.match(text):
            self.rank = int(found[1])
        if found := _PROGRESS.search(text) or _RESULTS.search(text):
            if self.is_followed():
                read = self._read_progress if found.re.pattern == _PROGRESS.pattern else self._read_results
                read(found, line, out)
        elif found := _STARTED.search(text):
            track.planned_epochs = count(found[2])
            if not track.launches and (time := clock(text)):
                track.launches.append(time)
            if self.is_resuming:
                self.resume(out, line, epoch=int(found[1]))
            self.is_resuming = False
        elif found := _COMMAND.search(text):
            self._read_command(text[found.end() :], line, out)
        elif "The training was resumed" in text:
            self.is_resuming = True
        elif (found := _IMPROVED.search(text)) and self.epoch:
            name = track.claim.name if track.claim else found[1]
            if re.search(rf"valid\.{name}(,|$)", text):
                track.claim = Claim(name, step=count(self.step))
        elif any(words in text for words in _FINISHED):
            note_finished(track)
        elif (found := _ENDED.match(text)) and found[1] != "0" and not track.outcome:
            note_crash(track, found[0], line.number)

    def _read_command(self, arguments: str, line: Line, out: Output) -> None:
        options: dict[str, str] = {}
        for name, _, value in (option.partition(" ") for option in f" {arguments}".split(" --")[1:]):
            options[name] = f"{options.get(name, '')} {value}".replace("'", "").strip()
        self.launch(out, line, options, _DEFINING).output_dir = options.get("output_dir")

    def _reported(self, text: str, line: Line, out: Output) -> dict[str, float]:
        """The values in `text`, less each `nan` that stands for a score or loss term that the model lacks."""
        values = self.numbers(out, line, pairs(text, ",", "="))
        has_loss = math.isfinite(values.get("loss", math.nan))
        return {
            key: value
            for key, value in values.items()
            if not (math.isnan(value) and (_FRACTION.fullmatch(key) or (has_loss and "loss_" in key)))
        }

    def _read_progress(self, found: re.Match[str], line: Line, out: Output) -> None:
        epoch, batch = int(found[1]), int(found[2])
        # A resumed launch does not say how many batches came before it.
        step = batch if epoch == 1 else self.step + batch if epoch == self.epoch + 1 else None
        values = self._reported(line.text[found.end() :], line, out)
        record = {espnet_series(key, "train", "step"): value for key, value in values.items()}
        self.add(out, line, record, step=step, epoch=epoch, batch=batch, time=clock(line.text))

    def _read_results(self, found: re.Match[str], line: Line, out: Output) -> None:
        epoch, step, record = int(found[1]), None, dict[Series, float]()
        for section, body in _SECTION.findall(line.text, found.end()):
            if split := _SPLITS.get(section):
                values = self._reported(_DURATION.sub(_in_seconds, body), line, out)
                # Under [valid] it counts validation batches.
                n_batches = values.pop("total_count", None)
                step = n_batches if split == "train" else step
                grain: Grain = "epoch" if split == "train" else "step"
                record |= {espnet_series(key, split, grain): value for key, value in values.items()}
        self.epoch, self.step = (epoch, step) if step else (0, 0)
        self.add(out, line, record, step=step, epoch=epoch, time=clock(line.text))


def _read_settings(run: Folder, track: Track) -> None:
    config = load_settings(run, "config.yaml")
    track.params = flatten({k: v for k, v in config.items() if not _NOT_PARAMS.fullmatch(str(k))})
    track.planned_epochs = count(config.get("max_epoch"))
    criteria = config.get("best_model_criterion")
    for criterion in criteria if isinstance(criteria, list) else ():
        match criterion:
            case ["valid", str(name), "min" | "max" as direction] if track.claim is None:
                track.claim = Claim(name, direction="min" if direction == "min" else "max")


def _find_averages(traces: Traces) -> Iterator[Average]:
    """It averages the best by each criterion. With no criteria known, or one on training, that may be any."""
    counts = re.findall(r"\d{1,6}", traces.params.get("keep_nbest_models", "")) or [_USUAL_AVERAGE]
    criteria = re.findall(r"(train|valid)\W+([\w/]+)", traces.params.get("best_model_criterion", ""))
    wanted = [(split, name, max(map(int, counts)), "") for split, name in criteria]
    wanted += (found for name in (*traces.averages, *traces.variants) for found in _AVERAGE.findall(name))
    for split, name, n, last_epoch in wanted:
        yield Average(
            int(n) if split == "valid" else None, "best", name, int(last_epoch) if last_epoch else None
        )
    if not wanted:
        yield Average(None)


class Espnet2Convention(Convention):
    precedence = 8
    first_epoch = 1
    _OWN_NAMES = ("iter_epoch", "gpu_max_cached_mem_GB", "optim0_lr0", "cer_ctc")

    def is_shown_by(self, clues: Clues) -> bool:
        return clues.folder in ("train", "valid") and not clues.names.isdisjoint(self._OWN_NAMES)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        split: Split = "valid" if scalars.folder == "valid" else "train"
        return None if name == "iter_epoch" else espnet_series(name, split, "step")

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        """`iter_epoch` closes an epoch, and that epoch's means follow it under the tags of the windows."""
        closed = scalars.before("iter_epoch", points)
        is_mean = closed.step == steps_of(points)
        epoch = np.where(
            np.isnan(closed.value), scalars.after("iter_epoch", points).value, closed.value + ~is_mean
        )
        yield from parted(series, replace(points, epoch=epoch), is_mean, grain="epoch")


FORMATS = [
    console_format(
        name="espnet2-log",
        description="ESPnet2 training log (train.log, train.N.log)",
        framework="espnet2",
        recognise=prints(
            Regex(rf"{_PROGRESS.pattern}\w+=|{_RESULTS.pattern}|INFO: {_STARTED.pattern}"),
            *(b"epoch:train:", b"epoch results: [", b"epoch started"),
        ),
        reader=Espnet2Reader,
        convention=Espnet2Convention,
        layout=Layout(
            find_checkpoints=checkpoints_named(
                r"(?P<epoch>\d{1,8})epoch\.pth", r"\w+\.[\w.]+\.(?P<average>ave_\d+best)(?:\.\w+)?\.pth"
            ),
            read_settings=_read_settings,
            selects_on=("acc", "loss"),
            find_averages=_find_averages,
        ),
    )
]
