from datetime import UTC, datetime

import pytest

from pipeline.reading.prefixes import clock, split_rank
from tests.samples.console import SAMPLES, fairseq_epoch, fairseq_line, fairseq_settings
from tests.support.reading import assert_streams, format_of, read_text

MOMENT = datetime(2031, 3, 14, 15, 9, 26, tzinfo=UTC).timestamp()
LOGS = sorted(SAMPLES.keys() - {"icefall-wer-summary"})
CRASH = 'Traceback (most recent call last):\n  File "train.py", line 3\nRuntimeError: NCCL timeout\n'


def sample(name):
    ((path, content),) = SAMPLES[name]().items()
    return path, content.decode()


def values(read):
    return {
        (s.split, s.raw_name, s.grain, s.variant): read.points["", i].value.tolist()
        for i, s in enumerate(read.track.series)
    }


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        ("2031-03-14 15:09:26,500 INFO", 0.5),
        ("[2031-03-14T15:09:26Z]", 0),
        ("2031-03-14T17:39:26+02:30", 0),
        ("2031-03-14T14:39:26-0030", 0),
        ("2031/03/14 15:09:26", 0),
        ("03/14/2031 03:09:26 PM - INFO", 0),
        ("14/03/2031 15:09:26", 0),
        ("[03/14/31 15:09:26]", 0),
        ("14.03.2031 15:09:26", 0),
        ("14-Mar-2031 15:09:26", 0),
        ("Started at Fri Mar 14 15:09:26 UTC 2031", 0),
    ],
)
def test_clock_spellings(text, offset):
    assert clock(text) == MOMENT + offset


@pytest.mark.parametrize("text", ["", "03/14 15:09:26", "2031-13-45 15:09:26", "5/283 [03:48:10<3:32:07]"])
def test_what_is_no_clock(text):
    assert clock(text) is None


@pytest.mark.parametrize(
    ("prefix", "rank"),
    [
        ("", None),
        (" 12: ", 12),
        ("[default3]:", 3),
        ("[rank1]: ", 1),
        ("[1,2]<stdout>:", 2),
        ("1: [default0]:", 1),
    ],
)
def test_launcher_prefixes(prefix, rank):
    assert split_rank(f"{prefix}loss 2") == (rank, "loss 2")


@pytest.mark.parametrize("kind", ["run", "offline-run", "dryrun"])
def test_the_copy_that_wandb_keeps_belongs_to_its_run(kind):
    path = f"wandb/{kind}-20310304_100000-k3x9/files/output.log"
    assert read_text(sample("hf-console")[1], path).track.identity == "k3x9"


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_streams(name, tmp_path):
    path, text = tmp_path / "renamed", sample(name)[1]
    path.write_bytes((text + CRASH + text).encode())
    assert format_of(path).name == name
    assert_streams(path, n_cuts=12)


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text[: len(text) // 2] + text[len(text) // 2 :].replace(" ", "\xa0"),
        lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.split("\n")),
        lambda text: "".join(f" 7: {line}\n" for line in text.split("\n")),
        lambda text: "".join(f"[default0]:{line}\n" for line in text.split("\n")),
    ],
    ids=["no final newline", "crlf", "pasted", "colour", "slurm", "torchrun"],
)
def test_capture_does_not_change_the_values(name, change):
    path, text = sample(name)
    assert values(read_text(change(text), path)) == values(read_text(text, path))


@pytest.mark.parametrize("name", LOGS)
def test_a_cut_tail_is_never_rejected(name):
    path, text = sample(name)
    for end in range(len(text) - 230, len(text), 9):
        assert read_text(text + text[:end], path).rejections == []


@pytest.mark.parametrize("name", LOGS)
def test_code_and_prose_that_quote_a_log_are_not_logs(name, tmp_path):
    text = sample(name)[1]
    quoting = {
        "parse.py": text,
        "README.md": text,
        "notes.txt": f"It prints:\n```\n{text}```\n",
        "script": f'def parse():\n    """\n{text}"""\n',
        "cases": "".join(f'    "{line}",\n' for line in text.splitlines()),
    }
    for file_name, content in quoting.items():
        (tmp_path / file_name).write_text(content)
        assert format_of(tmp_path / file_name) is None, file_name


def test_a_fresh_launch_with_other_settings_is_another_track():
    first = fairseq_settings(0.1) + fairseq_epoch(1, 50)
    assert len(read_text(first + first).track.restarts) == 1
    tracks = read_text(first + CRASH + fairseq_settings(0.2) + fairseq_epoch(1, 40)).tracks.values()
    assert [(t.settings["optimization.lr"], t.outcome) for t in tracks] == [
        ("[0.1]", "crashed"),
        ("[0.2]", None),
    ]


def test_a_resume_with_other_settings_stays_in_its_track():
    loaded = fairseq_line(
        "fairseq.trainer", "Loaded checkpoint ckpt/checkpoint_last.pt (epoch 2 @ 100 updates)"
    )
    text = (
        fairseq_settings(0.1) + fairseq_epoch(1, 50) + fairseq_settings(0.2) + loaded + fairseq_epoch(2, 40)
    )
    read = read_text(text)
    assert [restart.step for restart in read.track.restarts] == [101]
    assert read.series("wer").value == [50, 40]
