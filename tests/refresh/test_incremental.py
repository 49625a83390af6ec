"""A refresh costs what changed, and gives what a build from nothing would."""

import json
import random
import shutil
from unittest.mock import patch

from pipeline.parsing import file_versions
from pipeline.reading import passes
from pipeline.refresh import workspace
from pipeline.state import spool
from pipeline.store.connection import attached, rows
from tests.support.lab import Lab
from tests.support.logs import EPOCH_ZERO, fairseq2, state_of, steps, train, trainer_state, valid
from tests.support.stories import ALONE, Stories

story = Stories()
TABLES = {
    "runs": "* exclude (run_key, status)",
    **dict.fromkeys(("metrics", "superseded_metrics", "epoch_metrics", "epochs", "evaluations"), "*"),
    **dict.fromkeys(("checkpoints", "best_checkpoints", "leaderboard", "group_leaderboard"), "*"),
    **dict.fromkeys(("params", "rejected_records"), "*"),
}
# A caveat may quote a better value that was overwritten.
CAVEATS = "[c for c in string_split(coalesce(caveat, ''), '; ') if c != '' and c not like 'a fresh start%']"
APART_FROM_HISTORY = {name: columns for name, columns in TABLES.items() if name != "superseded_metrics"} | {
    "runs": "* exclude (run_key, status, n_attempts, last_activity_at, started_at, duration_s)",
    "epochs": "* exclude (duration_s)",
    **dict.fromkeys(("leaderboard", "group_leaderboard"), f"* replace ({CAVEATS} as caveat)"),
}


def contents(lab, tables):
    def cell(value):
        return f"{value:.9g}" if isinstance(value, float) else str(value)

    with attached(lab.warehouse, read_only=True, is_brief=True) as connection:
        return {
            table: sorted(tuple(map(cell, row)) for row in rows(connection, f"select {columns} from {table}"))
            for table, columns in tables.items()
        }


def rebuilt(lab, tables):
    fresh = Lab(lab.directory / "fresh")
    shutil.rmtree(fresh.warehouse.parent, ignore_errors=True)
    fresh.config_file = lab.config_file
    fresh.refresh(lab.root)
    return contents(fresh, tables)


class Training:
    """A run that can be trained on, resumed or started afresh, in one of three formats."""

    def __init__(self, lab, name, rng):
        self.lab, self.name, self.rng = lab, name, rng
        self.kind = rng.choice(["jsonl", "fairseq2", "state"])
        self.step = self.clock = self.launched = 0
        self.history, self.held_back = [], b""
        self.train()

    def train(self):
        for _ in range(self.rng.randint(3, 8)):
            self.step, self.clock = self.step + 10, self.clock + 60
            self._log(round(self.rng.uniform(1, 9), 4), round(self.rng.uniform(10, 90), 2))

    def resume(self):
        self.step = self.rng.randrange(10, self.step, 10)
        self.launched = self.clock = self.clock + 500
        self.history = [entry for entry in self.history if entry["step"] <= self.step]
        self.train()

    def rewrite(self):
        shutil.rmtree(self.lab.root / self.name)
        self.step, self.history, self.held_back = 0, [], b""
        self.launched = self.clock = self.clock + 500
        self.train()

    def cut(self):
        if self.kind == "jsonl" and not self.held_back:
            self.step += 10
            line = json.dumps(train(self.step, epoch=self.step // 50)).encode() + b"\n"
            cut = self.rng.randrange(1, len(line))
            self._append("log.jsonl", line[:cut])
            self.held_back = line[cut:]

    def corrupt(self):
        if self.kind == "jsonl":
            self._append("log.jsonl", b'{"step": 5, "train_loss": oops}\n')

    def _append(self, name, content):
        path = self.lab.root / self.name / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.lab.append(path, self.held_back)
        self.lab.append(path, content)
        self.held_back = b""

    def _log(self, loss, wer):
        step, is_evaluated = self.step, self.step % 30 == 0
        if self.kind == "jsonl":
            self._append(
                "log.jsonl", [train(step, loss, epoch=step // 50), valid(step, wer=wer)][: 1 + is_evaluated]
            )
        elif self.kind == "fairseq2":
            self._append("metrics/train.jsonl", [fairseq2(step, self.clock, self.launched, loss)])
            if is_evaluated:
                self._append(
                    "metrics/valid.jsonl", [fairseq2(step, self.clock + 5, self.launched, loss, wer)]
                )
        else:
            place = {"step": step, "epoch": step / 50}
            self.history += [{"loss": loss, **place}, {"eval_wer": wer, **place}][: 1 + is_evaluated]
            self.lab.write(f"{self.name}/trainer_state.json", state_of(self.history), EPOCH_ZERO + self.clock)


def change_at_random(lab, seed):
    """At each turn, changes the runs in this seed's folder and yields those that have overwritten a log."""
    rng, overwritten = random.Random(seed), set()
    runs = [Training(lab, f"seed{seed}/run{number}", rng) for number in range(4)]
    while True:
        for _ in range(4):
            action = rng.choice(["train", "train", "resume", "resume", "rewrite", "cut", "corrupt", "new"])
            if action == "new":
                runs.append(Training(lab, f"seed{seed}/run{len(runs)}", rng))
                continue
            getattr(run := rng.choice(runs), action)()
            if action == "rewrite" or (action, run.kind) == ("resume", "state"):
                overwritten.add(run.name)
        yield overwritten


def test_random_changes_give_the_tables_of_a_build_from_nothing(lab, monkeypatch):
    monkeypatch.setattr(file_versions, "CURSOR_FROM_BYTES", 0)
    seeds = [change_at_random(lab, seed) for seed in range(4)]
    for _ in range(5):
        # What was overwritten has left the disk, and only the incremental warehouse has it.
        overwritten = sorted(name for seed in seeds for name in next(seed))
        tables = APART_FROM_HISTORY | {
            f"{name} where not list_contains({overwritten}, run_id)": columns
            for name, columns in TABLES.items()
            if columns != APART_FROM_HISTORY.get(name) and name != "group_leaderboard"
        }
        lab.refresh()
        assert contents(lab, tables) == rebuilt(lab, tables)


def test_an_idle_refresh_leaves_the_file_alone(lab):
    log = lab.write("a/log.jsonl", steps(10, 30))
    lab.refresh()
    before = lab.warehouse.stat()
    assert not lab.refresh().is_published
    log.touch()
    lab.write("a/notes.txt", "Try a smaller batch next.\n")
    assert not lab.refresh().is_published
    assert (lab.warehouse.stat().st_ino, lab.warehouse.stat().st_mtime_ns) == (
        before.st_ino,
        before.st_mtime_ns,
    )
    assert lab.scalar("select count(*) from ingestions") == 1


@story
def test_only_the_changed_run_is_read_and_rebuilt(stage):
    stage.write_all(
        {"logs/a.jsonl": steps(10, 30), "logs/b.jsonl": steps(10, 30, loss=2.0), "c/log.jsonl": steps(10, 30)}
    )
    yield
    yield ALONE
    stage.append("logs/b.jsonl", steps(40, 40))
    tally = yield
    assert (tally.n_files_parsed, tally.changed_runs, tally.n_points_loaded) == (
        1,
        [f"{stage.name}/logs#b"],
        4,
    )


@story
def test_a_large_log_that_grew_is_read_on_from_where_it_stopped(stage):
    stage.write("a/log.jsonl", steps(1, 10_000, 1))
    stage.append("a/log.jsonl", '{"step": "x", "train_loss": 1}\n{"step": 10001, "train_loss": 0.5}')
    yield
    yield ALONE
    stage.append("a/log.jsonl", "\n" + json.dumps(train(10_002)) + "\n")
    assert (yield).n_bytes_parsed < 100
    assert contents(stage.lab, TABLES) == rebuilt(stage.lab, TABLES)
    assert stage.query("select count(*), max(source_line) from metrics") == [(10_002, 10_003)]


def test_a_run_larger_than_memory_gives_the_same_tables(lab, monkeypatch):
    lab.write("a/log.jsonl", [*steps(1, 3000, 1), valid(3000, loss=0.5), *steps(1500, 4000, 1, loss=2.0)])
    lab.write("b/log.jsonl", [*steps(1, 3000, 1), valid(3000, loss=0.5), *steps(1500, 4000, 1, loss=0.001)])
    expected = rebuilt(lab, TABLES)
    assert len(expected["runs"]) == 3 and expected["superseded_metrics"], "one collapsed, and one resumed"
    monkeypatch.setattr(passes, "POINTS_PER_PASS", 500)
    monkeypatch.setattr(passes.read_pass, "__defaults__", (None, 4096))
    monkeypatch.setattr(spool, "MEMORY_BUDGET_BYTES", 0)
    monkeypatch.setattr(spool, "CHUNK_POINTS", 300)
    lab.refresh()
    assert contents(lab, TABLES) == expected


@story
def test_a_change_of_configuration_reaches_the_runs_that_it_names(stage):
    for name in "ab":
        stage.write(f"{name}/trainer_state.json", trainer_state([{"loss": 0.5, "Quality": 7.0}]))
    yield
    yield ALONE
    stage.lab.configure(f'[[runs]]\nmatch = "{stage.name}/a"\ntask = "asr"\ndataset = "dev"\n')
    tally = yield
    assert (tally.n_files_parsed, tally.changed_runs) == (0, [f"{stage.name}/a"])
    assert stage.query("select task, primary_dataset from runs order by run_id") == [("asr", "dev"), ("", "")]

    stage.lab.configure('[metrics.mos]\naliases = ["Quality"]\ndirection = "max"\n[checkpoints]\ntop = 1\n')
    assert (yield).n_files_parsed == 0
    assert stage.column("select run_id from leaderboard where metric = 'mos' order by all") == ["a", "b"]


def test_the_stored_points_of_many_short_runs_are_read_back_together(lab):
    def train(final_loss):
        for run in range(60):
            losses = [run + 9, run + 8.5, run + 8, run + 7.5, run + 7, run + 6.5, final_loss]
            lab.write(f"{run}/log.jsonl", [{"step": n, "loss": loss} for n, loss in enumerate(losses, 1)])
        lab.refresh()

    train(final_loss=2)
    with patch.object(workspace, "stored_chunks", wraps=workspace.stored_chunks) as queries:
        train(final_loss=1)
    assert 1 < queries.call_count < 10
    assert lab.column("select value from metrics where step = 7") == [1] * 60
