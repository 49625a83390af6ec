"""Kills refreshes at random moments and starves them of disk, while a reader watches the warehouse.

    python -m tests.faults --kills 200 --seed 1

Lack of room is a limit on file size, unless --small-disk names a directory on a file system of its
own (such as a 64 MB tmpfs), which is then really filled.
"""

import argparse
import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import zstandard

from pipeline.config import Config, Warehouse
from pipeline.errors import EpochalError
from pipeline.refresh import refresh
from pipeline.store import migrations

WAREHOUSES = Path(__file__).parent / "compatibility/warehouses"
N_RUNS = 4
STEPS_A_ROUND = 50
MAX_FILLED_BYTES = 1 << 30
NO_ROOM = 3
# Each table tells separately which round of logging it holds, so half a refresh would show.
ROUNDS_SEEN = f"""
    select count(*) / {N_RUNS * STEPS_A_ROUND} from metrics where split = 'train' and metric = 'loss'
    union select count(*) / {N_RUNS} from evaluations
    union select last_step / {STEPS_A_ROUND} from runs
    union select round(1 / value) from leaderboard
"""

processes = multiprocessing.get_context("forkserver")
# All that a refresh imports on its way, so that a kill meets it at work.
processes.set_forkserver_preload([__name__, "pipeline.refresh.update", "pandas"])


def published_round(path):
    with duckdb.connect(path, read_only=True) as connection:
        seen = connection.execute(ROUNDS_SEEN).fetchall()
    assert len(seen) == 1, f"the tables disagree: {seen}"
    return seen[0][0]


def read_in_a_loop(path, stop, n_reads, pause_s):
    """Reads after each pause, and at once whenever the file changes."""
    latest, seen, due = 0, None, 0
    while not stop.wait(0.01):
        status = path.stat()
        if (state := (status.st_ino, status.st_size, status.st_mtime_ns)) == seen and time.monotonic() < due:
            continue
        previous, latest = latest, published_round(path)
        assert latest >= previous, "the warehouse went back in time"
        n_reads.value += 1
        seen, due = state, time.monotonic() + pause_s


def refresh_in_child(config, events, max_file_bytes):
    os.setpgid(0, 0)
    if max_file_bytes is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    try:
        events.send("start")
        refresh(config, progress=lambda stage, *_: stage == "publish" and events.send(stage))
    except EpochalError as error:
        sys.exit(NO_ROOM if "There is no room in" in str(error) else str(error))


class Trial:
    def __init__(self, root, warehouse):
        self.root, self.warehouse = root, warehouse
        self.config = Config(roots=(str(root),), warehouse=Warehouse(str(warehouse)))
        self.round = 0
        self.seconds_from = {}

    def log_a_round(self):
        steps = range(self.round * STEPS_A_ROUND + 1, (self.round + 1) * STEPS_A_ROUND + 1)
        self.round += 1
        records = [{"step": step, "train_loss": 1 / step} for step in steps]
        records.append({"step": steps[-1], "val_loss": 1 / self.round})
        for run in range(N_RUNS):
            log = self.root / f"run{run}" / "metrics.jsonl"
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("a") as file:
                file.writelines(json.dumps(record | {"lr": run + 1}) + "\n" for record in records)

    @contextmanager
    def refreshing(self, max_file_bytes=None):
        """Gives the process, and a function that waits for its `start` or its `publish`."""
        events, sender = processes.Pipe(duplex=False)
        process = processes.Process(target=refresh_in_child, args=(self.config, sender, max_file_bytes))
        process.start()
        sender.close()

        def reach(event):
            while events.recv() != event:
                pass

        with events:
            yield process, reach
            process.join(300)
        assert process.exitcode is not None, "a refresh hangs"

    def recover(self):
        """An undisturbed refresh, which also shows how long one takes."""
        reached = {}
        is_behind = not self.warehouse.exists() or published_round(self.warehouse) < self.round
        with self.refreshing() as (process, reach):
            for event in ("start", "publish") if is_behind else ():
                reach(event)
                reached[event] = time.monotonic()
        self.seconds_from |= {event: time.monotonic() - moment for event, moment in reached.items()}
        assert process.exitcode == 0
        assert published_round(self.warehouse) == self.round
        assert {path.suffix for path in self.warehouse.parent.iterdir()} == {".duckdb", ".lock"}

    def kill(self, chance):
        # Publishing is the shortest stage and the riskiest, so half of the kills aim at it.
        event = chance.choice(["start", "publish"])
        with self.refreshing() as (process, reach):
            reach(event)
            time.sleep(chance.uniform(0, self.seconds_from[event]))
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        assert process.exitcode in (0, -signal.SIGKILL)
        found = published_round(self.warehouse)
        assert found in (self.round - 1, self.round)
        if process.exitcode == 0:
            return "finished before the kill"
        return f"killed, {'new' if found == self.round else 'old'} snapshot"

    def starve(self, room_bytes, is_disk_filled):
        ballast = self.warehouse.with_name("ballast")
        if is_disk_filled:
            ballast.write_bytes(bytes(max(0, shutil.disk_usage(ballast.parent).free - room_bytes)))
        with self.refreshing(None if is_disk_filled else room_bytes) as (process, _):
            pass
        ballast.unlink(missing_ok=True)
        assert process.exitcode in (0, NO_ROOM)
        assert published_round(self.warehouse) == self.round - (process.exitcode == NO_ROOM)
        return "no room, old snapshot" if process.exitcode else "enough room"


def inject_faults(directory, *, n_kills, n_starvations, seed, small_disk=None, reader_pause_s=0.05):
    """Raises if a promise is broken, and otherwise counts what happened."""
    chance, tally = random.Random(seed), Counter()
    trial = Trial(directory / "logs", (small_disk or directory) / "warehouse" / "lab.duckdb")
    trial.log_a_round()
    trial.recover()
    stop, n_reads = processes.Event(), processes.Value("q")
    reader = processes.Process(target=read_in_a_loop, args=(trial.warehouse, stop, n_reads, reader_pause_s))
    reader.start()
    try:
        while tally["killed, old snapshot"] + tally["killed, new snapshot"] < n_kills:
            trial.log_a_round()
            tally[trial.kill(chance)] += 1
            trial.recover()
        for index in range(n_starvations):
            trial.log_a_round()
            share = 2 * (index + chance.random()) / n_starvations
            tally[trial.starve(int(share * trial.warehouse.stat().st_size), bool(small_disk))] += 1
            trial.recover()
    finally:
        stop.set()
        reader.join()
    assert reader.exitcode == 0, "the reader met an error"
    tally["whole snapshots read"] = n_reads.value
    return tally


def migrate_and_die(config, delay_s):
    """Is killed this long after its first migration has run, and before that one is recorded as done."""
    write_meta = migrations.write_meta

    def arm(*arguments):
        signal.setitimer(signal.ITIMER_REAL, delay_s) if delay_s else os.kill(os.getpid(), signal.SIGKILL)
        migrations.write_meta = write_meta
        write_meta(*arguments)

    # Python sets no handler for the alarm, so it ends the process as abruptly as a kill.
    migrations.write_meta = arm
    refresh(config)


def kill_migrations(directory, delays_s):
    """Kills the first refresh of the oldest released warehouse, once for each delay. Counts as above."""
    (root := directory / "empty").mkdir()
    path, tally = directory / "old.duckdb", Counter()
    config = Config(roots=(str(root),), warehouse=Warehouse(str(path)))
    released = zstandard.decompress((WAREHOUSES / "v1.duckdb.zst").read_bytes())

    def points():
        with duckdb.connect(path, read_only=True) as connection:
            return connection.execute("from metrics order by all").fetchall()

    for delay_s in delays_s:
        path.write_bytes(released)
        before = points()
        (process := processes.Process(target=migrate_and_die, args=(config, delay_s))).start()
        process.join(300)
        assert process.exitcode in (0, -signal.SIGKILL, -signal.SIGALRM)
        tally[f"migration {'killed, file untouched' if path.read_bytes() == released else 'published'}"] += 1
        assert points() == before
        refresh(config)
        assert (points(), path.read_bytes() != released) == (before, True)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--starvations", type=int, default=20)
    parser.add_argument("--migrations", type=int, default=20, help="kills during and after a migration")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > MAX_FILLED_BYTES:
        parser.error("--small-disk is on a file system of over 1 GB, which this script will not fill")
    with tempfile.TemporaryDirectory() as logs, tempfile.TemporaryDirectory(dir=options.small_disk) as disk:
        tally = inject_faults(
            Path(logs),
            n_kills=options.kills,
            n_starvations=options.starvations,
            seed=options.seed,
            small_disk=options.small_disk and Path(disk),
        )
        tally += kill_migrations(Path(logs), [0, *(0.002 * 1.4**n for n in range(options.migrations - 1))])
    for outcome, count in sorted(tally.items()):
        print(f"{count:7,} {outcome}")


if __name__ == "__main__":
    main()
