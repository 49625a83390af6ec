"""Keeps a small warehouse of today's format version, for later releases to open.

The logs are in fsspec's memory file system, so that the file holds no machine's paths.
"""

import json
import tempfile
from pathlib import Path

import zstandard

from pipeline import filesystem
from pipeline.store.migrations import migration_files
from tests.support.lab import Lab
from tests.support.logs import losses, steps, trainer_state, valid

WAREHOUSES = Path(__file__).with_name("warehouses")
ROOT = "memory://lab"
# Large enough for its reader's position to be stored.
GROWING = [*steps(1, 8000, 1, loss=0.5), valid(8000, wer=30.0)]


def write_logs(files):
    """Replaces whatever the root held."""
    backend = filesystem.backend("memory")
    if backend.exists(ROOT):
        backend.rm(ROOT, recursive=True)
    backend.pipe(f"{ROOT}/notes.md", b"")
    for name, content in files.items():
        text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
        backend.pipe(f"{ROOT}/{name}", text.encode())


def build(lab):
    """A run that is purged, one that overwrites its log, one with a bad record, and a user's table."""
    bad = [*steps(10, 30, lr=0.1, grad_norm=0.3), {"step": -1, "train_loss": 1.0}]
    kept = {"growing/log.jsonl": GROWING, "bad/log.jsonl": bad}
    purged = {"purged/trainer_state.json": trainer_state(losses(0.9, 0.4)), "purged/args.json": '{"seed": 7}'}
    write_logs(kept | purged | {"resumed/log.jsonl": [*steps(10, 50, loss=2.0), valid(50, loss=0.1)]})
    lab.refresh(ROOT)
    write_logs(kept | {"resumed/log.jsonl": [*steps(40, 70, loss=1.0), valid(70, loss=0.3)]})
    lab.refresh(ROOT)


def main():
    import duckdb

    with tempfile.TemporaryDirectory() as directory:
        lab = Lab(directory)
        build(lab)
        with duckdb.connect(lab.warehouse) as connection:
            connection.execute("create table notes as select 'purged' as run_id, 'shipped' as note")
        target = WAREHOUSES / f"v{len(migration_files())}.duckdb.zst"
        target.write_bytes(zstandard.compress(lab.warehouse.read_bytes(), 19))


if __name__ == "__main__":
    main()
