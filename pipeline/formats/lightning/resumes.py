"""Finds the training that a `version_N` folder of Lightning's carries on.

Counters that start late prove a resume, but no file names its source. So doubt leaves two runs.
"""

from collections.abc import Callable, Iterator, Sequence

from pipeline.metrics.positions import starts_afresh
from pipeline.reading.layout import Folder, Training
from pipeline.reading.settings import flatten, settings_if_readable
from pipeline.regexes import Regex
from pipeline.state.catalog import Mark

_VERSION = Regex(r"/version_(\d{1,18})$")

SavedAt = Callable[[Folder], list[tuple[int | None, int | None]]]
"""The step and epoch of each checkpoint in a folder."""


def version_of(directory: str) -> int | None:
    return int(match[1]) if (match := _VERSION.search(directory)) else None


def resumed_training(saved_at: SavedAt, later: Training, earlier: Sequence[Training]) -> Training | None:
    """Seeds that the hyper-parameters leave out look alike, so only one training may have got this far."""
    settings, start = _hyperparameters(later), later.outlines[0].start
    possible = []
    for training in earlier if settings else ():
        gaps, end = list(_gaps_from_saves(training, start, saved_at)), training.outlines[-1].end
        has_just_saved = any(0 < gap <= 1 for gap in gaps)
        # Its last save may lie up to one interval past its last record.
        has_reached = (start.step or 0) <= (end.step or 0) + 2 * _logging_interval(training)
        is_further = not starts_afresh(later.outlines[0], training.outlines[0])
        if is_further and (has_reached or has_just_saved) and _hyperparameters(training) == settings:
            is_in_last_epoch = (
                start.epoch is not None and end.epoch is not None and start.epoch >= int(end.epoch)
            )
            # A launch from an older checkpoint is a branch, which must not displace the later ones.
            leaves_off_there = all(gap > 0 for gap in gaps) and (is_in_last_epoch or has_just_saved)
            possible.append(training if leaves_off_there else None)
    return possible[0] if len(possible) == 1 else None


def _hyperparameters(training: Training) -> dict[str, str]:
    """Without `config.yaml`, in which a resumed launch differs by its `ckpt_path`."""
    found = (flatten(settings_if_readable(folder, "hparams.yaml")) for folder in training.folders)
    return next(filter(None, found), {})


def _logging_interval(training: Training) -> float:
    """In steps. They count from 0, so a lone first record closes one interval."""
    *_, before, step = -1, *(mark.step or 0 for mark in training.outlines[0].openings[0].marks[:2])
    return max(step - before, 1)


def _gaps_from_saves(training: Training, start: Mark, saved_at: SavedAt) -> Iterator[float]:
    """From each checkpoint to `start`: in logging intervals, or in epochs where its name has no step."""
    for step, epoch in (position for folder in training.folders for position in saved_at(folder)):
        if step is not None and start.step is not None:
            yield (start.step - step) / _logging_interval(training)
        elif epoch is not None and start.epoch is not None:
            yield int(start.epoch) - epoch
