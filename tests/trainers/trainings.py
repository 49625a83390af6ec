"""The trainings to run, and what their frameworks reported of them."""

import json
import os
import signal
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

N_EXAMPLES, BATCH_SIZE, N_EPOCHS = 96, 8, 8
STEPS_PER_EPOCH = N_EXAMPLES // BATCH_SIZE
HALFWAY = 4 * STEPS_PER_EPOCH + 9
SEEDS = (1, 2, 3)
KILLED_SEED = 2


@dataclass(frozen=True)
class Training:
    framework: str
    setup: str
    """Trainings of one setup differ only in seed."""
    seed: int

    @property
    def is_killed(self):
        return self.seed == KILLED_SEED

    @property
    def selects_on(self):
        return "accuracy" if self.setup in ("best", "tensorboard") else "loss"

    def __str__(self):
        return f"{self.framework}-{self.setup}-{self.seed}"


SETUPS = {
    "huggingface": ("plain", "best", "console", "verbose", "sets"),
    "lightning": ("csv", "tensorboard", "together", "apart", "named"),
}
TRAININGS = [Training(name, setup, seed) for name in SETUPS for setup in SETUPS[name] for seed in SEEDS]


@dataclass(frozen=True)
class Launch:
    """One process's part of a training."""

    training: Training
    root: Path
    journal: Path
    """Outside the root. The framework's own hooks report to it."""
    supervisor: Connection | None
    """None for the launch that resumes."""

    @property
    def directory(self):
        return self.root / self.training.framework / self.training.setup

    def report(self, **event):
        with self.journal.open("a") as file:
            print(json.dumps(event), file=file)

    def reach(self, step):
        """Halfway, the process dies or waits, so that the daemon also sees every training unfinished."""
        if step == HALFWAY and self.supervisor and not self.supervisor.closed:
            if self.training.is_killed:
                os.kill(os.getpid(), signal.SIGKILL)
            self.supervisor.send("halfway")
            self.supervisor.recv()
            self.supervisor.close()


def reported(journal, *kinds):
    return [event for event in map(json.loads, journal.read_text().splitlines()) if event.keys() & kinds]
