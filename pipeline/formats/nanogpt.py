"""The console of nanoGPT, and of descendants such as modded-nanogpt, build-nanogpt and llm.c."""

import math
import re
from functools import lru_cache
from typing import Any

from msgspec import field
from msgspec.structs import replace

from pipeline.formats.consoles import ConsoleReader, console_format
from pipeline.reading.endings import note_finished
from pipeline.reading.layout import Layout, checkpoints_named
from pipeline.reading.lines import Line
from pipeline.reading.lookalikes import prints
from pipeline.reading.output import Output
from pipeline.reading.pairs import NUMBER, count, printed_value
from pipeline.reading.prefixes import clock
from pipeline.reading.splits import split_name
from pipeline.records import Checkpoint, Series
from pipeline.regexes import Regex

# Logs may open with the whole training script, so only a clock or a tag may stand before a record.
_LOGGER_PREFIX = r"[^\n\"'(#=]{0,100}?(?:\d\d:\d\d:\d\d|INFO)[^\n\"'#=]{0,60}? "
_START = rf"^(?:\[\w{{1,20}}\]:? ?| {{0,5}}\d{{1,5}}: ){{0,3}}(?:{_LOGGER_PREFIX})?"
_RECORD = Regex(
    rf"{_START}(?:(?:iter|[Ss]tep)[: ] {{0,8}}(?P<step>\d{{1,15}})(?:/(?P<total>\d{{1,15}}))?(?=[:| ])"
    r"|(?P<bare>\d{1,15})(?= \| loss | (?:train|val|hella) \S+$))"
)
_SIGNATURE = Regex(
    rf"{_START}(?:iter \d+: loss \S+ (?:iter )?time|step \d+: train loss \S+ val loss "
    r"|iter \d+: train \S+ val "
    r"|step:\d+/\d+ (?:(?:val|train)_loss|train_time):\d|step +\d+/\d+(?:: train| \|) loss .{1,200}\d ms"
    r"|step +\d+(?:/\d+ \S+)? \| loss: .{1,200}\| dt: |\d+ \| loss \S+ \| lr .{1,100}\| mfu "
    r"|\d+ val \d+\.\d{4}\n(?:\d+ hella \S+\n)?\d+ train \d)",
    re.MULTILINE,
)
_CELL = Regex(
    r"(?<![\w./+-])((?:(?:[Tt]rain|[Vv]al|[Vv]alidation|iter) )?[A-Za-z][\w/]{0,40})(?::\s{0,8}|=|\s{1,8})"
    rf"((?:\d{{1,3}}(?:,\d{{3}})+|nan|{NUMBER})(?: ?(?:ms|s|%))?(?![\w./])|(?<=loss[: ])[^\s,|]+)"
)
_UNPLACED_VALIDATION = Regex(
    # A word before it, unless it is the logger's, makes it another score or an echo.
    rf"{_START}(?:(?<=INFO )|(?<![A-Za-z] )(?<![Bb]est: )(?<![Bb]est - ))"
    r"([Vv]al loss|[Vv]alidation loss|HellaSwag accuracy):? (?:\d{1,15}/\d{1,15}=)?(\S+)"
)
_LABELLED_SCORE = Regex(
    rf"{_START}(?P<label>[A-Za-z][\w+.-]*(?: [\w+.-]+){{0,3}}?):? (?=val[_ ]loss[:= ] ?\d)"
)
_RUNNING_BEST = Regex(r"best|lowest|(?<![a-z])min", re.I)
_SETTING = Regex(r"(?:Overriding: )?([a-z]\w*) ?= ?([^#]+)(?:#.*)?")
_DEFINING = Regex(
    r"out_dir|dataset|n_layer|n_head|n_embd|block_size|batch_size|learning_rate|dropout|weight_decay|seed"
)
_NAMES = {
    **dict.fromkeys(("train", "val"), "loss"),
    **dict.fromkeys(("time", "dt", "iter time"), "step_time"),
    "train_time": "elapsed_time",
    "norm": "grad_norm",
}
_ESTIMATE = "train_set_loss"
_MAX_RECORD_CHARACTERS = 2000


@lru_cache(maxsize=1024)
def _series(key: str, is_evaluation: bool) -> Series:
    if key in ("hella", "HellaSwag accuracy"):
        return Series("valid", key, "accuracy", "hellaswag", unit="fraction")
    split, name = split_name(key)
    name = _NAMES.get(key, name)
    if is_evaluation and split == "train" and name == "loss":
        name = _ESTIMATE
    return Series(split or "train", key, name)


def _is_placeholder(key: str, value: float) -> bool:
    return (key == "mfu" and value < 0) or (key == "step_avg" and math.isnan(value))


class NanogptReader(ConsoleReader, kw_only=True):
    NEEDLES = (
        *(b"iter ", b"tep ", b"step:", b"loss", b" train ", b" val ", b" hella ", b"HellaSwag"),
        *(b"Overriding", b"tokens per iteration", b"Resuming training", b"saving checkpoint to"),
    )
    WHOLE_TAIL = Regex(
        r"(mfu \S+%|step_avg:\S+ms|time:? \S+ms|tok/s\)?|tok/sec: [\d.]+\.\d\d|(val|loss)[ :]+\d+\.\d{4,}"
        r"|^\d+ (train \d+\.\d{6}|hella \d\.\d{4})|/\d+=\d\.\d{4}|saving checkpoint to .+)$"
    )

    overrides: dict[str, Any] = field(default_factory=dict)
    step: int | None = None

    def read_line(self, line: Line, out: Output) -> None:
        text = line.text[:_MAX_RECORD_CHARACTERS]
        if found := _RECORD.match(text):
            self._launch_if_configured(line, out)
            self._read_record(found, line, out)
        elif found := _UNPLACED_VALIDATION.fullmatch(text):
            # build-nanogpt validates before a step numbered from 0; llm.c, after one numbered from 1.
            step = 0 if self.step is None else self.step + (found[1].lower() != "val loss")
            self._add(line, out, {found[1]: found[2]}, step)
        elif self.step is not None and (found := _LABELLED_SCORE.match(text)):
            if not _RUNNING_BEST.search(found["label"]):
                self._read_labelled(found, line, out)
        elif text.startswith("tokens per iteration"):
            self._launch_if_configured(line, out)
        elif text.startswith("Resuming training from "):
            self.resume(out, line)
        elif text.startswith("saving checkpoint to "):
            folder = self.track(out).output_dir = text.removeprefix("saving checkpoint to ")
            self.overwrite(out, Checkpoint(f"{folder}/ckpt.pt", self.step, record=line.record))
        elif self.wants_every_line or text.startswith("Overriding"):
            self.wants_every_line = True
            if found := _SETTING.fullmatch(text):
                self.overrides[found[1]] = printed_value(found[2])

    def close(self, out: Output) -> None:
        """Makes the estimates of the training loss its curve, if the log has no other."""
        for track in out.tracks.values():
            if not any(series.split == "train" and series.name == "loss" for series in track.series):
                track.series = [replace(s, name="loss") if s.name == _ESTIMATE else s for s in track.series]

    def _launch_if_configured(self, line: Line, out: Output) -> None:
        if self.wants_every_line:
            track = self.launch(out, line, self.overrides, _DEFINING)
            track.planned_steps = count(self.overrides.get("max_iters"))
            track.output_dir = track.params.get("out_dir")
            self.overrides, self.wants_every_line = {}, False

    def _read_record(self, found: re.Match[str], line: Line, out: Output) -> None:
        cells = dict(_CELL.findall(found.string, found.end()))
        if not cells:
            return
        self.step = int(found["step"] or found["bare"])
        track = self.track(out)
        track.planned_steps = count(found["total"]) or track.planned_steps
        self._add(line, out, cells, self.step)
        if self.step == track.planned_steps:
            note_finished(track)

    def _read_labelled(self, found: re.Match[str], line: Line, out: Output) -> None:
        """A score of other weights, such as quantised or averaged ones. Its label is its variant."""
        values = self.numbers(out, line, dict(_CELL.findall(found.string, found.end())))
        scores = {_series(key, True): value for key, value in values.items() if split_name(key)[0] == "valid"}
        variant = "_".join(found["label"].split())
        record = {replace(series, variant=variant): value for series, value in scores.items()}
        self.add(out, line, record, step=self.step, time=clock(line.text))

    def _add(self, line: Line, out: Output, cells: dict[str, str], step: int) -> None:
        values = self.numbers(out, line, cells)
        is_evaluation = any(split_name(key)[0] == "valid" for key in values)
        record = {
            _series(key, is_evaluation): value
            for key, value in values.items()
            if not _is_placeholder(key, value)
        }
        self.add(out, line, record, step=step, time=clock(line.text))


FORMATS = [
    console_format(
        name="nanogpt-console",
        description="Console output of nanoGPT and its descendants",
        framework="nanogpt",
        recognise=prints(_SIGNATURE, b": loss ", b": train ", b"train_time:", b"| loss", b" val "),
        reader=NanogptReader,
        layout=Layout(
            find_checkpoints=checkpoints_named(
                r"ckpt\.pt", r"(?:ckpt_|model_|state_step)(?P<step>\d{1,15})\.(?:pt|bin)", within=("", "out")
            ),
            selects_on=("loss",),
        ),
    )
]
