"""The dictionaries that the Hugging Face Trainer prints to the console."""

import math
import re
from typing import Any

import numpy as np
from msgspec import field
from msgspec.structs import replace

from pipeline.formats.consoles import ConsoleReader, console_format
from pipeline.formats.huggingface.entries import TrainerEntries
from pipeline.formats.huggingface.steps import BAR, BARS_REDRAWN, Printed, Steps
from pipeline.reading.endings import FAILURE_NEEDLES, note_finished, note_progress
from pipeline.reading.entries import Entry, flattened
from pipeline.reading.lines import Line, Lines
from pipeline.reading.lookalikes import prints
from pipeline.reading.masks import Masks, changes_at
from pipeline.reading.output import Output
from pipeline.reading.pairs import count, number, printed_settings, printed_value
from pipeline.reading.prefixes import clock
from pipeline.reading.templates import Parsed, alike_lines
from pipeline.records import Checkpoint, Claim, Direction, Integers
from pipeline.regexes import Regex

# The Trainer puts the loss first or the epoch last, which dumps of arguments do not.
_ENTRY = Regex(
    r"(?<!metrics=)\{'(?=(?:loss|[a-z]+_[\w/.-]{0,100}(?:loss|runtime))': '?[-\dnit]"
    r"|.{0,3000}?(?:'loss|_runtime)': .{0,3000}?'epoch': [^,]{1,30}\})"
)
_SIGNATURE = Regex(
    r"\{'(?=[^\n]{0,3000}?'epoch': '?\d)(?:loss': [^\n]{1,3000}?'learning_rate': "
    r"|(?:eval_[^\n]{1,3000}?|train)_runtime': |eval_loss': )"
)
_KEY_SETTINGS = (
    *("output_dir", "learning_rate", "seed", "per_device_train_batch_size", "gradient_accumulation_steps"),
    *("weight_decay", "lr_scheduler_type", "warmup_steps", "warmup_ratio"),
)
_STEERING_SETTINGS = (
    *("logging_steps", "logging_strategy", "logging_first_step", "eval_steps", "eval_strategy"),
    *("evaluation_strategy", "metric_for_best_model", "greater_is_better", "num_train_epochs", "max_steps"),
)
_DEFINING = Regex("|".join((*_KEY_SETTINGS, "num_examples", "total_train_batch_size")))
_SETTING = Regex(rf"(?<![\w.-])({'|'.join(_KEY_SETTINGS + _STEERING_SETTINGS)})(?:=|: )([^\s,)]+)")
_LISTED_SETTING = Regex(r"(?:[^=]{0,100} )?(\w{1,100})=(.*),")
_ANNOUNCED = Regex(
    r"(Num examples|Num Epochs|Total optimization steps|Total train batch size|Gradient Accumulation steps)"
    r"(?: \(.{0,60}\))? = ([\d,]+)$"
)
_RESUMED = Regex(
    r"(?:Continuing training from|Resuming training from checkpoint .{0,40}) global step (\d{1,15})"
)
_CHECKPOINT = Regex(
    r"(Saving model checkpoint to|Model weights saved in|Loading best model from) "
    r"(.{0,2000}?)[/\\]?(?:tmp-)?checkpoint-(\d{1,15})"
)
_SCORES_OPEN = Regex(r"\*{5} (?!train )\w+ metrics \*{5}")
_SCORE = Regex(r"(?<!\S)([\w/@.-]+) += +(\S+)$")
_LONE_BAR = Regex(rb" *0{1,3}%\|[^|{=]{0,500}\| *0{1,15}/(0{1,15}) \[(?!.* = )[^\]{]{0,200}\] *")
_TIMING = Regex(r"(?:_runtime|_per_second)': [^,]*")
_DIRECTIONS: dict[str, Direction] = {"True": "max", "False": "min"}


def _as_number(value: Any) -> float | None:
    return value if type(value) is float else number(str(value))


def _parsed_entry(text: str) -> Parsed | None:
    """A dictionary of nothing but numbers."""
    printed = printed_settings(text[: text.rfind("}") + 1]) or {}
    numbers = {key: value for key, value in printed.items() if isinstance(value, int | float | str)}
    flat = {key: value for key, value in flattened(numbers) if isinstance(value, float)}
    return Parsed(None, flat) if printed and len(flat) == len(printed) else None


def _without_passing_bars(rows: Integers, failing: Integers, lines: Lines, masks: Masks) -> Integers:
    """Of bars that follow each other, only the first few and the last of each total tell anything."""
    bars = [_LONE_BAR.fullmatch(text) for text in masks.texts()]
    totals = np.array([bar.span(1) if bar else (0, 0) for bar in bars])[masks.ids[rows]]
    is_bar = (totals[:, 1] > 0) & ~np.isin(rows, failing)
    at = np.flatnonzero(is_bar)
    if len(at) <= BARS_REDRAWN:
        return rows
    starts, ends = (lines.offsets[rows[at]] + place for place in totals[at].T)
    is_passing = np.append(np.diff(at) == 1, False)
    is_passing[changes_at(lines.data, starts, ends) - 1] = False
    is_passing[:BARS_REDRAWN] = False
    is_passing[BARS_REDRAWN:] &= at[BARS_REDRAWN:] - at[:-BARS_REDRAWN] == BARS_REDRAWN
    return np.delete(rows, at[is_passing])


class TrainerConsoleReader(ConsoleReader, kw_only=True):
    NEEDLES = (
        *(b"{'", b"%|", b"*****", b"Arguments(", b"Config(", b"  Num ", b"  Total ", b"  Gradient Acc"),
        *(b"global step", b"checkpoint-"),
        *(f"{name}: ".encode() for name in _KEY_SETTINGS + _STEERING_SETTINGS),
    )
    WHOLE_TAIL = Regex(r"[}\]]$| = +\S+$")
    FIRST_EPOCH = 1

    entries: TrainerEntries = field(default_factory=TrainerEntries)
    steps: Steps = field(default_factory=Steps)
    settings: dict[str, Any] = field(default_factory=dict)
    """Printed since the last launch, for the next."""
    is_announcing: bool = False
    resumed_step: int = 0
    held: Printed | None = None
    """The last entry, until what follows it has shown its step."""
    ready: list[tuple[Line, Entry]] = field(default_factory=list)
    scores: Printed | None = None
    """A `***** eval metrics *****` table that is being read."""
    recent_texts: list[str] = field(default_factory=list)
    last_rate: float | None = None
    has_constant_rate: bool = False
    has_finished: bool = False
    foreseen: dict[int, Entry] = field(default_factory=dict)
    """By record, the entries of the block being read that were parsed in bulk."""

    def read_lines(self, lines: Lines, out: Output) -> None:
        masks = Masks(lines)
        failing = masks.rows_containing(*FAILURE_NEEDLES)
        wanted = _without_passing_bars(masks.rows_containing(*self.NEEDLES), failing, lines, masks)
        starts = np.array([text.find(b"{'") for text in masks.texts()])[masks.ids]
        rows = np.flatnonzero(starts >= 0)
        for alike in alike_lines(lines.part(rows, lines.offsets[rows] + starts[rows]), _parsed_entry):
            values = np.column_stack(list(alike.columns.values())).tolist()
            entries = (dict(zip(alike.columns, row, strict=True)) for row in values)
            self.foreseen.update(zip(alike.records.tolist(), entries, strict=True))
        self.read_rows(lines, wanted, failing, out)
        self.foreseen = {}
        self._flush(out)

    def read_line(self, line: Line, out: Output) -> None:
        text = line.text
        opening = _ENTRY.search(text) if "{'" in text and "'epoch'" in text else None
        if (opening or "%|" in text) and not self.is_followed():
            return
        if self.wants_every_line and self._continue_passage(line, out):
            return
        if bar := "%|" in text and BAR.search(text, 0, opening.start() if opening else len(text)):
            self.steps.bars.draw(bar)
        if opening:
            self._read_entry(opening.start(), line, out)
        elif text.startswith("{'loss': ") and "}" not in text:
            self.steps.counter.advance()
            out.reject(line, "the entry is cut short; complete or delete the line")
        elif not bar or bar.end() < len(text):
            self._read_message(line, out)

    def close(self, out: Output) -> None:
        self._end_scores(out)
        self._release(None, out)
        self._flush(out)

    def _continue_passage(self, line: Line, out: Output) -> bool:
        if self.scores and (found := _SCORE.search(line.text)):
            if (value := number(found[2])) is not None:
                self.scores.entry[found[1]] = value
        elif not self.scores and (found := _LISTED_SETTING.fullmatch(line.text)):
            self.settings[found[1]] = printed_value(found[2])
        else:
            self._end_scores(out)
            self.wants_every_line = False
        return self.wants_every_line

    def _end_scores(self, out: Output) -> None:
        """Takes the table of scores as an entry, unless the entry just before held the same ones."""
        scores, self.scores = self.scores, None
        if scores and scores.entry:
            last = self.held.entry if self.held else {}
            if last.keys().isdisjoint(scores.entry.keys() - {"epoch"}):
                self._release(None, out)
                self.ready.append((scores.line, scores.entry))

    def _read_message(self, line: Line, out: Output) -> None:
        text = line.text
        if "***** Running training *****" in text:
            self.is_announcing = True
        elif "***** Running" in text:
            self._launch_if_announced(line, out)
        elif self.is_announcing and (found := _ANNOUNCED.search(text)):
            self.settings[found[1].lower().replace(" ", "_")] = count(found[2])
        elif found := _RESUMED.search(text):
            self.resumed_step = int(found[1])
        elif found := _CHECKPOINT.search(text):
            self._launch_if_announced(line, out)
            self._read_checkpoint(found, line, out)
        elif self.has_finished and _SCORES_OPEN.search(text):
            self.scores, self.wants_every_line = Printed(line, {}), True
        elif text.endswith(("Arguments(", "Config(")):
            self.wants_every_line = True
        elif (named := _SETTING.findall(text)) and (
            "Arguments(" in text or text.endswith(": ".join(named[0]))
        ):
            self.settings |= {name: printed_value(value) for name, value in named}

    def _read_checkpoint(self, found: re.Match[str], line: Line, out: Output) -> None:
        track, step = self.track(out), int(found[3])
        if found[1].startswith("Loading"):
            track.claim = replace(track.claim or Claim(), step=step)
            return
        track.output_dir = found[2] or track.output_dir
        path = f"{found[2]}/checkpoint-{step}" if found[2] else f"checkpoint-{step}"
        if found[1].startswith("Saving") or not track.saves or track.saves[-1].path != path:
            track.saves.append(Checkpoint(path, step, record=line.record))

    def _launch_if_announced(self, line: Line, out: Output) -> None:
        if not (self.is_announcing or "logging_steps" in self.settings):
            return
        self.close(out)
        settings, self.settings, self.is_announcing = self.settings, {}, False
        # The launch must come before the entry on this line, which belongs to it.
        start = line._replace(record=line.record - 1)
        track = self.launch(out, start, settings, _DEFINING)
        track.output_dir = track.params.get("output_dir", track.output_dir)
        track.planned_steps = count(settings.get("total_optimization_steps") or settings.get("max_steps"))
        if not count(settings.get("max_steps")):
            track.planned_epochs = count(settings.get("num_train_epochs"))
        if isinstance(metric := settings.get("metric_for_best_model"), str):
            direction = _DIRECTIONS.get(str(settings.get("greater_is_better")))
            track.claim = Claim(metric.removeprefix("eval_"), direction=direction)
        if self.resumed_step:
            self.resume(out, start, step=self.resumed_step + 1)
        self.steps.launch(settings, self.resumed_step, track.planned_steps)
        self.resumed_step = 0
        self.entries, self.recent_texts, self.has_finished = TrainerEntries(), [], False

    def _read_entry(self, start: int, line: Line, out: Output) -> None:
        end = line.text.rfind("}") + 1
        text = line.text[start:end]
        foreseen = self.foreseen.get(line.record) if line.text.find("{'") == start else None
        printed = foreseen or printed_settings(text)
        if printed is None:
            if text.startswith(("{'loss'", "{'eval_")) or not text:
                self.steps.counter.interval = None
                out.reject(line, "the entry is not a Python dictionary; correct or delete the line")
            return
        # A printed history or result wraps entries that have been read already.
        is_wrapped = line.text[:start].endswith(("[", "(", ", "))
        if is_wrapped or "epoch" not in printed or self._is_echo(text, printed):
            return
        self._launch_if_announced(line, out)
        new = Printed(line, foreseen or dict(flattened(printed)))
        if start and (time := clock(line.text[:start])) is not None:
            new.entry["logged_at"] = time
        self._release(new, out)
        self.steps.bars.mark_entry()
        self.held = new
        if "loss" in printed:
            self.track(out).restarts_after_end += [line.record] * (self.track(out).outcome == "finished")
            new.counted_step, self.has_finished = self.steps.counter.advance(), False
            self.note_training(out)
        elif "train_runtime" in printed and not any(key.startswith("eval_") for key in printed):
            self.has_finished = True
            note_finished(self.track(out))
        elif not self.has_finished:
            note_progress(self.track(out))

    def _is_echo(self, text: str, printed: dict[str, Any]) -> bool:
        """Whether another node or a logger printed this entry already. A flat curve's repeats are new."""
        loss, rate = _as_number(printed.get("loss")), _as_number(printed.get("learning_rate"))
        may_be_flat = loss is not None and (
            not 0 < abs(loss) < math.inf or (self.has_constant_rate and "grad_norm" not in printed)
        )
        # Ranks that print the same scores took different times over them.
        text = _TIMING.sub("", text)
        if text in self.recent_texts and not may_be_flat:
            return True
        self.recent_texts = [*self.recent_texts[-1:], text]
        if rate is not None:
            self.has_constant_rate, self.last_rate = rate == self.last_rate, rate
        return False

    def _release(self, following: Printed | None, out: Output) -> None:
        held, self.held = self.held, None
        if held:
            self.steps.place(held, following, self.track(out), self.has_finished)
            self.ready.append((held.line, held.entry))

    def _flush(self, out: Output) -> None:
        if self.ready:
            # Entries are held back, so they know less of how the log ends than the lines read since.
            track = self.track(out)
            outcome = track.outcome
            self.entries.add(self.ready, out, self.track_key)
            track.outcome, self.ready = outcome, []


FORMATS = [
    console_format(
        name="hf-console",
        description="Hugging Face Trainer console output",
        framework="huggingface",
        recognise=prints(_SIGNATURE, b"'epoch': "),
        reader=TrainerConsoleReader,
    )
]
