"""A guess that could change a rank is shown, and the block that `ingest` prints overrules it."""

import re

import pytest

from tests.support.cli import Epochal
from tests.support.lab import Lab

AWKWARD = 'it\'s [a]*? "b" \\ é\t'
CRASH = 'Traceback (most recent call last):\n  File "train.py", line 1\nRuntimeError: CUDA error\n'


def training(first, last, n_steps=800):
    """Planned for 800 steps. The validation loss falls evenly from `first` to `last`."""
    lines = []
    for step in range(100, n_steps + 1, 100):
        loss = first + (last - first) * (step - 100) / (n_steps - 100)
        lines += [
            f"step:{step}/800 {split}_loss:{loss:.4f} train_time:{step}ms\n" for split in ("train", "val")
        ]
    return "".join(lines)


@pytest.fixture(scope="module")
def guessed(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("guesses"))
    lab.write(f"{AWKWARD}/out.txt", training(5, 1, 500) + training(6, 2))
    lab.write("harmless/out.txt", training(7, 4, 500) + training(8, 3))
    lab.write("jobs/slurm-1001.out", training(5.5, 1.5, 500) + CRASH, modified_at=1e9)
    lab.write("jobs/slurm-1002.out", training(6.5, 2.5), modified_at=1e9 + 3600)
    lab.epochal = Epochal(lab.warehouse)
    lab.printed = lab.epochal("ingest", lab.root).stdout
    return lab


def test_only_a_guess_that_could_change_a_rank_is_a_caveat_until_its_block_is_pasted(guessed):
    caveats = dict(guessed.query("select value, caveat from leaderboard"))
    assert "taken for a relaunch, superseded a better value (1)" in caveats[2]
    assert "joined to this run by a guess superseded a better value (1.5)" in caveats[2.5]
    assert not re.search("guess|superseded", caveats[3] or "")
    ((joined_by,),) = guessed.query("select distinct joined_by from source_files where is_guess")
    assert joined_by in guessed.epochal("show", "jobs").stdout
    assert joined_by in guessed.epochal("inspect", guessed.root / "jobs").stdout

    guessed.configure(guessed.printed[guessed.printed.index("\n# ") :])
    again = guessed.epochal("ingest", guessed.root, "--config", guessed.config_file)
    assert guessed.column("select value from leaderboard order by rank") == [1, 1.5, 2, 2.5, 3]
    assert "[[files]]" not in again.output

    guessed.configure('[[files]]\nmatch = "jbos/*"\none_run_per = "file"')
    (warning,) = guessed.refresh().warnings
    assert "'jbos/*' matches no log" in warning


def test_a_guessed_reading_is_a_caveat_but_no_guessed_join(lab):
    def epochs(numbers):
        return "".join(f"Epoch {n}/8 | train loss {4 / n:.4f} | val loss {5 / n:.4f}\n" for n in numbers)

    lab.write("slurm-1001.out", epochs(range(1, 5)), modified_at=1e9)
    lab.write("slurm-1002.out", epochs(range(5, 9)), modified_at=1e9 + 3600)
    printed = Epochal(lab.warehouse)("ingest", lab.root).stdout
    files = lab.query("select format, joined_by, is_guess from source_files")
    assert files == [("text", "it carries on from another file", True)] * 2
    assert "a log whose reading is a guess" in (caveat := lab.scalar("select caveat from leaderboard"))
    assert "place" not in caveat
    assert "[[files]]" not in printed
