"""Works out the step of an entry that the Hugging Face Trainer printed, which never includes one.

A wrong step would name the wrong checkpoint, so each source is checked, and doubt gives None.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from pipeline.reading.entries import Entry
from pipeline.reading.lines import Line
from pipeline.reading.pairs import count
from pipeline.records import Checkpoint, Track
from pipeline.regexes import Regex

BAR = Regex(r"(?:^|(?<=[\]}])) *\d{1,3}%\|[^|]{0,500}\| *(\d{1,15})/(\d{1,15}) \[([^\]]{0,200})\]")
"""The Trainer's bars have no description."""

_STEP_KEYS = ("step", "global_step", "global_step/max_steps")
_RATE = Regex(r"(\d{1,9})\.\d+it/s")
# A bar is redrawn at most ten times a second, so a quick one may be behind.
_QUICK_RATE = 4
_EPOCH_ROUNDING = 0.011
# An epoch's last update may be short, so epochs are not quite in proportion to steps.
_PROPORTION_TOLERANCE = 0.2
BARS_REDRAWN = 2
_SHORT_UPDATES = 1.5
# In a longer epoch, two decimals no longer tell an evaluation's step from a nearby save's.
_LONGEST_EPOCH_FOR_SAVES = 2000
_SAVES_SEARCHED = 100


def _follows_in_stream(
    step: int, epoch: float, earlier_step: int, earlier_epoch: float, total: int | None
) -> bool:
    """Whether both fit streamed data, where an epoch's fraction is its steps so far over all planned."""
    if not total or epoch < 1 or step < earlier_step:
        return False
    gain = (step - earlier_step) / total
    if int(epoch) > int(earlier_epoch):
        return epoch % 1 <= gain + _EPOCH_ROUNDING
    return abs(epoch - earlier_epoch - gain) <= _EPOCH_ROUNDING


def _announced_pace(settings: dict[str, Any]) -> float | None:
    """Steps in an epoch, give or take one, if the figures that open training agree on it."""
    names = ("num_examples", "total_train_batch_size", "total_optimization_steps", "num_epochs")
    n_examples, batch_size, n_steps, n_epochs = (count(settings.get(name)) for name in names)
    if not (n_examples and batch_size and n_steps and n_epochs):
        return None
    pace = n_examples / batch_size
    return pace if (n_epochs - 1) * (pace - 1) <= n_steps <= n_epochs * (pace + 1) else None


class Bars(Struct):
    """Finds an entry's step in the progress bars that are redrawn just before and after it.

    Buffered output puts many entries in a row instead, and the bars then say nothing.
    """

    counts: dict[int, int] = field(default_factory=dict)
    """The last count of the bars since the last entry, by their total."""
    before: dict[int, int] = field(default_factory=dict)
    after: list[tuple[int, int, bool]] = field(default_factory=list)
    """The count, the total, and whether it runs quickly, of the first bars after the entry."""
    training_total: int | None = None

    def draw(self, bar: re.Match[str]) -> None:
        n_done, total = int(bar[1]), int(bar[2])
        self.counts[total] = n_done
        if len(self.after) < BARS_REDRAWN:
            rate = _RATE.search(bar[3])
            self.after.append((n_done, total, bool(rate and int(rate[1]) >= _QUICK_RATE)))

    def mark_entry(self) -> None:
        self.before, self.counts, self.after = self.counts, {}, []

    def step_of_entry(self, is_training: bool, is_redrawn: bool) -> int | None:
        """The step that the bars show. `is_redrawn` is false if the next bar may be from any later time."""
        steps = []
        for n_done, total, is_quick in self.after if self.before else ():
            # An evaluation's own bar is full by the time its scores are printed.
            is_training_bar = total == self.training_total or (
                self.training_total is None and (is_training or n_done < total)
            )
            last = self.before.get(total)
            is_next = not is_training and (last is None or n_done - last <= _QUICK_RATE)
            if is_training_bar and (n_done == last or (is_redrawn and (is_quick or is_next))):
                self.training_total = total
                steps.append(n_done)
        return min(steps, default=None)

    def has_run_ahead(self, step: int, epoch: float, next_epoch: float) -> bool:
        """Whether the bars are far past the next entry, which shows that the output was buffered."""
        n_done = self.counts.get(self.training_total or 0, 0)
        return n_done * (epoch - _EPOCH_ROUNDING) > 2 * step * (next_epoch + _EPOCH_ROUNDING)


class Counter(Struct):
    """Counts entries, where the settings were printed and say how many steps lie between them."""

    interval: int | None = None
    eval_interval: int | None = None
    logs_first_step: bool = False
    step: int = 0

    @classmethod
    def of(cls, settings: dict[str, Any], resumed_step: int) -> "Counter":
        def interval(kind: str, *strategy_names: str, default: str) -> int | None:
            strategy = next((settings[name] for name in strategy_names if settings.get(name)), default)
            return count(settings.get(f"{kind}_steps")) if str(strategy).lower().endswith("steps") else None

        return cls(
            interval("logging", "logging_strategy", default="steps"),
            interval("eval", "eval_strategy", "evaluation_strategy", default="no"),
            settings.get("logging_first_step") is True,
            resumed_step,
        )

    def following(self) -> int | None:
        if self.interval is None:
            return None
        is_first = self.logs_first_step and not self.step
        return 1 if is_first else (self.step // self.interval + 1) * self.interval

    def advance(self) -> int | None:
        step = self.following()
        self.step = step or 0
        return step


class Printed(Struct):
    line: Line
    entry: Entry
    counted_step: int | None = None

    @property
    def epoch(self) -> float | None:
        epoch = self.entry.get("epoch")
        return epoch if isinstance(epoch, float) and math.isfinite(epoch) else None


class Steps(Struct):
    """Takes an entry's step from the entry, else the bars, else the count of entries, else the saves."""

    bars: Bars = field(default_factory=Bars)
    counter: Counter = field(default_factory=Counter)
    last_placed: tuple[int, float] | None = None
    """The last step that was worked out, and its epoch."""
    pace: float | None = None

    def launch(self, settings: dict[str, Any], resumed_step: int, planned_steps: int | None) -> None:
        self.counter, self.last_placed = Counter.of(settings, resumed_step), None
        self.bars.training_total, self.pace = planned_steps, _announced_pace(settings)

    def place(self, held: Printed, following: Printed | None, track: Track, has_finished: bool) -> None:
        """Sets the entry's `step`, if it can be worked out, and drops its other step keys."""
        given = [count(held.entry.pop(key)) for key in _STEP_KEYS if key in held.entry]
        step = max(filter(None, given), default=None) or self._work_out(held, following, track, has_finished)
        if step is not None:
            held.entry["step"] = step

    def _work_out(
        self, held: Printed, following: Printed | None, track: Track, has_finished: bool
    ) -> int | None:
        epoch, is_training = held.epoch, "loss" in held.entry
        if epoch is None:
            return None
        # A logger writes past the bars, and W&B's copy holds only what the screen showed now and then.
        is_redrawn = "logged_at" not in held.entry and not track.identity
        drawn = self.bars.step_of_entry(is_training, is_redrawn)
        if drawn and following and self.bars.has_run_ahead(drawn, epoch, following.epoch or math.inf):
            drawn = None
        if not is_training and epoch == 0 and self.last_placed is None:
            return drawn or 0
        if is_training:
            counted = self._counted(held.counted_step, epoch, following)
        else:
            counted = None if has_finished else self._due_for_evaluation(epoch)
        for step in (drawn, counted):
            if step is not None and (not self.last_placed or self._follows(step, epoch, *self.last_placed)):
                break
        else:
            step = None if is_training or has_finished else self._saved(epoch, track.saves)
        if step is not None:
            self.last_placed = step, epoch
        return step

    def _follows(self, step: int, epoch: float, earlier_step: int, earlier_epoch: float) -> bool:
        slack = _EPOCH_ROUNDING * (step + earlier_step) + _PROPORTION_TOLERANCE * earlier_epoch * step
        is_in_proportion = abs(epoch * earlier_step - earlier_epoch * step) <= slack
        total = self.bars.training_total if self.last_placed else None
        return is_in_proportion or _follows_in_stream(step, epoch, earlier_step, earlier_epoch, total)

    def _counted(self, step: int | None, epoch: float, following: Printed | None) -> int | None:
        next_step = self.counter.following()
        next_epoch = following.epoch if following and "loss" in following.entry else None
        # An unannounced resume shows as epochs that are too far on for the count.
        if step and next_step and next_epoch and not self._follows(next_step, next_epoch, step, epoch):
            self.counter.interval = None
        return step if self.counter.interval else None

    def _due_for_evaluation(self, epoch: float) -> int | None:
        last_step, last_epoch = self.last_placed or (0, None)
        is_due = self.counter.eval_interval and last_step % self.counter.eval_interval == 0
        return last_step if is_due and epoch == last_epoch else None

    def _saved(self, epoch: float, saves: Sequence[Checkpoint]) -> int | None:
        """The step of the one save that was made at `epoch`, judging by a known step and its epoch."""
        known_step, known_epoch = self.last_placed or (self.pace or 0, 1)
        if self.pace is None or not 0 < known_step < _LONGEST_EPOCH_FOR_SAVES * known_epoch:
            return None
        pace = known_step / known_epoch
        slack = (_SHORT_UPDATES + pace * _EPOCH_ROUNDING / 2) * (1 + epoch / known_epoch)
        steps = {s.step for s in saves[-_SAVES_SEARCHED:] if s.step and abs(s.step - epoch * pace) <= slack}
        step = steps.pop() if len(steps) == 1 else None
        return step if step and step % (self.counter.eval_interval or 1) == 0 else None
