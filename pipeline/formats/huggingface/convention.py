"""What the Hugging Face Trainer means by the names and steps that it gives a tracker."""

import re
from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from pipeline.formats.huggingface.entries import (
    SUMMARY_KEYS,
    scoring_series,
    summary_series,
    training_name,
)
from pipeline.formats.trackers.convention import Clues, Convention, Placed, parted
from pipeline.formats.trackers.scalars import Scalars, steps_of
from pipeline.reading.splits import split_name
from pipeline.records import Points, Series, Track, closing_variant
from pipeline.regexes import Regex

# W&B gets the summary's keys as they are, and only in the run's summary.
_is_ending = re.compile(r"(train/)?total_flos").fullmatch
_is_loss = re.compile(r"(train/)?loss").fullmatch
_is_epoch = re.compile(r"(train/)?epoch").fullmatch
_is_scoring_time = re.compile(r"(eval|test)[/_](.+_)?runtime").fullmatch


class HuggingFaceConvention(Convention):
    """TensorBoard and W&B get `eval/loss` and `train/loss`; MLflow, the Trainer's own keys."""

    precedence = 1
    settings_tags = ("args/text_summary",)
    first_epoch = 1
    has_fractional_epochs = True
    _SETTINGS = ("learning_rate", "per_device_train_batch_size", "gradient_accumulation_steps", "seed")
    _EVALUATION_SPEED = Regex(r"(eval|test)[/_](.+_)?(samples|steps)_per_second")

    def is_shown_by(self, clues: Clues) -> bool:
        return (
            "logging_first_step" in clues.params
            or not clues.names.isdisjoint(("total_flos", "train/total_flos"))
            or any(map(self._EVALUATION_SPEED.fullmatch, clues.names))
        )

    def describe(self, track: Track, by_name: Mapping[str, Points]) -> None:
        super().describe(track, by_name)
        track.settings = {name: track.params[name] for name in self._SETTINGS if name in track.params}

    @staticmethod
    def _key(name: str) -> str:
        return re.sub(r"^(eval|test)/", r"\1_", name.removeprefix("train/"))

    def series(self, name: str, points: Points, scalars: Scalars) -> Series | None:
        if (key := self._key(name)) in ("epoch", "global_step"):
            return None
        # Only `eval_<set>_runtime` shows where the name of a set ends.
        runtimes = (f"{name[: word_end.start()]}_runtime" for word_end in re.finditer("_", name))
        nearby = [self._key(r) for r in runtimes if not np.isnan(scalars.at_same_step(r, points[:1])[0])]
        scored = () if key in SUMMARY_KEYS else scoring_series([key, *nearby])
        if scored and scored[0].raw_name == key:
            return msgspec.structs.replace(scored[0], raw_name=name)
        if split_name(key)[0] in ("valid", "test"):  # From a callback of the user's.
            return super().series(name, points, scalars)
        return Series("train", name, training_name(key))

    def place(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        name, steps = series.raw_name, steps_of(points)
        points = replace(points, epoch=self.epochs(points, scalars))
        if (key := self._key(name)) in (*SUMMARY_KEYS, "total_flos"):
            # With token counting on, ordinary entries have some of the summary's keys too.
            is_last = scalars.after(name, points).step != steps
            is_summary = is_last & ~np.isnan(scalars.at_same_step(_is_ending, points))
            yield from parted(series, points, is_summary, name=summary_series(key).name, is_summary=True)
        elif series.split == "train":
            yield series, points
        else:
            is_alone = scalars.stands_alone(name, points, _is_loss)
            for own, part in self._by_set(series, points, scalars):
                yield from _by_closing(own, part, scalars, is_alone)

    def _by_set(self, series: Series, points: Points, scalars: Scalars) -> Placed:
        """TRL adds its keys to the end of each set's entry, without the name of the set."""
        if not series.dataset:
            entry_start = np.nan_to_num(scalars.before(_is_epoch, points).record, nan=-1)
            timed = scalars.before(_is_scoring_time, points, or_beside=True)
            owners = np.where(
                (timed.record > entry_start) & (timed.step == steps_of(points)), timed.record, -1
            )
            is_left = np.ones(len(points), bool)
            for runtime in scalars.names(_is_scoring_time):
                is_own = is_left & (scalars.before(runtime, points, or_beside=True).record == owners)
                scored = scoring_series([self._key(series.raw_name), self._key(runtime)])[0]
                if is_own.any() and scored.raw_name == self._key(series.raw_name):
                    yield msgspec.structs.replace(scored, raw_name=series.raw_name), points[is_own]
                    is_left &= ~is_own
            points = points[is_left]
        yield series, points

    def levels_up(self, run_dir: str) -> int:
        """Each launch logs to `runs/<date>_<host>`. For plain PyTorch, that folder is a whole run."""
        return 2 if re.search(r"/runs/[^/]+_\d\d-\d\d-\d\d_[^/]*$", run_dir) else 0

    def summary(self, name: str, tracker: str) -> Series | None:
        """The closing `train_loss` is the mean of `loss`, not its last value."""
        if tracker == "mlflow":
            return summary_series(name) if name in (*SUMMARY_KEYS, "total_flos") else None
        is_summary = (key := name.removeprefix("train/")) != name and key in SUMMARY_KEYS
        return msgspec.structs.replace(summary_series(key), raw_name=name) if is_summary else None


def _by_closing(series: Series, points: Points, scalars: Scalars, is_alone: bool) -> Placed:
    """Gives each `evaluate()` after training its own variant."""
    ending = scalars.before(_is_ending, points)
    is_closing = (ending.step == steps_of(points)) | is_alone
    # Only this set's points are counted, as the sets may share a name.
    own = Scalars({series.raw_name: points}) if series.dataset not in series.raw_name else scalars
    nth = own.n_repeats(series.raw_name, points, ending.record) + 1
    yield series, points[~is_closing]
    for n in np.unique(nth[is_closing]).tolist():
        yield msgspec.structs.replace(series, variant=closing_variant(n)), points[is_closing & (nth == n)]
