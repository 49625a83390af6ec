"""Joins the `version_N` folder that Lightning opens on a resume to the training that it carries on.

Counters that start late prove a resume, but no file names its source. So doubt leaves two runs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from pipeline import filesystem
from pipeline.discovery.dependencies import folder_for_grouping
from pipeline.discovery.listing import Listing
from pipeline.formats.lightning.layout import hyperparameters, named_positions, version_of
from pipeline.grouping.outlines import starts_afresh
from pipeline.reading.layout import Folder
from pipeline.reading.settings import BadSettings
from pipeline.state.catalog import Mark, Outline, TrackEntry


def version_directories(entries: Iterable[TrackEntry]) -> list[str]:
    """A run has several once it has resumed, or where each of its loggers opens one."""
    versions = {entry.home: version_of(entry.home) for entry in entries}
    return [home for _, home in sorted((n, home) for home, n in versions.items() if n is not None)]


@dataclass
class _Training:
    group: list[TrackEntry]
    outlines: list[Outline]
    """Of its files that have a training curve with steps, launch after launch."""
    folders: list[Folder]

    @property
    def start(self) -> Mark:
        return self.outlines[0].start

    @property
    def end(self) -> Mark:
        return self.outlines[-1].end

    @property
    def logging_interval(self) -> float:
        """In steps. They count from 0, so a lone first record closes one interval."""
        *_, before, step = -1, *(mark.step or 0 for mark in self.outlines[0].openings[0].marks[:2])
        return max(step - before, 1)

    def hyperparameters(self) -> dict[str, str]:
        with suppress(BadSettings):  # Validation warns of it.
            return next(filter(None, map(hyperparameters, self.folders)), {})
        return {}

    def gaps_from_saves(self, start: Mark) -> Iterator[float]:
        """From each checkpoint to `start`: in logging intervals, or in epochs where its name has no step."""
        for step, epoch in (position for folder in self.folders for position in named_positions(folder)):
            if step is not None and start.step is not None:
                yield (start.step - step) / self.logging_interval
            elif epoch is not None and start.epoch is not None:
                yield int(start.epoch) - epoch


def join_resumed(groups: list[list[TrackEntry]], listing: Listing) -> list[list[TrackEntry]]:
    """Adds each resumed launch to its training's group, and returns the groups that remain."""
    trainings = filter(None, (_training(group, listing) for group in groups))
    by_parent: dict[str, list[_Training]] = defaultdict(list)
    by_run: dict[str | None, _Training] = {}
    for training in sorted(trainings, key=lambda training: version_of(training.folders[0].path) or 0):
        parent = filesystem.parent(training.folders[0].path)
        run_ids = sorted({entry.run_id for entry in training.group if entry.run_id})
        source = None
        if not any(starts_afresh(outline, Outline()) for outline in training.outlines):
            # What was joined stays joined when the files that showed it are purged.
            source = next(filter(None, map(by_run.get, run_ids)), None) or _source(
                training, by_parent[parent]
            )
        if source:
            source.group += training.group
            source.outlines += training.outlines
            source.folders += training.folders
            training.group.clear()
        else:
            for parent in {filesystem.parent(folder.path) for folder in training.folders}:
                by_parent[parent].append(training)
        by_run |= dict.fromkeys(run_ids, source or training)
    return [group for group in groups if group]


def _training(group: list[TrackEntry], listing: Listing) -> _Training | None:
    outlines = [
        entry.outline
        for entry in group
        if entry.track.framework == "lightning"
        and entry.outline.start.step is not None
        and entry.outline.openings[0].curve[0] == "train"
    ]
    folders = [folder_for_grouping(path, listing) for path in version_directories(group)]
    return _Training(group, outlines, folders) if outlines and folders else None


def _source(later: _Training, earlier: list[_Training]) -> _Training | None:
    """Seeds that the hyper-parameters leave out look alike, so only one training may have got this far."""
    settings = later.hyperparameters()
    possible = [
        training
        for training in (earlier if settings else ())
        if not starts_afresh(later.outlines[0], training.outlines[0])
        and (_has_reached(training, later.start) or _has_saved_just_before(training, later.start))
        and training.hyperparameters() == settings
    ]
    return possible[0] if len(possible) == 1 and _leaves_off_at(possible[0], later.start) else None


def _has_reached(training: _Training, start: Mark) -> bool:
    # Its last save may lie up to one interval past its last record.
    return (start.step or 0) <= (training.end.step or 0) + 2 * training.logging_interval


def _has_saved_just_before(training: _Training, start: Mark) -> bool:
    return any(0 < gap <= 1 for gap in training.gaps_from_saves(start))


def _leaves_off_at(training: _Training, start: Mark) -> bool:
    """A launch from an older checkpoint is a branch, which must not displace the training's later ones."""
    if any(gap <= 0 for gap in training.gaps_from_saves(start)):
        return False
    last_epoch = training.end.epoch
    is_in_last_epoch = start.epoch is not None and last_epoch is not None and start.epoch >= int(last_epoch)
    return is_in_last_epoch or _has_saved_just_before(training, start)
