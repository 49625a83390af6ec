import os

import pytest

from pipeline.discovery.walk import walk
from tests.support.logs import steps


def candidates(lab, *roots):
    return sorted(os.path.relpath(path, lab.root) for path in walk(lab.config(*roots)).candidates)


def test_code_weights_media_and_pipes_are_never_opened(lab):
    for name in (
        "train.log",
        "train.py",
        "epoch_1.pt",
        "a.wav",
        ".train.log.part",
        ".git/HEAD",
        "x/node_modules/a.log",
    ):
        lab.write(name, "text")
    os.mkfifo(lab.root / "pipe.log")
    (lab.root / "null.log").symlink_to(os.devnull)
    assert candidates(lab) == ["train.log"]


def test_links_neither_loop_nor_double(lab):
    lab.write("b/train.log", "text")
    outside = lab.directory / "scratch"
    outside.mkdir()
    (outside / "far.log").write_text("text")
    links = {"a": "b", "b/up": "../..", "b/self": "self", "b/again.log": "train.log", "b/gone": "absent"}
    for name, target in (links | {"c": outside, "d": outside}).items():
        (lab.root / name).symlink_to(target)
    assert candidates(lab) == ["b/train.log", "c/far.log"]


@pytest.mark.parametrize(
    ("pattern", "kept"),
    [
        ("**/debug_*", ["a/x.log"]),
        ("debug_*", ["a/x.log"]),
        ("a/*.log", ["a/debug_1/y.log", "debug_2/z.log"]),
        ("a/**", ["debug_2/z.log"]),
        ("debug_[!1]", ["a/debug_1/y.log", "a/x.log"]),
        ("exp", ["a/debug_1/y.log", "a/x.log", "debug_2/z.log"]),
    ],
)
def test_exclude(lab, pattern, kept):
    for name in ("a/x.log", "a/debug_1/y.log", "debug_2/z.log"):
        lab.write(name, "text")
    lab.configure(f'exclude = ["{pattern}"]')
    assert candidates(lab) == kept


def test_a_root_may_be_one_file_with_checkpoints_beside_it(lab):
    log = lab.write("a/log.jsonl", steps(10, 30))
    lab.write_all({"a/other.jsonl": steps(10, 30, loss=2.0), "a/checkpoints/step_20.pt": b"weights"})
    lab.refresh(log)
    assert lab.query("select run_id, step, checkpoint_status from checkpoints") == [("a", 20, "on_disk")]
    assert lab.scalar("select count(*) from metrics") == 3


def test_an_unreadable_directory_does_not_make_its_runs_missing(lab, monkeypatch):
    lab.write_all({"a/log.jsonl": steps(10, 30), "b/log.jsonl": steps(10, 30, loss=2.0)})
    lab.refresh()
    scandir = os.scandir

    def guarded(path):
        # Permission bits do not stop the superuser, who may be running this.
        if path == str(lab.root / "a"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert "Cannot read" in lab.refresh().warnings[0]
    assert lab.column("select is_missing from runs") == [False, False]


def test_any_name_is_text_and_an_undecodable_one_is_reported(lab):
    name = "опыт 1/实验'; drop table runs; --"
    lab.write(f"{name}/log.jsonl", steps(10, 30))
    lab.write(os.fsdecode(b"caf\xe9/log.jsonl"), steps(10, 30))
    assert "not UTF-8" in lab.refresh().warnings[0]
    assert lab.column("select run_id from runs") == [name]
