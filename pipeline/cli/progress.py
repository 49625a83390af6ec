"""The progress bar of a refresh, drawn only on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.state.tally import Progress, Stage, no_progress

LABELS: dict[Stage, str] = {
    "discover": "Finding logs",
    "parse": "Reading logs",
    "validate": "Validating runs",
    "model": "Building tables",
    "publish": "Publishing",
}


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import console, progress

    columns = ("{task.description:<15}", progress.BarColumn(), progress.TaskProgressColumn())
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        tasks: dict[Stage, progress.TaskID] = {}

        def advance(stage: Stage, done: int, total: int) -> None:
            if stage not in tasks:
                for earlier in tasks.values():
                    bar.update(earlier, visible=False)
                tasks[stage] = bar.add_task(LABELS[stage], total=None)
            bar.update(tasks[stage], completed=done, total=total or None, visible=True)

        yield advance
