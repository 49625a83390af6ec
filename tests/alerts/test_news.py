"""What is worth an alert, and what is not."""

import time

import duckdb

from tests.support.logs import steps, train, valid

NAN = float("nan")
CRASH = "Traceback (most recent call last):\n"
CAUSE = '  File "train.py", line 1, in <module>\nRuntimeError: CUDA out of memory\n'


def diverged(last=100):
    return [*steps(10, last), train(last + 10, NAN), train(last + 20, NAN)]


def console(first, last):
    return "".join(f"step={step} loss={9 / step:.4f}\n" for step in range(first, last + 1))


FORMAT = """
[[formats]]
name = "terse"
lines = [{ regex = '^step=(?P<step>\\d+) loss=(?P<loss>\\S+)' }]
"""


def test_each_finding_is_sent_once(lab, inbox, other_inbox):
    settings = f'{FORMAT}[[runs]]\nmatch = "hidden*"\nhidden = true\n'
    settings += f'[[alerts]]\nseverity = "info"\n{inbox.command}'
    lab.configure(settings)
    lab.write("archived/log.jsonl", diverged(50))
    assert [found.run_id for found in lab.refresh().new_findings] == ["archived"]
    assert inbox.take() == []

    lab.write("nan/log.jsonl", diverged(60))
    lab.write("hidden/log.jsonl", diverged(70))
    lab.write("copied_in/log.jsonl", diverged(80), modified_at=time.time() - 30 * 86400)
    lab.write("oom/train.log", console(1, 20) + CRASH)
    lab.write("resumed/log.jsonl", [*steps(10, 50, loss=2.0), *steps(40, 70, loss=1.0), valid(70, wer=30.0)])
    lab.refresh()
    assert inbox.names() == [("nan", "diverged"), ("oom", "crashed"), ("resumed", "restarted")]
    first_seen = "select first_seen_at from findings where finding = 'diverged' and run_id = ?"
    nan_seen_at = lab.scalar(first_seen, "nan")

    lab.configure(f'{settings}[[alerts]]\nmatch = "o*"\n{other_inbox.command}')
    (lab.root / "nan").rename(lab.root / "moved")
    lab.append("oom/train.log", CAUSE)
    lab.append("resumed/log.jsonl", steps(60, 80, loss=0.9))
    lab.refresh()
    assert (inbox.take(), other_inbox.take()) == ([], [])
    assert lab.scalar(first_seen, "moved") == nan_seen_at

    lab.append("oom/train.log", console(21, 30) + CRASH + CAUSE)
    lab.append("resumed/log.jsonl", [valid(80, wer=10.0), *steps(70, 90, loss=0.8), valid(90, wer=40.0)])
    lab.refresh()
    assert [(found["run_id"], found["severity"]) for found in inbox.take()[0]] == [
        ("oom", "error"),
        ("resumed", "warning"),
    ]
    assert other_inbox.names() == [("oom", "crashed")]


def test_new_roots_rules_and_releases_send_only_what_has_just_happened(lab, inbox):
    alerts = f'[[alerts]]\nseverity = "info"\n{inbox.command}'
    lab.configure(f"{alerts}[findings]\ndiverged_factor = 1000")
    lab.write("high/log.jsonl", [*steps(10, 100), *steps(110, 150, loss=0.4)])
    lab.write("nan/log.jsonl", diverged(40))
    lab.refresh()
    other = lab.directory / "other"
    lab.write(other / "old/log.jsonl", diverged(50))
    assert [found.run_id for found in lab.refresh(lab.root, other).new_findings] == ["old"]

    lab.configure(alerts)
    with duckdb.connect(lab.warehouse) as client:  # As a release that kept no sightings left it.
        client.execute(
            "delete from ingested.sightings; delete from ingested.meta where name = 'watched_roots'"
        )
    lab.write("fresh/log.jsonl", diverged(60))
    assert [found.run_id for found in lab.refresh().new_findings] == ["fresh", "high", "nan", "old"]
    assert inbox.names() == [("fresh", "diverged")]


def test_a_stall_is_sent_although_no_file_changed(lab, inbox):
    def grow(first, silence_s):
        lab.write("live/log.jsonl", steps(10, first), modified_at=time.time() - silence_s)

    def age_warehouse():
        """As if seven hours had passed, since the clock cannot be moved."""
        with duckdb.connect(lab.warehouse) as client:
            client.execute("update ingested.runs set modified_at = modified_at - interval 7 hours")
            client.execute("update ingested.stall_times set stalls_at = stalls_at - interval 7 hours")

    lab.configure(f'[[alerts]]\nseverity = "warning"\n{inbox.command}')
    other = lab.directory / "other"
    other.mkdir()
    grow(50, 600)
    lab.refresh(lab.root, other)
    grow(60, 400)
    lab.refresh()
    assert not lab.refresh().is_published
    age_warehouse()
    assert not lab.refresh(other).is_published, "it has not looked at that run"
    assert lab.refresh().n_files_parsed == 0
    assert inbox.names() == [("live", "stalled")]
    assert not lab.refresh().is_published

    grow(70, 200)
    lab.refresh()
    assert inbox.names() == []
    age_warehouse()
    lab.refresh()
    assert inbox.names() == [("live", "stalled")]
