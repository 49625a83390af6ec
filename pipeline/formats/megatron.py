"""Megatron-LM's console, and that of its forks."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import field
from msgspec.structs import replace

from pipeline.formats.consoles import ConsoleReader, console_format
from pipeline.formats.trackers.convention import Clues, Convention, Placed
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.endings import note_finished
from pipeline.reading.layout import Layout, checkpoints_named
from pipeline.reading.lines import Line
from pipeline.reading.lookalikes import prints
from pipeline.reading.output import Output
from pipeline.reading.pairs import count, pairs, printed_value
from pipeline.reading.prefixes import clock
from pipeline.reading.splits import split_name
from pipeline.records import AFTER_TRAINING, Checkpoint, Points, Series, Split

_ITERATION = re.compile(r"iteration {1,12}(?P<step>\d{1,15})/ {0,12}(?P<total>\d{1,15}) \|(?= [a-z])")
_EVALUATION = re.compile(
    r"(?<!\S)(?P<set>[\w./-]{1,80}) (?:loss|results) at (?:iteration (?P<step>\d{1,15})|the end of training)"
    r"(?: (?:on|for) (?P<final>val|test)\w* \w+)? \|"
)
_SAVED = re.compile(r"successfully saved checkpoint (?:at|from) iteration +(\d{1,15}) to (\S+)")
_LOADED = re.compile(r"successfully loaded checkpoint from .{1,1000} at iteration (\d{1,15})")
_ARGUMENT = re.compile(r"  (\w+) \.{3,} (.*)")
_DEFINING = re.compile(
    r"save|seed|lr|min_lr|lr_decay_style|weight_decay|global_batch_size|num_layers|hidden_size|seq_length"
    r"|num_attention_heads|num_experts|optimizer|data_path"
)
_NAMES = {"lm loss": "loss", "lm loss ppl": "perplexity", "learning rate": "lr"}
_STEP_TIME = "elapsed time per iteration"
_STEP_TIME_UNITS = {"ms": 1000, "s": 1}
_PLAIN_SETS = ("validation", "valid", "test")
_SCORE_TAG = re.compile(r" (validation(?:-\S+)?|test)(?= ppl$|$)")
_is_training_loss = re.compile(r"(.*/)?lm loss").fullmatch


@lru_cache(maxsize=1024)
def megatron_series(key: str, split: Split = "train", dataset: str = "", variant: str = "") -> Series:
    plain = re.sub("[-_]", " ", key.removesuffix(" value")).lower()
    name = "step_time" if key == _STEP_TIME else _NAMES.get(plain, plain)
    return Series(split, key, name, dataset, variant)


class MegatronReader(ConsoleReader, kw_only=True):
    """Reads the lines of every rank, since only the last one prints records."""

    NEEDLES = (b"iteration ", b"the end of training", b"- arguments -", b"[after training is done]")
    WHOLE_TAIL = re.compile(r"(nan iterations: +\d+|PPL: \S+|TFLOPs: \S+) \|$|datetime: .{19}$")

    arguments: dict[str, Any] = field(default_factory=dict)
    step: int | None = None
    validated_steps: dict[str, int | None] = field(default_factory=dict)
    """The last one of each evaluation set."""

    def read_line(self, line: Line, out: Output) -> None:
        text = line.text
        if found := _ITERATION.search(text):
            self.wants_every_line = False
            self._read_training(found, line, out)
        elif self.wants_every_line or "- arguments -" in text:
            self._read_argument(line, out)
        elif found := _EVALUATION.search(text):
            self._read_evaluation(found, line, out)
        elif found := _SAVED.search(text):
            path = f"{found[2].rstrip('/')}/iter_{int(found[1]):07d}"
            saves = self.track(out).saves
            if not saves or saves[-1].path != path:
                saves.append(Checkpoint(path, int(found[1]), record=line.record))
        elif (found := _LOADED.search(text)) and int(found[1]):
            self.step = int(found[1])
            self.resume(out, line, step=self.step + 1)
        elif "[after training is done]" in text:
            note_finished(self.track(out))

    def _read_argument(self, line: Line, out: Output) -> None:
        self.wants_every_line = "end of arguments" not in line.text
        if found := _ARGUMENT.fullmatch(line.text):
            self.arguments[found[1]] = printed_value(found[2])
        elif not self.wants_every_line:
            track = self.launch(out, line, self.arguments, _DEFINING)
            save = self.arguments.get("save")
            track.output_dir = save if isinstance(save, str) else None
            self.arguments = {}

    def _values(self, found: re.Match[str], line: Line, out: Output) -> dict[str, float]:
        # Other ranks glue their memory reports to the end.
        body = line.text[found.end() :].partition("[Rank ")[0].rpartition("|")[0]
        return self.numbers(out, line, pairs(body, "|", ":"))

    def _read_training(self, found: re.Match[str], line: Line, out: Output) -> None:
        values = self._values(found, line, out)
        for unit, per_second in _STEP_TIME_UNITS.items():
            if (duration := values.pop(f"{_STEP_TIME} ({unit})", None)) is not None:
                values[_STEP_TIME] = duration / per_second
        self.step, self.track(out).planned_steps = int(found["step"]), count(found["total"])
        record = {megatron_series(key): value for key, value in values.items()}
        self.add(out, line, record, step=self.step, time=clock(line.text[: found.start()]))

    def _read_evaluation(self, found: re.Match[str], line: Line, out: Output) -> None:
        step = int(found["step"]) if found["step"] else self.step
        split: Split = "test" if "test" in (found["final"], found["set"]) else "valid"
        dataset = "" if found["set"] in _PLAIN_SETS else found["set"]
        # The closing validation draws other batches than the one at the same step in training.
        is_repeat = split == "valid" and found["final"] and step == self.validated_steps.get(dataset, -1)
        if split == "valid":
            self.validated_steps[dataset] = step
        variant = AFTER_TRAINING if is_repeat else ""
        values = self._values(found, line, out)
        record = {megatron_series(key, split, dataset, variant): value for key, value in values.items()}
        self.add(out, line, record, step=step, time=clock(line.text[: found.start()]))


class MegatronConvention(Convention):
    precedence = 5

    def is_shown_by(self, clues: Clues) -> bool:
        return any(_is_training_loss(_SCORE_TAG.sub("", name)) for name in clues.names)

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        if " vs " in name:  # The same values against samples or tokens.
            return None
        *folders, key = name.split("/")
        if score := _SCORE_TAG.search(key):
            # Megatron-DeepSpeed names a set in the tag's path; Megatron-LM, after the word.
            dataset = folders[1] if folders[1:] else score[1]
            split: Split = "test" if score[1] == "test" else "valid"
            series = megatron_series(
                key.replace(score[0], ""), split, "" if dataset in _PLAIN_SETS else dataset
            )
        else:
            series = megatron_series(key, split_name(name)[0] or "train")
        return replace(series, raw_name=name, name="step_time" if key == "iteration-time" else series.name)

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        """The closing validation and then the test are logged as validation again, at the last iteration."""
        if series.split != "valid":
            yield from super().place(series, points, scalars)
            return
        name, steps = series.raw_name, steps_of(points)
        is_repeat = scalars.before(name, points).step == steps
        nth = scalars.n_repeats(name, points, scalars.before(_is_training_loss, points).record)
        nth = np.where(is_repeat, np.maximum(nth, 1), 0)
        if scalars.stands_alone(name, points, _is_training_loss):  # A relaunch with nothing left to train.
            nth += 1
        elif scalars.tracker == "wandb":  # It keeps one value for a step, and so only the last of these.
            nth += steps == (count(scalars.track.params.get("train_iters")) or np.nan)
        yield series, points[nth == 0]
        yield replace(series, variant=AFTER_TRAINING), points[nth == 1]
        yield replace(series, split="test"), points[nth > 1]


FORMATS = [
    console_format(
        name="megatron-console",
        description="Megatron-LM console output",
        framework="megatron",
        recognise=prints(re.compile(rf"{_ITERATION.pattern}.{{0,200}}{_STEP_TIME}"), _STEP_TIME.encode()),
        reader=MegatronReader,
        convention=MegatronConvention,
        layout=Layout(
            find_checkpoints=checkpoints_named(
                r"(?:iter_|global_step)(?P<step>\d{1,15})", within=("", "checkpoints")
            ),
            selects_on=("loss",),
        ),
    )
]
