"""In a lab drawn at random, every training is exactly one run, with its own best value.

`EPOCHAL_LAB_SEEDS=100` tries that many labs, and `make fuzz` tries ten.
"""

import json
import os
import random
import shutil
from datetime import UTC, datetime
from itertools import count

import pytest

from tests.support.lab import Lab
from tests.support.logs import EPOCH_ZERO, state_of

# Trainings with one seed share these, and so do all of a lab's.
WARM_UP = [9.8765, 8.7654, 7.6543, 6.9876, 6.5432, 6.1234, 5.9876, 5.8765]
CRASH = 'Traceback (most recent call last):\n  File "train.py", line 9\nRuntimeError: CUDA error\n'


def table(rows, planned):
    return "step,train_loss,val_loss\n" + "".join(f"{s},{t},{v or ''}\n" for s, _, t, v in rows)


def json_lines(rows, planned):
    entries = ({"step": s, "train_loss": t} | ({"val_loss": v} if v else {}) for s, _, t, v in rows)
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def speedrun(rows, planned):
    def line(step, name, value):
        return f"step:{step}/{planned} {name}_loss:{value:.4f} train_time:{step}ms step_avg:1.00ms\n"

    return "".join(line(s, "train", t) + (line(s, "val", v) if v else "") for s, _, t, v in rows)


def clocked(rows, planned):
    def lines(step, at, train, valid):
        clock = f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S},000 INFO"
        yield f"{clock} iter {step}: loss {train:.4f}, time 100.0ms, mfu 10.00%\n"
        yield f"{clock} step {step}: train loss {train:.4f}, val loss {valid:.4f}\n" if valid else ""

    return "".join(line for row in rows for line in lines(*row))


def printed(rows, planned):
    def lines(step, _, train, valid):
        yield f"{{'loss': {train}, 'learning_rate': 0.001, 'epoch': {step / 40}}}\n"
        yield f"{{'eval_loss': {valid}, 'eval_runtime': 1.0, 'epoch': {step / 40}}}\n" if valid else ""

    return "".join(line for row in rows for line in lines(*row))


def state(rows, planned):
    history = []
    for step, _, train, valid in rows:
        place = {"step": step, "epoch": step / 40}
        history += [{"loss": train, **place}, {"eval_loss": valid, **place}][: 1 + bool(valid)]
    return state_of(history, max_steps=planned)


SUFFIXES = {table: "csv", json_lines: "jsonl", speedrun: "txt", clocked: "out", printed: "log", state: "json"}
CONSOLES = (speedrun, clocked, printed)
SECOND_FORMATS = {table: json_lines, speedrun: table, clocked: json_lines, printed: state}
NAMES = ("train_seed{}", "run{}", "ctx{}", "slurm-900_{}", "slurm-{}", "lr{}e-4")


class RandomLab:
    def __init__(self, lab, rng):
        self.lab, self.rng = lab, rng
        self.clock, self.numbers = EPOCH_ZERO, count(101)
        self.folders = {}  # The best values of each one's trainings.
        self.purged_folders = []
        self.open_logs = []
        self.all_bests = []

    def rows(self, first, last, best=None):
        """A launch's steps, times and losses. `best` is its last validation."""
        for n in range(first, last + 1):
            self.clock += 60
            train = WARM_UP[n - 1] if n <= len(WARM_UP) else round(self.rng.uniform(2, 5), 4)
            valid = round(self.rng.uniform(2, 5), 4) if n > len(WARM_UP) and n % 2 == 0 else None
            yield 10 * n, self.clock, train, best if n == last and best else valid

    def write(self, path, text, mode="w"):
        self.clock += 600
        (path := self.lab.root / path).parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(text)
        os.utime(path, (self.clock, self.clock))

    def train(self):
        rng, number = self.rng, next(self.numbers)
        best, length = round(0.5 + number / 997, 4), rng.choice([16, 16, 20, 24])
        self.all_bests.append(best)
        if self.open_logs and rng.random() < 0.2:
            folder, path = rng.choice(self.open_logs)
            self.folders[folder].append(best)
            return self.write(path, speedrun(self.rows(1, length, best), 10 * length), "a")
        folder = f"sweep{number % 3}/exp{number}"
        if self.purged_folders and rng.random() < 0.5:
            folder = self.purged_folders.pop()
        elif self.folders and rng.random() < 0.6:
            folder = rng.choice(sorted(self.folders))
        name = rng.choice(NAMES).format(number) if folder in self.folders else "train"
        self.folders.setdefault(folder, []).append(best)
        writer = rng.choice(list(SUFFIXES))
        path, rows = f"{folder}/{name}.{SUFFIXES[writer]}", list(self.rows(1, length, best))
        story = "plain" if writer is state else rng.choice(["plain", "plain", "crash", "resume", "carry on"])
        if story == "crash" and writer in CONSOLES:
            crashed = writer(self.rows(1, rng.randint(10, 12)), 10 * length) + CRASH
            self.write(f"{folder}/{name}_job{number}1.{SUFFIXES[writer]}", crashed)
            path, rows = f"{folder}/{name}_job{number}2.{SUFFIXES[writer]}", list(self.rows(1, length, best))
        if story == "resume":
            rows = [*self.rows(1, 14, best / 2), *self.rows(11, length, best)]
        if story == "carry on":
            self.write(path, writer(rows[:12], 10 * length))
            return self.write(f"{folder}/{name}_resumed.{SUFFIXES[writer]}", writer(rows[12:], 10 * length))
        self.write(path, writer(rows, 10 * length))
        if writer in SECOND_FORMATS and story == "plain" and rng.random() < 0.5:
            other = SECOND_FORMATS[writer]
            self.write(
                f"{folder}/{rng.choice(['', f'out{number}/'])}{name}.{SUFFIXES[other]}",
                other(rows, 10 * length),
            )
        elif writer is speedrun:
            self.open_logs.append((folder, path))
        return None

    def _take(self):
        folder = self.rng.choice(sorted(self.folders))
        self.open_logs = [log for log in self.open_logs if log[0] != folder]
        return folder, self.folders.pop(folder)

    def move(self):
        folder, bests = self._take()
        self.folders[target := f"kept/best{next(self.numbers)}"] = bests
        os.renames(self.lab.root / folder, self.lab.root / target)

    def purge(self):
        folder, _ = self._take()
        shutil.rmtree(self.lab.root / folder)
        return folder


def best_values(lab, where="true"):
    return lab.column(f"select best_value from runs where {where} order by 1")


@pytest.mark.parametrize("seed", range(int(os.environ.get("EPOCHAL_LAB_SEEDS", 1))))
def test_every_training_is_one_run(lab, seed):
    drawn, keys = RandomLab(lab, random.Random(seed)), {}
    for turn in range(3):
        purged = [drawn.purge() for _ in range(2 if turn else 0)]
        for _ in range(2 if turn else 0):
            drawn.move()
        for _ in range(20):
            drawn.train()
        drawn.purged_folders += purged
        assert lab.refresh().warnings == []
        assert best_values(lab) == sorted(drawn.all_bests)
        assert keys.items() <= (keys := dict(lab.query("select best_value, run_key from runs"))).items()
    on_disk = sorted(best for bests in drawn.folders.values() for best in bests)
    assert best_values(lab, "not is_missing") == on_disk
    rebuilt = Lab(lab.directory / "rebuilt")
    rebuilt.refresh(lab.root)
    assert best_values(rebuilt) == on_disk
