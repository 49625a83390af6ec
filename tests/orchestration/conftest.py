import os
import shutil
import tempfile

import pytest

from tests.support.lab import Lab

MEMORY = "/dev/shm"


@pytest.fixture
def lab(tmp_path):
    """In memory where there is room, since Dagster waits for the disk a thousand times in each run."""
    has_room = os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 1 << 30
    with tempfile.TemporaryDirectory(dir=MEMORY if has_room else tmp_path) as directory:
        yield Lab(directory)


@pytest.fixture
def train(lab):
    def train(name, *losses):
        records = [
            {"step": step, "train_loss": loss, "val_loss": loss} for step, loss in enumerate(losses, 1)
        ]
        lab.write(f"{name}/metrics.jsonl", records)

    return train
