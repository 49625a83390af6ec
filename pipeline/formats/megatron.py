"""Megatron-LM's console, and that of its forks."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import field, structs

from pipeline.formats.consoles import NO_VALUE, ConsoleReader, console_format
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
from pipeline.records import AFTER_TRAINING, Checkpoint, Integers, Points, Series, Split
from pipeline.regexes import Regex

_ITERATION = Regex(r"iteration {1,12}(?P<step>\d{1,15})/ {0,12}(?P<total>\d{1,15}) \|(?= [a-z])")
_EVALUATION = Regex(
    r"(?<!\S)(?P<set>[\w./-]{1,80}) (?:loss|results) at (?:iteration (?P<step>\d{1,15})|the end of training)"
    r"(?: (?:on|for) (?P<final>val|test)\w* \w+)? \|"
)
_SAVED = Regex(r"successfully saved checkpoint (?:at|from) iteration +(\d{1,15}) to (\S+)")
_LOADED = Regex(r"successfully loaded checkpoint from .{1,1000} at iteration (\d{1,15})")
_ARGUMENT = Regex(r"  (\w+) \.{3,} (.*)")
_DEFINING = Regex(
    r"save|seed|lr|min_lr|lr_decay_style|weight_decay|global_batch_size|num_layers|hidden_size|seq_length"
    r"|num_attention_heads|num_experts|optimizer|data_path"
)
_NAMES = {"lm loss": "loss", "lm loss ppl": "perplexity", "learning rate": "lr"}
_STEP_TIME = "elapsed time per iteration"
_STEP_TIME_UNITS = {"ms": 1000, "s": 1}
_PLAIN_SETS = ("validation", "valid", "test")
_SCORE_TAG = Regex(r"(?: |(?<= value)-|(?<= ppl)-)(validation(?:-\S+)?|test)(?= ppl$|$)")
_EARLIEST_SCORE_TAG = Regex(r".* loss (value|ppl)")
_SHARE = Regex(r"\d+(?:\.\d*)?|\.\d+")
_PERIODIC, _CLOSING, _TEST = range(3)
_is_training_loss = re.compile(r"(.*/)?lm loss").fullmatch


@lru_cache(maxsize=1024)
def megatron_series(key: str, split: Split = "train", dataset: str = "", variant: str = "") -> Series:
    plain = re.sub("[-_]", " ", key.removesuffix(" value")).lower()
    name = "step_time" if key == _STEP_TIME else _NAMES.get(plain, plain)
    return Series(split, key, name, dataset, variant)


class MegatronReader(ConsoleReader, kw_only=True):
    """Reads the lines of every rank, since only the last one prints records."""

    NEEDLES = (b"iteration ", b"the end of training", b"- arguments -", b"[after training is done]")
    WHOLE_TAIL = Regex(r"(nan iterations: +\d+|PPL: \S+|TFLOPs: \S+) \|$|datetime: .{19}$")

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
    setting_names = (
        "eval_interval",
        "train_iters",
        "split",
        "train_data_path",
        "valid_data_path",
        "test_data_path",
    )

    def is_shown_by(self, clues: Clues) -> bool:
        return any(_is_training_loss(_SCORE_TAG.sub("", name).removesuffix(" value")) for name in clues.names)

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
        elif _EARLIEST_SCORE_TAG.fullmatch(key):
            series = megatron_series(key, "valid")
        else:
            series = megatron_series(key, split_name(name)[0] or "train")
        return structs.replace(
            series, raw_name=name, name="step_time" if key == "iteration-time" else series.name
        )

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        """The closing validation and then the test are logged as validation again, at the last iteration."""
        if series.split == "train":
            yield from super().place(series, points, scalars)
            return
        before, trained = scalars.before(series.raw_name, points), scalars.before(_is_training_loss, points)
        # Up to 3.0 the test is logged at iteration 0.
        reached = np.fmax(before.step, trained.step)
        is_test = (steps_of(points) == 0) & (reached > 0)
        points = replace(points, step=np.where(is_test, reached, steps_of(points)))
        if series.split == "test":
            yield series, points
            return
        turn = np.where(is_test, _TEST, _turns(series.raw_name, points, scalars))
        yield series, points[turn == _PERIODIC]
        yield structs.replace(series, variant=AFTER_TRAINING), points[turn == _CLOSING]
        yield structs.replace(series, split="test"), points[turn >= _TEST]


def _has_data(params: Mapping[str, str], split: str) -> bool | None:
    """Whether the arguments give data to `valid` or to `test`. None if they do not tell."""
    if params.get("train_data_path", "null") not in NO_VALUE:
        return params.get(f"{split}_data_path", "null") not in NO_VALUE
    shares = [*map(float, _SHARE.findall(params.get("split", "")))]
    return [*shares, 0, 0][1 if split == "valid" else 2] > 0 if shares else None


def _turns(name: str, points: Points, scalars: Scalars) -> Integers:
    """Which of the evaluations at its iteration each point is."""
    params, steps = scalars.track.params, steps_of(points)
    last_step = count(params.get("train_iters")) or np.nan
    if scalars.tracker == "wandb":  # It keeps one value for a step, and so only the last of them.
        if np.isnan(last_step) and scalars.track.outcome == "finished":  # Planned in samples.
            last_step = steps[-1] if np.isnan(scalars.after(_is_training_loss, points).step[-1]) else np.nan
        return np.where(steps == last_step, _TEST if _has_data(params, "test") else _CLOSING, _PERIODIC)
    trained, before = scalars.before(_is_training_loss, points).record, scalars.before(name, points).step
    is_repeat = before == steps
    nth = np.where(is_repeat, np.maximum(scalars.n_repeats(name, points, trained), 1), 0)
    # A relaunch with nothing left to train.
    is_late = (np.isnan(trained) & (steps == last_step)) | scalars.stands_alone(
        name, points, _is_training_loss
    )
    # Where no validation was due, the closing one takes its place, as in the console.
    was_due = steps % (count(params.get("eval_interval", "1")) or np.inf) == 0
    turns: Integers = nth + (is_late | (is_repeat & ~was_due))
    if _has_data(params, "valid") is False:
        turns[np.isnan(before) & (steps == last_step)] = _TEST
    return turns


FORMATS = [
    console_format(
        name="megatron-console",
        description="Megatron-LM console output",
        framework="megatron",
        recognise=prints(Regex(rf"{_ITERATION.pattern}.{{0,200}}{_STEP_TIME}"), _STEP_TIME.encode()),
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
