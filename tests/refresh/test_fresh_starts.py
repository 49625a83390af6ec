"""Launches that start afresh: new runs, attempts, and what the user says that they are."""

import shutil

import pytest

from pipeline.errors import UsageError
from tests.support.logs import EPOCH_ZERO
from tests.support.stories import Stories

story = Stories()
RESULTS = "best_value, n_attempts"


def speedrun(best, last=4, planned=4):
    """Every training has the same first loss."""
    lines = [f"step:0/{planned}00 val_loss:10.8300 train_time:0ms step_avg:9.00ms\n"]
    for n in range(1, last + 1):
        for name, value in (("train", 9.5 if n == 1 else best + 1 / n), ("val", best + last - n)):
            lines.append(f"step:{n}00/{planned}00 {name}_loss:{value:.4f} train_time:{n}ms step_avg:9.00ms\n")
    return "".join(lines)


def table(best, n=6):
    rows = (f"{epoch},{best + 3 / epoch:.4f},{best + n - epoch:.2f}\n" for epoch in range(1, n + 1))
    return "".join(rows)


HEADER = "epoch,train_loss,val_loss\n"


@story
def test_a_training_appended_to_a_finished_one_leaves_it_its_id_and_key(stage):
    text = speedrun(3.11)
    stage.write("out.txt", text)
    yield
    (first,) = stage.rows("run_id, run_key, best_value", "runs")
    # First only the next one's baseline, and then a plan that the first would not have reached.
    for more in (speedrun(2.12, 0, 9), speedrun(2.12, 3, 9)):
        stage.write("out.txt", text + more)
        yield
        assert first in stage.rows("run_id, run_key, best_value", "runs")
    assert stage.rows(f"{RESULTS}, status = 'finished'", "runs") == [(2.12, 1, False), (3.11, 1, True)]
    assert stage.losses("valid") == [[10.83, 6.11, 5.11, 4.11, 3.11], [10.83, 4.12, 3.12, 2.12]]


@story
def test_only_the_unfinished_launch_in_a_file_is_an_attempt(stage):
    stage.write("out.txt", speedrun(3.21) + speedrun(1.22, last=2) + speedrun(3.23))
    yield
    assert stage.rows(f"run_id[-6:], {RESULTS}", "runs") == [("#out-2", 3.23, 2), ("pt#out", 3.21, 1)]


@story
def test_two_tries_that_stop_alike_among_many_that_do_not_are_attempts(stage):
    lengths = (2, 3, 6, 4, 6)
    stage.write("m.csv", HEADER + "".join(table(4.41 + n / 10, length) for n, length in enumerate(lengths)))
    yield
    assert stage.rows(RESULTS, "runs") == [(4.81, 5)]


@story
def test_a_stored_run_that_is_split_stays_with_the_part_that_counted(stage):
    stage.write("m.csv", HEADER + table(1.31) + table(2.32, 4))
    yield
    ((key, n_attempts),) = stage.rows("run_key, n_attempts", "runs")
    stage.write("m.csv", HEADER + table(1.31) + table(2.32, 4) + "5,2.9,3.0\n6,2.8,2.9\n")
    yield
    assert n_attempts == 2
    assert stage.rows(f"{RESULTS}, run_key = '{key}'", "runs") == [(1.31, 1, False), (2.32, 1, True)]


@story
def test_a_same_seed_rerun_in_progress_does_not_supersede_a_finished_training(stage):
    text = speedrun(3.41)
    stage.write("out.txt", text)
    yield
    stage.write("out.txt", "".join(text.splitlines(keepends=True)[:5]))
    yield
    assert stage.rows("best_value, is_missing", "runs") == [(3.41, True), (5.41, False)]


@story
def test_settings_files_tell_a_new_training_from_a_relaunch(stage):
    launches = (("bert", 1.51, 6), ("bert", 2.52, 5), ("t5", 3.53, 4))
    for model, best, length in launches:
        stage.write("config.json", f'{{"model": "{model}", "output_dir": "out/{best}", "epochs": 20}}')
        stage.write("m.csv", HEADER + table(best, length))
        yield
    assert stage.rows(f"{RESULTS}, value", "runs join params using (run_id)", "name = 'model'") == [
        (2.52, 2, "bert"),
        (3.53, 1, "t5"),
    ]


@story
def test_other_settings_files_divide_a_log_that_was_appended_to(stage):
    for launch, more in enumerate(("", table(2.16, 2), table(2.16, 2) + "3,3.1,2.03\n")):
        for folder, name in (("lr", "lr"), ("same", "output_dir")):
            stage.write(f"{folder}/config.yaml", f"num_epochs: 20\n{name}: {1 + bool(launch)}\n")
            stage.write(f"{folder}/m.csv", HEADER + table(1.15) + more)
        yield
    found = stage.rows(f"{RESULTS}, name, value", "runs join params using (run_id)", "name != 'num_epochs'")
    assert found == [(1.15, 1, "lr", "1"), (2.03, 1, "lr", "2"), (2.03, 2, "output_dir", "2")]


@story
def test_an_extract_is_its_logs_run_for_as_long_as_only_that_log_fits(stage):
    scores = [f"train loss {2.7 / n:.4f} valid loss {3.1 / n:.4f}\n" for n in range(1, 7)]
    batches = "".join(f"  batch {n}0 loss: {{0}}.{n}173\n" for n in (1, 2, 3))
    text = "".join(f"Epoch {n}\n{batches.format(9 - n)}{line}" for n, line in enumerate(scores, 1))
    stage.write("logs/adam.txt", text)
    yield
    (run,), (losses,) = stage.rows("run_id, n_attempts", "runs"), stage.losses("valid")
    points = stage.rows("split, grain, seq, epoch, value", "metrics")
    stage.write("grepped/adam.txt", "".join(scores))
    yield
    assert stage.rows("run_id, n_attempts", "runs") == [run]
    assert stage.rows("split, grain, seq, epoch, value", "metrics") == points
    stage.write("rerun/adam.txt", text)
    yield
    assert stage.losses("valid") == [losses] * 3


@story
def test_a_plan_in_the_settings_files_shows_that_a_training_finished(stage):
    stage.write("config.yaml", "num_epochs: 6\n")
    for best, length in ((1.61, 6), (2.62, 2)):
        stage.write("m.csv", HEADER + table(best, length))
        yield
    assert stage.rows(RESULTS, "runs") == [(1.61, 1), (2.62, 1)]


@story
def test_a_plan_in_the_settings_files_divides_a_log_that_was_appended_to(stage):
    for folder, plan in (("reached", 6), ("short", 7), ("passed", 4)):
        stage.write(f"{folder}/config.yaml", f"num_epochs: {plan}\n")
        stage.write(f"{folder}/m.csv", HEADER + table(plan + 0.11) + table(plan + 1.12, 3))
    yield
    assert stage.rows(RESULTS, "runs") == [(4.11, 1), (5.12, 1), (6.11, 1), (7.12, 1), (8.12, 2)]


@story
def test_a_plan_still_divides_a_log_when_the_next_launch_has_rewritten_it(stage):
    for plan, more in ((6, ""), (9, table(2.14, 2)), (9, table(2.14, 2) + "3,3.1,2.01\n")):
        stage.write("config.yaml", f"num_epochs: {plan}\n")
        stage.write("m.csv", HEADER + table(1.13) + more)
        yield
    assert stage.rows(f"{RESULTS}, value", "runs join params using (run_id)") == [
        (1.13, 1, "6"),
        (2.01, 1, "9"),
    ]


@story
def test_a_launch_that_logs_less_often_starts_afresh(stage):
    def rows(best, steps):
        return "".join(f"{step},{best + 90 / step:.4f},{best + step / 100:.2f}\n" for step in steps)

    for folder, plan in (("whole", 60), ("cut", 500)):
        stage.write(f"{folder}/config.yaml", f"max_steps: {plan}\n")
        both = rows(plan + 0.01, range(10, 70, 10)) + rows(plan + 2.02, (25, 50, 75))
        stage.write(f"{folder}/m.csv", "step,train_loss,val_loss\n" + both)
    yield
    assert stage.rows(RESULTS, "runs") == [(60.11, 1), (62.27, 1), (502.27, 2)]
    assert stage.rows("value", "leaderboard", "caveat like '%superseded a better value (500.11)%'") == [
        502.27
    ]


@story
def test_logs_that_are_moved_apart_take_their_own_values(stage):
    for folder in ("both", "one"):
        stage.write(f"{folder}/slurm-1.out", speedrun(1.71 + len(folder), last=2) + "Killed\n", EPOCH_ZERO)
        stage.write(f"{folder}/slurm-2.out", speedrun(2.72 + len(folder)), EPOCH_ZERO + 100)
    yield
    assert stage.rows("n_attempts", "runs") == [2, 2]
    for old, new in (
        ("both/slurm-1.out", "both/a"),
        ("both/slurm-2.out", "both/b"),
        ("one/slurm-2.out", "c"),
    ):
        (stage.root / new).mkdir()
        shutil.move(stage.root / old, stage.root / new)
    yield
    found = stage.rows("parse_filename(run_id), round(best_value, 2), n_attempts, is_missing", "runs")
    assert found == [
        ("a", 5.71, 1, False),
        ("b", 6.72, 1, False),
        ("c", 5.72, 1, False),
        ("one", 4.71, 1, False),
    ]


@story
def test_a_stray_score_in_one_format_does_not_split_a_run(stage):
    rows = [
        dict(zip(HEADER.strip().split(","), map(float, row.split(",")), strict=True))
        for row in table(1.81, 9).split()
    ]
    stage.write("m.jsonl", [*rows, {"epoch": 10, "val_loss": 7.0}])
    stage.write("m.csv", HEADER + table(1.81, 9) + "10,,8.0\n")
    yield
    assert stage.rows("best_value", "runs") == [1.81]


@story
def test_wandbs_capture_of_a_console_and_its_latest_run_are_no_further_runs(stage):
    stage.write("nohup.out", speedrun(3.91))
    stopped = "".join(speedrun(3.91).splitlines(keepends=True)[:7])
    stage.write("wandb/run-20250101_090000-stopped1/files/output.log", stopped)
    for folder in ("run-20250101_100000-abcd1234", "latest-run"):
        stage.write(f"wandb/{folder}/files/output.log", speedrun(3.91))
    yield
    assert stage.rows("best_value, label", "runs") == [(3.91, "nohup"), (4.91, "stopped1")]


def test_files_blocks_beat_every_rule_also_for_purged_logs(lab):
    lab.write("sweep/slurm-1.out", speedrun(1.5, last=2) + "Killed\n", EPOCH_ZERO)
    lab.write("sweep/slurm-2.out", speedrun(2.5), EPOCH_ZERO + 100)
    lab.write("tries/m.csv", HEADER + table(3.5) + table(4.5, 3))
    lab.write("x/conformer_v2.csv", HEADER + table(5.5, 3))
    lab.write("y/conformer_v2_more.csv", HEADER + "4,1.0,5.25\n5,1.0,5.75\n")
    lab.write_all({"folder/a.csv": HEADER + table(7.5), "folder/b.csv": HEADER + table(6.5, 3)})
    lab.refresh()
    before = dict(lab.query("select best_value, run_key from runs"))
    assert sorted(before) == [2.5, 4.5, 5.25, 5.5, 6.5, 7.5]
    for folder in ("sweep", "tries", "y"):
        shutil.rmtree(lab.root / folder)
    lab.refresh()
    blocks = {
        "sweep/*.out": 'one_run_per = "file"',
        "tries/m.csv": 'one_run_per = "launch"',
        "*/conformer_v2*": 'run = "conformer-v2"',
        "folder/*": 'one_run_per = "directory"',
    }
    lab.configure("".join(f'[[files]]\nmatch = "{match}"\n{line}\n' for match, line in blocks.items()))
    assert lab.refresh().n_files_parsed == 0
    found = lab.query(
        "select best_value, run_id, run_key from runs where run_id not like 'folder%' order by 1"
    )
    assert [row[:2] for row in found] == [
        (1.5, "sweep#slurm-1"),
        (2.5, "sweep"),
        (3.5, "tries#m"),
        (4.5, "tries"),
        (5.25, "conformer-v2"),
    ]
    assert (found[1][2], found[3][2]) == (before[2.5], before[4.5])
    assert lab.scalar("select count(*) from runs where run_id like 'folder%'") == 1
    assert not lab.refresh().is_published


def test_a_files_block_must_say_what_it_wants(lab):
    lab.configure('[[files]]\nmatch = "*.out"\n')
    with pytest.raises(UsageError, match=r"epochal.toml.*either `run` or `one_run_per`"):
        lab.config()
