"""Files that change, move and vanish between refreshes."""

import json
import os
import shutil

import pytest

from pipeline.errors import EpochalError
from pipeline.refresh import forget
from tests.support.lab import Lab
from tests.support.logs import losses, steps, train, trainer_state, valid

STEPS = "select step from metrics where split = 'train' and metric = 'loss' order by seq"
RUNS = "select run_id, is_missing, count(*) from runs join metrics using (run_id) group by all order by all"


def test_a_cut_line_waits_and_rewritten_rows_are_read_again(lab):
    path = lab.write("a/log.jsonl", [train(step, 1.5) for step in range(1, 11)])
    lab.append("a/log.jsonl", '{"step": 11, "train_lo')
    lab.refresh()
    assert lab.scalar("select count(*) from metrics") == 10

    lab.write("a/log.jsonl", [train(step, 1.5) for step in range(1, 16)])
    lab.refresh()
    assert lab.scalar("select count(*) from metrics") == 15

    before = path.stat()
    lab.write("a/log.jsonl", [train(step, 7.5 if step == 3 else 1.5) for step in range(1, 16)])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    lab.refresh()
    assert path.stat().st_size == before.st_size
    assert lab.column("select value from metrics order by seq") == [1.5, 1.5, 7.5, *[1.5] * 12]
    assert lab.scalar("select count(*) from rejected_records") == 0


def test_a_cut_inside_a_character_waits(lab):
    line = json.dumps(train(30, note="ёлка"), ensure_ascii=False).encode() + b"\n"
    cut = line.index("ё".encode()) + 1
    lab.write("a/log.jsonl", steps(10, 20))
    lab.append("a/log.jsonl", line[:cut])
    assert lab.refresh().n_rejected == 0
    lab.append("a/log.jsonl", line[cut:])
    assert lab.refresh().n_rejected == 0
    assert lab.column(STEPS) == [10, 20, 30]


def test_purged_runs_stay_and_renamed_runs_stay_one(lab):
    for name in "abc":
        lab.write(f"{name}/log.jsonl", steps(10, 50))
    lab.refresh()
    key = lab.scalar("select run_key from runs where run_id = 'b'")
    shutil.rmtree(lab.root / "a")
    (lab.root / "b").rename(lab.root / "best")
    tally = lab.refresh()
    assert (tally.missing_runs, tally.moved_runs) == (["a"], {"b": "best"})
    for _ in range(2):
        assert lab.query(RUNS) == [("a", True, 5), ("best", False, 5), ("c", False, 5)]
        assert lab.scalar("select run_key from runs where run_id = 'best'") == key
        lab.refresh(full_refresh=True)


def test_a_moved_run_takes_its_overwritten_history_along(lab):
    lab.write("a/log.jsonl", steps(10, 30))
    lab.refresh()
    lab.write("a/log.jsonl", steps(40, 60))
    lab.refresh()
    (lab.root / "a").rename(lab.root / "b")
    lab.append("b/log.jsonl", steps(70, 70))
    lab.refresh()
    assert lab.query(RUNS) == [("b", False, 7)]


def test_a_directory_set_aside_for_a_rerun_keeps_its_run(lab):
    lab.write("a/log.jsonl", steps(10, 50))
    lab.refresh()
    key = lab.scalar("select run_key from runs")
    (lab.root / "a").rename(lab.root / "a_old")
    lab.write("a/log.jsonl", steps(10, 20, loss=9.0))
    lab.refresh()
    assert lab.query(RUNS) == [("a", False, 2), ("a_old", False, 5)]
    assert lab.scalar("select run_key from runs where run_id = 'a_old'") == key
    assert lab.scalar("select count(*) from superseded_metrics") == 0


def test_a_rerun_with_the_same_seed_is_not_taken_for_a_purged_run(lab):
    lab.write("a/log.jsonl", steps(10, 100))
    lab.write("b/log.jsonl", steps(10, 20, loss=2.0))
    lab.refresh()
    shutil.rmtree(lab.root / "a")
    lab.refresh()
    lab.write("c/log.jsonl", steps(10, 120))
    lab.refresh()
    assert lab.query(RUNS) == [("a", True, 10), ("b", False, 2), ("c", False, 12)]


def test_a_moved_root_keeps_its_runs(lab):
    lab.write("a/log.jsonl", steps(10, 50))
    lab.refresh()
    lab.refresh(lab.root.rename(lab.directory / "archive"))
    assert lab.query("select run_id, root, is_missing from runs") == [
        ("a", str(lab.directory / "archive"), False)
    ]


def test_a_resume_that_overwrites_its_log_keeps_the_earlier_steps(lab):
    lab.write("a/log.jsonl", [*steps(10, 50), valid(50, loss=0.1)])
    lab.refresh()
    lab.write("a/log.jsonl", steps(40, 70, loss=2.0))
    lab.refresh()
    assert lab.column(STEPS) == [10, 20, 30, 40, 50, 60, 70]
    assert lab.column("select step from superseded_metrics order by all") == [40, 50, 50]


def test_a_fresh_start_that_overwrites_its_log_supersedes_it(lab):
    lab.write("a/log.jsonl", steps(10, 50))
    lab.refresh()
    lab.write("a/log.jsonl", steps(10, 20, loss=2.0))
    lab.refresh()
    assert lab.query("select n_attempts, last_step from runs") == [(2, 20)]
    assert lab.scalar("select count(*) from superseded_metrics") == 5


@pytest.mark.parametrize("is_seen_empty", [False, True])
def test_rotation_neither_loses_nor_doubles(lab, is_seen_empty):
    path = lab.write("a/log.jsonl", steps(10, 30))
    lab.refresh()
    lab.append("a/log.jsonl", steps(40, 40))
    path.rename(path.with_name("log.jsonl.1"))
    path.touch()
    if is_seen_empty:
        lab.refresh()
    lab.append("a/log.jsonl", steps(50, 60))
    lab.refresh()
    assert lab.column(STEPS) == [10, 20, 30, 40, 50, 60]
    assert lab.query("select n_attempts, is_missing from runs") == [(1, False)]


def test_a_half_written_state_keeps_the_last_good_data(lab):
    lab.write("a/trainer_state.json", trainer_state(losses(0.9, 0.8)))
    lab.refresh()
    longer = trainer_state(losses(0.9, 0.8, 0.7))
    lab.write("a/trainer_state.json", longer[:300])
    assert lab.refresh().n_failed_files == 1
    assert lab.query("select best_value, is_missing from runs") == [(0.8, False)]
    lab.write("a/trainer_state.json", longer)
    assert lab.refresh().n_failed_files == 0
    assert lab.query("select best_value, n_attempts from runs") == [(0.7, 1)]
    assert lab.scalar("select count(*) from ingested.files") == 1


def test_checkpoints_come_and_go_while_no_log_changes(lab):
    selected = "select step, checkpoint_status from best_checkpoints where is_selected"
    lab.write("a/trainer_state.json", trainer_state(losses(0.9, 0.4, 0.7)))
    lab.refresh()
    for step in (200, 300):
        lab.write(f"a/checkpoint-{step}/model.safetensors", b"weights")
    assert lab.refresh().n_files_parsed == 0
    assert lab.query(selected) == [(200, "on_disk")]
    shutil.rmtree(lab.root / "a/checkpoint-200")
    lab.refresh()
    assert lab.query(selected) == [(300, "on_disk")]


def test_rotated_checkpoint_copies_are_not_stored_for_ever(lab):
    for n in range(1, 6):
        lab.write(f"a/checkpoint-{n}00/trainer_state.json", trainer_state(losses(*[0.5] * n)))
        shutil.rmtree(lab.root / f"a/checkpoint-{n - 1}00", ignore_errors=True)
        lab.refresh()
    assert lab.query("select run_id, n_attempts, last_step from runs") == [("a", 1, 500)]
    assert lab.scalar("select count(*) from ingested.displaced_points") == 0


def test_a_purged_run_keeps_its_parameters(lab):
    lab.write_all({"a/log.jsonl": steps(10, 30), "a/config.yaml": "lr: 0.1\n"})
    lab.refresh()
    shutil.rmtree(lab.root / "a")
    assert "ALL LOGS ARE GONE" in lab.refresh().warnings[0]
    assert lab.query("select name, value from params") == [("lr", "0.1")]


def test_a_run_that_comes_back_is_the_same_run(lab):
    lab.write("a/log.jsonl", steps(10, 30))
    lab.refresh()
    (lab.root / "a").rename(lab.directory / "away")
    lab.refresh()
    (lab.directory / "away").rename(lab.root / "a")
    lab.refresh()
    assert lab.query(RUNS) == [("a", False, 3)]


def test_forget_is_the_way_out(lab):
    lab.write_all({"a/log.jsonl": steps(10, 30), "b/log.jsonl": steps(10, 40)})
    lab.refresh()
    shutil.rmtree(lab.root / "a")
    forget(lab.config(), ["a", "b"])
    assert lab.scalar("select count(*) from staged.live_points") == 0
    lab.refresh()
    assert lab.query(RUNS) == [("b", False, 4)]


def test_an_absent_root_fails_and_changes_nothing(lab):
    lab.write("a/log.jsonl", steps(10, 30))
    lab.refresh()
    before = lab.warehouse.read_bytes()
    shutil.rmtree(lab.root)
    with pytest.raises(EpochalError, match="Cannot read the root"):
        lab.refresh()
    assert lab.warehouse.read_bytes() == before


def test_a_root_with_no_logs_gives_empty_tables_and_a_hint(lab):
    assert "No training logs" in lab.refresh().warnings[0]
    assert lab.query("select * from leaderboard") == []


def test_one_root_says_nothing_about_another(lab):
    other = Lab(lab.directory / "other")
    lab.write("a/log.jsonl", steps(10, 30))
    other.write("a/log.jsonl", steps(10, 40, loss=2.0))
    lab.refresh()
    shutil.rmtree(lab.root / "a")
    lab.refresh(other.root)
    assert lab.query(RUNS) == [("a", False, 3), ("exp/a", False, 4)]


def test_a_directory_reached_through_two_roots_is_one_run(lab):
    lab.write("sweep/a/log.jsonl", steps(10, 30))
    links = lab.directory / "links"
    links.mkdir()
    (links / "latest").symlink_to(lab.root / "sweep/a")
    for roots in ([lab.root / "sweep"], [lab.root], [lab.root / "sweep/a"], [links], [lab.root, links]):
        lab.refresh(*roots)
        assert lab.query(RUNS) == [("a", False, 3)], roots
