"""Turns the entries that the Hugging Face Trainer logs into series, wherever they were written."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from pipeline.reading.cells import cell_number
from pipeline.reading.entries import Entry, Group, add_in_order, grouped
from pipeline.reading.lines import Line
from pipeline.reading.output import Output
from pipeline.reading.splits import split_name
from pipeline.records import Integers, Points, Series, Split, closing_variant
from pipeline.regexes import Regex

_POSITION_KEYS = ("step", "epoch", "logged_at")
SUMMARY_KEYS = {
    *("train_loss", "train_runtime", "train_samples", "train_samples_per_second"),
    *("train_steps_per_second", "train_tokens_per_second"),
}
_TRAINING_NAMES = {
    "learning_rate": "lr",
    "learning_rate[0]": "lr",
    "train_runtime": "elapsed_time",
    "train_loss": "train_set_loss",
}
_SCORING_PREFIX = Regex(r"(eval|test|predict|val|valid|validation|dev)[_/](?=.)")
_DURATION_PART = Regex(r"(?<![\d.])(\d{1,9}(?:\.\d+)?)([dhms])", re.ASCII)
_SECONDS_IN = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_EARLIER_SUMMARY = -1

Kind = Literal["training", "scoring", "summary"]


class _Shape(NamedTuple):
    kind: Kind
    series: tuple[Series, ...]


class TrainerEntries(msgspec.Struct):
    """Keep one as a field of a streaming reader, and give it the entries in file order.

    An entry's `step`, `epoch` and `logged_at` (seconds since 1970) place it; each may be absent.
    """

    names: dict[str, str] = {}
    """The Trainer's own keys for those that a wrapper renames in training entries."""
    summary_has_flos: bool = False
    """Set where it is known. A callback's scores on the training set look like a summary without."""
    is_finished: bool = False
    """The summary has been logged, and no training since."""
    n_scorings: dict[str, int] = {}
    """How often each series has been scored since the summary."""
    numeric_keys: set[str] = set()

    def add(self, entries: Sequence[tuple[Line, Entry]], out: Output, track: str = "") -> None:
        records = np.array([line.record for line, _ in entries], np.int64)
        lines = np.array([line.number for line, _ in entries], np.int64)
        groups = grouped([entry for _, entry in entries], records, lines, self.numeric_keys, out)
        self.add_groups(groups, out, track)

    def add_groups(
        self, groups: Sequence[Group], out: Output, track: str = "", endings: Sequence[Integers] = ()
    ) -> None:
        """Also marks the track finished at a summary, and not so when training goes on.

        `endings` are records that stand for a summary, in a log that leaves its figures out.
        """
        was_finished = self.is_finished
        add_in_order(self._points_of(groups, endings), out, track)
        out.track(track).has_fractional_epochs = True
        out.track(track).first_epoch = 1
        if self.is_finished != was_finished:
            out.track(track).outcome = "finished" if self.is_finished else None

    def _points_of(
        self, groups: Sequence[Group], endings: Sequence[Integers]
    ) -> Iterator[tuple[Series, Points]]:
        renamed = tuple(self.names.items())
        shaped = [(group, _shape(tuple(group.numbers), self.summary_has_flos, renamed)) for group in groups]
        summary_before = self._summary_lookup(shaped, endings)
        late = []
        for group, shape in shaped:
            if shape.kind == "scoring" and (summaries := summary_before(group.records)).any():
                rows = np.flatnonzero(summaries)
                late += [(int(summaries[row]), group[np.array([row])], shape) for row in rows]
                group = group[summaries == 0]
            yield from _points(group, shape.series)

        counts = {_EARLIER_SUMMARY: self.n_scorings}
        for summary, group, shape in sorted(late, key=lambda item: int(item[1].records[0])):
            yield from _points(group, _after_training(shape.series, counts.setdefault(summary, {})))
        last_summary = int(summary_before(np.array([np.iinfo(np.int64).max]))[0])
        self.is_finished, self.n_scorings = last_summary != 0, counts.get(last_summary, {})

    def _summary_lookup(
        self, shaped: Sequence[tuple[Group, _Shape]], endings: Sequence[Integers]
    ) -> Callable[[Integers], Integers]:
        """A function that gives, for each record, that of the last summary, or 0 if training followed it."""
        records = [np.array([-1]), *endings]
        summaries = [np.array([_EARLIER_SUMMARY if self.is_finished else 0]), *endings]
        for group, shape in shaped:
            if shape.kind == "summary" or (shape.kind == "training" and "loss" in group.numbers):
                records.append(group.records)
                summaries.append(group.records * (shape.kind == "summary"))
        order = np.argsort(joined := np.concatenate(records))
        marks, latest = joined[order], np.concatenate(summaries)[order]
        return lambda wanted: latest[np.searchsorted(marks, wanted) - 1]


def _after_training(series: Sequence[Series], n_scorings: dict[str, int]) -> list[Series]:
    """Gives the series the next `after_training` variant: a second `evaluate()` is often of another set."""
    moved = []
    for one in series:
        key = f"{one.dataset}/{one.raw_name}"
        nth = n_scorings[key] = n_scorings.get(key, 0) + 1
        moved.append(msgspec.structs.replace(one, variant=closing_variant(nth)))
    return moved


def _points(group: Group, series: Sequence[Series]) -> Iterator[tuple[Series, Points]]:
    step, epoch, time = map(group.numbers.get, _POSITION_KEYS)
    for one in series:
        yield one, group.points(one.raw_name, step=step, epoch=epoch, time=time)


@lru_cache(maxsize=1024)
def _shape(keys: tuple[str, ...], summary_has_flos: bool, renamed: tuple[tuple[str, str], ...]) -> _Shape:
    keys = tuple(key for key in keys if key not in _POSITION_KEYS)
    # TRL's PPO logs no plain loss, and its `val/` keys are about the value function.
    is_ppo = "objective/kl" in keys
    if "loss" not in keys and not is_ppo:
        if _is_summary(keys, summary_has_flos):
            return _Shape("summary", tuple(map(summary_series, keys)))
        if scores := scoring_series(keys):
            return _Shape("scoring", scores)
    names = _TRAINING_NAMES | dict(renamed)
    series = (
        _scored(key, prefix[1])
        if (prefix := _SCORING_PREFIX.match(key)) and not is_ppo
        else Series("train", key, names.get(key) or key.removeprefix("train_"))
        for key in keys
    )
    return _Shape("training", tuple(series))


def _is_summary(keys: tuple[str, ...], summary_has_flos: bool) -> bool:
    if "train_runtime" not in keys or any(map(_SCORING_PREFIX.match, keys)):
        return False
    if "total_flos" in keys:
        return True
    # An evaluation puts its loss first; the summary, last.
    is_ordered_as_evaluation = keys[0] == "train_loss" and "train_samples_per_second" in keys
    has_scores = any(
        key.startswith("train_") and key not in SUMMARY_KEYS and "_mem_" not in key for key in keys
    )
    return not (summary_has_flos or is_ordered_as_evaluation or has_scores)


def _seconds(duration: str) -> float | None:
    """Reads `1h 2m 3s` and `1:02:03`."""
    parts = _DURATION_PART.findall(duration)
    return sum(float(n) * _SECONDS_IN[unit] for n, unit in parts) if parts else cell_number(duration, ".")


def as_trainer_group(group: Group, step_key: str, progress_keys: Sequence[str]) -> Group:
    """A wrapper's entries with the Trainer's `step`, and with `elapsed_time` in seconds."""
    numbers = {key: column for key, column in group.numbers.items() if key not in progress_keys}
    if "loss" in numbers and "elapsed_time" in group.texts:
        numbers["elapsed_time"] = np.array([*map(_seconds, group.texts["elapsed_time"])], np.float64)
    return replace(group, numbers={**numbers, "step": group.numbers[step_key]})


def training_name(key: str) -> str:
    return _TRAINING_NAMES.get(key) or key.removeprefix("train_")


def summary_series(key: str) -> Series:
    name = "mean_loss" if key == "train_loss" else key.removeprefix("train_")
    return Series("train", key, f"run_{name}", is_summary=True)


def scoring_series(keys: Sequence[str]) -> tuple[Series, ...]:
    """The scores among `keys`. Only `<prefix>_runtime` shows where a set's name ends."""
    prefixes = [key.removesuffix("_runtime") for key in keys if key.endswith("_runtime")]
    if any(map(_SCORING_PREFIX.match, keys)) or "train_loss" not in keys:
        # With token counting on, every entry tells the time spent training.
        prefixes = [prefix for prefix in prefixes if prefix != "train"]
    prefixes.sort(key=len, reverse=True)
    found = []
    for key in keys:
        if prefix := next((p for p in prefixes if key.startswith(f"{p}_")), None):
            found.append(_scored(key, prefix))
        elif word := _SCORING_PREFIX.match(key):
            # TRL leaves the set's name out of the keys that it adds to a set's entry.
            owners = [p for p in prefixes if p.startswith(word[0])]
            dataset = _split_and_set(owners[0])[1] if len(owners) == 1 else ""
            found.append(_scored(key, word[1], dataset))
    return tuple(found)


def _split_and_set(prefix: str) -> tuple[Split, str]:
    if word := _SCORING_PREFIX.match(f"{prefix}_ "):
        return split_name(word[1])[0] or "valid", prefix[word.end() :]
    split, rest = split_name(prefix)
    return split or "valid", "" if split and rest == prefix else rest


def _scored(key: str, prefix: str, dataset: str = "") -> Series:
    split, own_dataset = _split_and_set(prefix)
    dataset = dataset or own_dataset
    # A metric from the `evaluate` library is often left in its own one-key dictionary.
    name = "/".join(dict.fromkeys(key[len(prefix) + 1 :].split("/")))
    if split == "train" or dataset in ("train", "training"):
        return Series("train", key, f"train_set_{name}")
    return Series(split, key, "n_examples" if name == "samples" else name, dataset)
