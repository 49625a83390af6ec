"""Runs a layout on a directory of made-up files."""

import os
from types import SimpleNamespace

from pipeline.reading.layout import Evaluation
from tests.support.reading import folder_of, write


def placed(layout, directory, names, evaluations=(), ages=None):
    """Each checkpoint's (step, epoch), by its path in `directory`. `ages` are in seconds."""
    for name in names:
        path = write(directory, {name: b"weights"})
        os.utime(path, (1.7e9, 1.7e9 - (ages or {}).get(name, 0)))
    history = SimpleNamespace(evaluations=lambda: [Evaluation(*e) for e in evaluations])
    found = filter(None, layout.find_checkpoints(folder_of(directory, layout.weight_suffixes), history))
    return {os.path.relpath(c.path, directory): (c.step, c.epoch) for c in found}
