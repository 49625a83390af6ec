"""Asks a framework that opens a numbered folder for each launch which training a launch resumed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pipeline.grouping.evidence import Pair, Surroundings, Tracks, frameworks
from pipeline.metrics.positions import starts_afresh
from pipeline.reading.layout import Layout, Training
from pipeline.state.catalog import Outline, TrackEntry


def launch_directories(tracks: Tracks, layout: Layout) -> list[str]:
    """A run has several once it has resumed, or where each of its loggers opens one."""
    numbers = {entry.home: layout.launch_number(entry.home) for entry in tracks}
    return [home for _, home in sorted((n, home) for home, n in numbers.items() if n is not None)]


def resumed_launches(runs: Sequence[Tracks], around: Surroundings) -> Iterator[Pair]:
    launches = []
    for run in runs:
        for framework in frameworks(run):
            layout = around.layout(framework)
            logs = [e for e in run if e.outline.has_training and e.outline.start.step is not None]
            if logs and (homes := launch_directories(run, layout)):
                training = Training([e.outline for e in logs], [*map(around.folder, homes)])
                launches.append((layout.launch_number(homes[0]) or 0, layout, logs[0], training))
    beside: dict[str, list[Training]] = defaultdict(list)
    stored: dict[str | None, Training] = {}
    first_logs: dict[Training, TrackEntry] = {}
    for _, layout, log, training in sorted(launches, key=lambda launch: launch[0]):
        source = None
        if not any(starts_afresh(outline, Outline()) for outline in training.outlines):
            with around.contained(log.home):
                # What was joined stays joined when the files that showed it are purged.
                source = stored.get(log.run_id)
                source = source or layout.resumes(training, beside[training.folders[0].parent.path])
        if source:
            source.outlines += training.outlines
            source.folders += training.folders
            yield Pair(first_logs[source], log, around)
        else:
            first_logs[training] = log
            for parent in {folder.parent.path for folder in training.folders}:
                beside[parent].append(training)
        if log.run_id:
            stored[log.run_id] = source or training
