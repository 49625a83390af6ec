"""Files that change, move and vanish between refreshes."""

import json
import os
import shutil

import pytest

from pipeline.errors import EpochalError
from pipeline.refresh import forget
from tests.support.lab import Lab
from tests.support.logs import losses, steps, train, trainer_state, valid
from tests.support.stories import ALONE, Stories

story = Stories()
emptying = Stories()
"""Stories whose root has no log left at their second refresh."""
STEPS = "select step from metrics where split = 'train' and metric = 'loss' order by seq"
RUNS = "select run_id, is_missing, count(*) from runs join metrics using (run_id) group by all order by all"


def falling_from(scale):
    """Each story has a curve of its own, so that none is taken for another that moved."""
    return lambda first, last: [train(n, round(scale / (n + 1), 6)) for n in range(first, last + 1, 10)]


@story
def test_a_cut_line_waits_and_rewritten_rows_are_read_again(stage):
    path = stage.write("a/log.jsonl", [train(step, 1.5) for step in range(1, 11)])
    stage.append("a/log.jsonl", '{"step": 11, "train_lo')
    yield
    assert stage.scalar("select count(*) from metrics") == 10

    stage.write("a/log.jsonl", [train(step, 1.5) for step in range(1, 16)])
    yield
    assert stage.scalar("select count(*) from metrics") == 15

    before = path.stat()
    stage.write("a/log.jsonl", [train(step, 7.5 if step == 3 else 1.5) for step in range(1, 16)])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    yield
    assert path.stat().st_size == before.st_size
    assert stage.column("select value from metrics order by seq") == [1.5, 1.5, 7.5, *[1.5] * 12]
    assert stage.lab.scalar("select count(*) from rejected_records") == 0


@story
def test_a_cut_inside_a_character_waits(stage):
    curve = falling_from(6)
    line = json.dumps(train(30, note="ёлка"), ensure_ascii=False).encode() + b"\n"
    cut = line.index("ё".encode()) + 1
    stage.write("a/log.jsonl", curve(10, 20))
    stage.append("a/log.jsonl", line[:cut])
    assert (yield).n_rejected == 0
    stage.append("a/log.jsonl", line[cut:])
    assert (yield).n_rejected == 0
    assert stage.column(STEPS) == [10, 20, 30]


@story
def test_purged_runs_stay_and_renamed_runs_stay_one(stage):
    curve = falling_from(7)
    for name in "abc":
        stage.write(f"{name}/log.jsonl", curve(10, 50))
    yield
    key = stage.scalar("select run_key from runs where run_id = 'b'")
    shutil.rmtree(stage.root / "a")
    (stage.root / "b").rename(stage.root / "best")
    tally = yield
    a, b, best = (f"{stage.name}/{name}" for name in ("a", "b", "best"))
    assert [run_id for run_id in tally.missing_runs if stage.name in run_id] == [a]
    assert [move for move in tally.moved_runs.items() if stage.name in str(move)] == [(b, best)]
    for is_full in (False, True):
        if is_full:
            yield ALONE
            stage.lab.refresh(full_refresh=True)
        assert stage.query(RUNS) == [("a", True, 5), ("best", False, 5), ("c", False, 5)]
        assert stage.scalar("select run_key from runs where run_id = 'best'") == key


@story
def test_a_moved_run_takes_its_overwritten_history_along(stage):
    curve = falling_from(8)
    stage.write("a/log.jsonl", curve(10, 30))
    yield
    stage.write("a/log.jsonl", curve(40, 60))
    yield
    (stage.root / "a").rename(stage.root / "b")
    stage.append("b/log.jsonl", curve(70, 70))
    yield
    assert stage.query(RUNS) == [("b", False, 7)]


@story
def test_a_directory_set_aside_for_a_rerun_keeps_its_run(stage):
    curve = falling_from(9)
    stage.write("a/log.jsonl", curve(10, 50))
    yield
    key = stage.scalar("select run_key from runs")
    (stage.root / "a").rename(stage.root / "a_old")
    stage.write("a/log.jsonl", steps(10, 20, loss=9.0))
    yield
    assert stage.query(RUNS) == [("a", False, 2), ("a_old", False, 5)]
    assert stage.scalar("select run_key from runs where run_id = 'a_old'") == key
    assert stage.scalar("select count(*) from superseded_metrics") == 0


@story
def test_a_rerun_with_the_same_seed_is_not_taken_for_a_purged_run(stage):
    curve = falling_from(10)
    stage.write("a/log.jsonl", curve(10, 100))
    stage.write("b/log.jsonl", steps(10, 20, loss=2.5))
    yield
    shutil.rmtree(stage.root / "a")
    yield
    stage.write("c/log.jsonl", curve(10, 120))
    yield
    assert stage.query(RUNS) == [("a", True, 10), ("b", False, 2), ("c", False, 12)]


def test_an_absent_root_changes_nothing_and_keeps_its_runs_where_it_has_moved(lab):
    lab.write("a/log.jsonl", steps(10, 50))
    lab.refresh()
    before = lab.warehouse.read_bytes()
    archive = lab.root.rename(lab.directory / "archive")
    with pytest.raises(EpochalError, match="Cannot read the root"):
        lab.refresh()
    assert lab.warehouse.read_bytes() == before
    lab.refresh(archive)
    assert lab.query("select run_id, root, is_missing from runs") == [
        ("a", str(lab.directory / "archive"), False)
    ]


@story
def test_a_resume_that_overwrites_its_log_keeps_the_earlier_steps(stage):
    curve = falling_from(11)
    stage.write("a/log.jsonl", [*curve(10, 50), valid(50, loss=0.1)])
    yield
    stage.write("a/log.jsonl", steps(40, 70, loss=2.0))
    yield
    assert stage.column(STEPS) == [10, 20, 30, 40, 50, 60, 70]
    assert stage.column("select step from superseded_metrics order by all") == [40, 50, 50]


@story
def test_a_fresh_start_that_overwrites_its_log_supersedes_it(stage):
    curve = falling_from(12)
    stage.write("a/log.jsonl", curve(10, 50))
    yield
    stage.write("a/log.jsonl", steps(10, 20, loss=2.0))
    yield
    assert stage.query("select n_attempts, last_step from runs") == [(2, 20)]
    assert stage.scalar("select count(*) from superseded_metrics") == 5


def rotation(stage, curve, is_seen_empty):
    path = stage.write("a/log.jsonl", curve(10, 30))
    yield
    stage.append("a/log.jsonl", curve(40, 40))
    path.rename(path.with_name("log.jsonl.1"))
    path.touch()
    if is_seen_empty:
        yield
    stage.append("a/log.jsonl", curve(50, 60))
    yield
    assert stage.column(STEPS) == [10, 20, 30, 40, 50, 60]
    assert stage.query("select n_attempts, is_missing from runs") == [(1, False)]


@story
def test_rotation_neither_loses_nor_doubles(stage):
    yield from rotation(stage, falling_from(3), is_seen_empty=False)


@story
def test_rotation_neither_loses_nor_doubles_if_the_new_log_is_seen_empty(stage):
    yield from rotation(stage, falling_from(4), is_seen_empty=True)


@story
def test_a_half_written_state_keeps_the_last_good_data(stage):
    stage.write("a/trainer_state.json", trainer_state(losses(0.9, 0.8)))
    yield
    longer = trainer_state(losses(0.9, 0.8, 0.7))
    stage.write("a/trainer_state.json", longer[:300])
    assert (yield).n_failed_files == 1
    assert stage.query("select best_value, is_missing from runs") == [(0.8, False)]
    stage.write("a/trainer_state.json", longer)
    assert (yield).n_failed_files == 0
    assert stage.query("select best_value, n_attempts from runs") == [(0.7, 1)]
    assert stage.scalar("select count(*) from ingested.files where contains(source_path, ?)", stage.name) == 1


@story
def test_checkpoints_come_and_go_while_no_log_changes(stage):
    selected = "select step, checkpoint_status from best_checkpoints where is_selected"
    stage.write("a/trainer_state.json", trainer_state(losses(0.9, 0.4, 0.7), first_loss=4.0))
    yield
    yield ALONE
    for step in (200, 300):
        stage.write(f"a/checkpoint-{step}/model.safetensors", b"weights")
    assert (yield).n_files_parsed == 0
    assert stage.query(selected) == [(200, "on_disk")]
    shutil.rmtree(stage.root / "a/checkpoint-200")
    yield
    assert stage.query(selected) == [(300, "on_disk")]


@story
def test_rotated_checkpoint_copies_are_not_stored_for_ever(stage):
    for n in range(1, 6):
        stage.write(
            f"a/checkpoint-{n}00/trainer_state.json", trainer_state(losses(*[0.5] * n), first_loss=5.0)
        )
        shutil.rmtree(stage.root / f"a/checkpoint-{n - 1}00", ignore_errors=True)
        yield
    assert stage.query("select run_id, n_attempts, last_step from runs") == [("a", 1, 500)]
    # A point whose series is gone counts too.
    others = "select series_id from ingested.series where not starts_with(run_id, ?)"
    displaced = f"select count(*) from ingested.displaced_points where series_id not in ({others})"
    assert stage.scalar(displaced, stage.name) == 0


@emptying
def test_a_purged_run_keeps_its_parameters(stage):
    curve = falling_from(13)
    stage.write_all({"a/log.jsonl": curve(10, 30), "a/config.yaml": "lr: 0.1\n"})
    yield
    shutil.rmtree(stage.root / "a")
    assert "ALL LOGS ARE GONE" in (yield).warnings[0]
    assert stage.query("select name, value from params") == [("lr", "0.1")]


@emptying
def test_a_run_that_comes_back_is_the_same_run(stage):
    curve = falling_from(14)
    stage.write("a/log.jsonl", curve(10, 30))
    yield
    (stage.root / "a").rename(stage.lab.directory / "away")
    yield
    (stage.lab.directory / "away").rename(stage.root / "a")
    yield
    assert stage.query(RUNS) == [("a", False, 3)]


def test_forget_is_the_way_out(lab):
    lab.write_all({"a/log.jsonl": steps(10, 30), "b/log.jsonl": steps(10, 40)})
    lab.refresh()
    shutil.rmtree(lab.root / "a")
    forget(lab.config(), ["a", "b"])
    assert lab.scalar("select count(*) from staged.live_points") == 0
    lab.refresh()
    assert lab.query(RUNS) == [("b", False, 4)]


@pytest.mark.every_model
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
