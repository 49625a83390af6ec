"""k2 icefall's training logs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import field

from pipeline import filesystem
from pipeline.formats.consoles import ConsoleReader, console_format
from pipeline.formats.trackers.convention import Clues, Convention, Placed, with_zero_loss_as_nan
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.averages import Average, Traces
from pipeline.reading.endings import note_finished
from pipeline.reading.format import outside
from pipeline.reading.layout import Layout, checkpoints_named
from pipeline.reading.lines import Line
from pipeline.reading.lookalikes import prints
from pipeline.reading.output import Output
from pipeline.reading.pairs import count, pairs, printed_settings, quantity
from pipeline.reading.prefixes import clock, split_rank
from pipeline.reading.templates import Alike, Parsed
from pipeline.records import Checkpoint, Points, Series
from pipeline.regexes import Regex

_MESSAGE = Regex(r"\[[\w.-]{1,100}\.py:\d+\] (?:\((\d{1,5})/\d+\) )?")
_TRAINING = Regex(r"Epoch (\d{1,8}), batch (\d{1,15}), (?=.{0,200}loss\[|batch avg )")
_USUAL_BODY = Regex(r"(?:\w{1,40}: \d+, )?\w{0,40}loss\[|batch avg ")
_STEP = "global_batch_idx"
_VALIDATION = Regex(
    r"(?:Validation on (?P<set>[^:]{1,80}): )?Epoch (?P<epoch>\d{1,8}), "
    r"(?:global_batch_idx: (?P<step>\d{1,15}), )?"
    r"(?:validation(?: on (?P<later_set>[^:]{1,80})|[ _]?\((?P<noted_set>[^)]{1,80})\))?(?:: | (?=\w+=))"
    r"|(?=valid (?:\w+ )?loss ))"
)
# The earliest recipes spell out `batch avg ctc loss 0.5, total avg loss: 0.4` and `valid loss 0.6`.
_SPELT_OUT = Regex(r"(batch avg|total avg|(?<!best )valid) (?:([a-z]{1,20}?) ?)?loss:? ([^\s,]*)")
_BRACKET = Regex(r"(?<!\w)(\w{1,80})\[([^\[\]]*)\]")
_CELL = Regex(r"(?<!\w)(\w{1,80})=([^\s,]*)")
_UTTERANCES = Regex(r"over ([\d.]{1,20}) utterances")
_SAVED = Regex(r"Saving checkpoint to (.*(?:epoch-(?P<epoch>\d{1,8})|checkpoint-(?P<step>\d{1,15}))\.pt)")
_LOG_NAME = Regex(r"/log-train-\d{4}(?:-\d\d){5}(?:-(\d{1,5}))?$")
_LOG_FOLDER = Regex("log")
_NOT_PARAMS = Regex(r"env_info|best_\w+|\w*batch_idx_train|master_port")
_DEFINING = Regex(
    r"(?!(start_\w+|num_epochs|num_workers|tensorboard|\w+_interval|save_every_n|keep_last_k|inf_check)$).*"
)
_MAX_SETTINGS_LINES = 2000
_AVERAGE = Regex(r"(epoch|iter)-(\d{1,9})[-_]avg-(\d{1,6})")
_USUAL_AVERAGE = 15


@lru_cache(maxsize=1024)
def _training_series(bracket: str, key: str) -> Series:
    """`tot_loss[...]` averages recent batches and is the curve; `loss[...]` is the current batch alone."""
    prefix = {"tot_loss": "", "loss": "current_"}.get(bracket, bracket.removesuffix("loss"))
    return Series("train", f"{bracket}[{key}]", prefix + key)


def _in_brackets(spelt: re.Match[str]) -> str:
    """The same value as later recipes write it."""
    cell = f"{spelt[2]}_loss={spelt[3]}" if spelt[2] else f"loss={spelt[3]}"
    return {"batch avg": f"loss[{cell}]", "total avg": f"tot_loss[{cell}]"}.get(spelt[1], cell)


def _training_cells(body: str) -> tuple[dict[str, str], dict[str, Series]]:
    """What follows the batch's number, and the series of each cell, by the names that they are logged as."""
    if body.startswith("batch avg"):
        body = _SPELT_OUT.sub(_in_brackets, body)
    cells = pairs(_BRACKET.sub("", body), ",", ":")
    series = {key: Series("train", key, "lr" if key == "cur_lr" else key) for key in cells}
    for bracket, inside in _BRACKET.findall(body):
        for key, cell in _CELL.findall(inside):
            found = _training_series(bracket, key)
            series[found.raw_name], cells[found.raw_name] = found, cell
    return cells, series


class IcefallReader(ConsoleReader, kw_only=True):
    NEEDLES = (
        *(b"] Epoch ", b") Epoch ", b"Validation on", b"] {", b") {"),
        *(b"Saving checkpoint", b"Done!", b"Training started"),
    )
    BULK_NEEDLE = b", batch "
    WHOLE_TAIL = Regex(
        r"(e-\d\d,?|grad_scale: \d+\.\d+|(batch size|valid epoch): \d+,?|frames\.|utterances\.|\.pt|Done!)$"
    )

    settings_lines: list[str] = field(default_factory=list)
    started_at: float | None = None
    epoch: int | None = None
    batch: int | None = None
    step: int | None = None
    """Of the last training record, which is where a validation stands."""
    resumed_step: int | None = None
    """`start_batch`, until the epoch that it interrupted is over."""
    batch_offset: int = 0

    def read_line(self, line: Line, out: Output) -> None:
        prefix = _MESSAGE.search(line.text)
        if self.wants_every_line and not prefix:
            self._collect_settings(line.text, line, out)
            return
        self.wants_every_line = False
        if prefix and prefix[1]:
            self.rank = int(prefix[1])
        if not prefix or not self.is_followed():
            return
        self._note_rank(int(prefix[1] or 0), out)
        message = line.text[prefix.end() :]
        if found := _TRAINING.match(message):
            self._read_training(found, line, out)
        elif found := _VALIDATION.match(message):
            self._read_validation(found, line, out)
        elif found := _SAVED.fullmatch(message):
            epoch = int(found["epoch"]) if found["epoch"] else None
            saved = Checkpoint(found[1], count(found["step"]), epoch, record=line.record)
            self.track(out).saves.append(saved)
        elif message.startswith("{"):
            self.settings_lines = []
            self._collect_settings(message, line, out)
        elif message == "Training started":
            self.started_at = clock(line.text)
        elif message == "Done!" and self.epoch is not None:
            note_finished(self.track(out))

    def _collect_settings(self, text: str, line: Line, out: Output) -> None:
        self.settings_lines.append(text)
        is_last = text == "}" or (len(self.settings_lines) == 1 and text != "{")
        self.wants_every_line = not is_last and len(self.settings_lines) < _MAX_SETTINGS_LINES
        if not self.wants_every_line:
            settings = printed_settings("\n".join(self.settings_lines))
            self.settings_lines = []
            if settings and "start_epoch" in settings:
                self._launch(settings, line, out)

    def _launch(self, settings: dict[str, Any], line: Line, out: Output) -> None:
        params = {name: value for name, value in settings.items() if not _NOT_PARAMS.fullmatch(name)}
        track = self.launch(out, line, params, _DEFINING)
        track.output_dir = track.params.get("exp_dir")
        track.planned_epochs = count(settings.get("num_epochs"))
        if self.started_at is not None:
            track.launches.append(self.started_at)
        self.epoch = self.batch = self.step = self.started_at = None
        self.resumed_step, self.batch_offset = count(settings.get("start_batch")), 0
        start_epoch = count(settings["start_epoch"]) or 0
        if self.resumed_step:
            self.resume(out, line)
        elif start_epoch > 1:
            self.resume(out, line, epoch=start_epoch)

    def _read_training(self, found: re.Match[str], line: Line, out: Output) -> None:
        epoch, batch = int(found[1]), int(found[2])
        if self.epoch is None and self.resumed_step and not batch:
            # The count starts again in mid-epoch, and must not look like a return to the epoch's start.
            self.batch_offset = self.resumed_step
        elif self.epoch not in (None, epoch):
            self.resumed_step, self.batch_offset = None, 0
        if epoch == 0:
            self.track(out).first_epoch = 0
        cells, series = _training_cells(found.string[found.end() :])
        self.epoch, self.batch = epoch, batch + self.batch_offset
        self.step = count(cells.pop(_STEP, None))
        record = {series[key]: value for key, value in self.numbers(out, line, cells).items()}
        self.add(out, line, record, step=self.step, epoch=epoch, batch=self.batch, time=clock(line.text))

    def parse(self, text: str) -> Parsed | None:
        rank, text = split_rank(text)
        prefix = _MESSAGE.search(text)
        found = prefix and _TRAINING.match(text, prefix.end())
        if not (prefix and found and _USUAL_BODY.match(text, found.end())):
            return None
        cells, series = _training_cells(text[found.end() :].rstrip())
        numbers = {key: value for key, cell in cells.items() if (value := quantity(cell)) is not None}
        place = {"epoch": float(found[1]), "batch": float(found[2])}
        if prefix[1] or rank is not None:
            place["rank"] = float(prefix[1] or rank or 0)
        if len(numbers) < len(cells) or not numbers.keys().isdisjoint(("epoch", "batch", "rank")):
            return None
        series.pop(_STEP, None)
        return Parsed((tuple(series.values()), bool(prefix[1])), place | numbers, clock(text))

    def read_alike(self, alike: Alike, out: Output) -> bool:
        series, names_rank = alike.meaning
        if (ranks := alike.columns.get("rank")) is not None:
            if ranks.min() != self.followed_rank:
                return False
            alike = alike[ranks == self.followed_rank]
        columns, track = alike.columns, self.track(out)
        steps = columns.get(_STEP)
        is_counted = steps is None or ((steps > 0) & (steps < 2**53) & (np.floor(steps) == steps)).all()
        if columns["epoch"][0] != self.epoch or track.outcome == "finished" or not (series and is_counted):
            return False
        self._note_rank(self.followed_rank if names_rank else None, out)
        batches = columns["batch"] + self.batch_offset
        self.batch, self.step = int(batches[-1]), None if steps is None else int(steps[-1])
        for one in series:
            place = steps, columns["epoch"], batches, alike.times
            out.add(one, Points(alike.records, alike.lines, columns[one.raw_name], *place), self.track_key)
            self.numeric_names.add(one.raw_name)
        self.note_training(out)
        return True

    def _note_rank(self, printed: int | None, out: Output) -> None:
        named = _LOG_NAME.search(out.path)
        self.track(out).rank = int(named[1] or 0) if named else printed or 0

    def _read_validation(self, found: re.Match[str], line: Line, out: Output) -> None:
        body = _SPELT_OUT.sub(_in_brackets, found.string[found.end() :])
        cells = dict(_CELL.findall(body))
        # What is not finite is left out of the sums. A loss with nothing left is missing or, once the recipe
        # has looked it up, 0.
        if "loss" not in cells and "over " in body and "tot_loss[loss]" in self.numeric_names:
            cells["loss"] = "nan"
        if size := _UTTERANCES.search(body):
            cells["utterances"] = size[1]
        dataset = found["set"] or found["later_set"] or found["noted_set"] or ""
        values = self.numbers(out, line, cells)
        if values.get("loss") == 0:
            values["loss"] = np.nan
        record = {
            Series("valid", key, "n_examples" if key == "utterances" else key, dataset): value
            for key, value in values.items()
        }
        step, epoch, batch = self._weights_measured(int(found["epoch"]), count(found["step"]), out)
        self.add(out, line, record, step=step, epoch=epoch, batch=batch, time=clock(line.text))

    def _weights_measured(
        self, epoch: int, step: int | None, out: Output
    ) -> tuple[int | None, int, int | None]:
        """A validation's step, epoch and batch. One batch into an epoch counts as the end of the last."""
        if self.epoch != epoch:
            # Only recipes that log by global batch can validate before an epoch's first record.
            return step, epoch, 0
        step = step or self.step
        if self.batch_offset and self.batch == self.batch_offset:
            return self.resumed_step, epoch, self.batch
        if self.batch:
            return step, epoch, self.batch
        if epoch == 0 or (epoch == 1 and self.track(out).first_epoch != 0):
            return 0, epoch, 0
        return step and step - 1, epoch - 1, None


def _log_dir(path: str) -> str:
    folder = filesystem.parent(path)
    return outside(folder, _LOG_FOLDER) if "/log-train" in path else folder


def _find_averages(traces: Traces) -> Iterator[Average]:
    """`epoch-18-avg-15` loads epochs 4 to 18 or, from the running average in each, 3 and 18.

    Not every recipe's names say which it was, so both are allowed for.
    """
    decoded = (name for folder in traces.run.folders() for name in folder.matching("*-decode-*"))
    found = [
        match for name in (*traces.averages, *traces.variants, *decoded) if (match := _AVERAGE.search(name))
    ]
    for unit, last, n in (match.groups() for match in found):
        if unit == "epoch":
            yield Average(int(n) + 1, last_epoch=int(last), name_pattern="^epoch-")
        else:
            yield Average(int(n) + 1, last_step=int(last), name_pattern="^checkpoint-")
    if not found:
        yield Average(_USUAL_AVERAGE + 1, name_pattern="^epoch-")


class IcefallConvention(Convention):
    precedence = 7

    def is_shown_by(self, clues: Clues) -> bool:
        return "train/current_loss" in clues.names and any(n.startswith("train/tot_") for n in clues.names)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        if name == "train/epoch" or not name.startswith("train/"):
            return super().series(name, points, scalars)
        key = name.removeprefix("train/")
        if key.startswith("valid_"):
            return Series("valid", name, key.removeprefix("valid_"))
        return Series("train", name, key.removeprefix("tot_"))

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        """`train/epoch` opens an epoch, at the step on which the one before ended."""
        step, opened = steps_of(points), scalars.before("train/epoch", points)
        epoch, batch = opened.value, step - opened.step - 1
        points = with_zero_loss_as_nan(series, points)
        if series.split == "valid":
            # One batch into an epoch, the weights are in effect those that the last one ended with.
            is_late = (batch == 0) & (step > 1) & (epoch > 0)
            is_at_end = is_late | (scalars.after("train/epoch", points).step == step)
            points = replace(points, step=np.where(step == 1, 0, step))  # The starting weights: a baseline.
            epoch, batch = epoch - is_late, np.where(is_at_end, np.nan, batch)
        yield series, replace(points, epoch=epoch, batch=np.where(batch < 0, np.nan, batch))


FORMATS = [
    console_format(
        name="icefall-log",
        description="k2 icefall training log (log/log-train-*) or console output",
        framework="icefall",
        recognise=prints(Regex(_MESSAGE.pattern + _TRAINING.pattern), b"loss[", b"batch avg "),
        reader=IcefallReader,
        convention=IcefallConvention,
        run_dir=_log_dir,
        layout=Layout(
            find_checkpoints=checkpoints_named(
                r"epoch-(?P<epoch>\d{1,8})\.pt",
                r"checkpoint-(?P<step>\d{1,15})\.pt",
                r"(?:epoch|iter)-\d+[-_](?P<average>avg-\d+)\.pt",
            ),
            selects_on=("loss",),
            find_averages=_find_averages,
        ),
    ),
]
