import gzip

import pytest

from pipeline import limits
from pipeline.config import LinePattern, PatternFormat
from pipeline.errors import BadFile
from pipeline.formats.patterns import explain_patterns
from pipeline.reading.source import open_source
from tests.support.reading import assert_streams, format_of, read_text

TRAIN = LinePattern(r"^t (?P<step>\d+) (?P<loss>\S+)")
VALID = LinePattern(r"^v acc (?P<acc>\S+)", "valid", "dev")
MINE = (PatternFormat("mine", (TRAIN, VALID), "*.log"),)
LOG = "hello\nt 10 2.5,\nv acc 40%\nt 20 nan\nt 30 oops\nt 40 1.5\nv acc 60%\n"


def read_by(regex, text):
    return read_text(text, patterns=(PatternFormat("mine", (LinePattern(regex),)),))


def test_groups_become_series_and_a_bad_value_costs_its_line():
    read = read_text(LOG, "a.log", MINE)
    assert read.series("loss").step == [10, 20, 40]
    accuracy = read.series("acc", "valid", dataset="dev", unit="percent")
    assert (accuracy.step, accuracy.value) == ([10, 40], [40, 60])
    assert [(r.line, "'oops', not a number" in r.reason) for r in read.rejections] == [(5, True)]


@pytest.mark.parametrize(
    ("glob", "is_read"),
    [
        ("*.log", True),
        ("*.gz", True),
        ("a.log", True),
        ("logs/*.log", True),
        ("**/logs/*", True),
        ("gs/*", False),
        ("*.txt", False),
    ],
)
def test_globs_match_the_name_or_the_end_of_the_path(glob, is_read, tmp_path):
    path = tmp_path / "logs/a.log.gz"
    path.parent.mkdir()
    path.write_bytes(gzip.compress(LOG.encode()))
    assert bool(format_of(path, (PatternFormat("mine", (TRAIN,), glob),))) == is_read


def test_other_ranks_are_left_out():
    assert read_text("0: t 1 2.5\n1: t 1 9.5\n0: t 2 1.5\n", "a.log", MINE).series("loss").value == [2.5, 1.5]


def test_a_leading_counter_is_not_taken_for_a_rank():
    assert read_by(r"^(?P<step>\d+): (?P<loss>\S+)", "0: 2.5\n1: 1.5\n").series("loss").step == [0, 1]


def test_one_record_an_epoch_is_its_summary_and_names_may_give_the_split():
    read = read_by(r"e(?P<epoch>\d+) (?P<loss>\S+) (?P<val_loss>\S+)", "e1 3 4\ne2 2 3\ne3 1 2\n")
    assert read.series("loss").grain == "epoch"
    assert read.series("val_loss", "valid", name="loss").batch == [None] * 3


def test_several_records_an_epoch_are_not_repeats():
    read = read_by(r"e(?P<epoch>\d+) (?P<loss>\S+)", "e1 4\ne1 3\ne2 2\ne2 1\n")
    assert read.series("loss").batch == [1, 2, 1, 2]


def test_a_step_that_restarts_each_epoch_is_no_rewind():
    read = read_by(r"(?P<epoch>\d)/(?P<step>\d) (?P<loss>\S+)", "1/1 4\n1/2 3\n2/1 2\n2/2 1\n")
    assert (read.series("loss").step[2:], read.series("loss").batch[2:]) == ([None, None], [1, 2])


@pytest.mark.parametrize("time", ["2031-03-04T10:00:00", "1930384800", "1930384800000"])
def test_times(time):
    assert read_by(r"(?P<time>\S+) (?P<loss>\S+)", f"{time} 2\n").series("loss").time == [1930384800]


def test_a_tail_narrower_than_every_record_before_it_waits():
    text = "".join(f"t {step} 2.500\n" for step in range(30))
    assert read_text(f"{text}t 30 2.2", "a.log", MINE).series("loss").step[-1] == 29
    assert read_text(f"{text}t 30 2.250", "a.log", MINE).series("loss").step[-1] == 30


def test_streams_and_notes_a_crash(tmp_path):
    (path := tmp_path / "a.log").write_text(f"{LOG * 3}Killed\n")
    assert_streams(path, MINE)
    assert read_text(path.read_text(), "a.log", MINE).track.outcome == "crashed"


def test_explains_what_matched_and_what_was_missed(tmp_path):
    (path := tmp_path / "a.txt").write_text("t 1 2.5\ntest loss: 0.5\nhello\nt 2 1.5\ntest loss: 0.25")
    with open_source(str(path), path.stat().st_size) as source:
        report = explain_patterns(MINE[0], source)
    assert not report.applies
    assert [(line.n_lines, line.captured) for line in report.lines] == [
        (2, {"step": "1", "loss": "2.5"}),
        (0, {}),
    ]
    assert (report.n_missed, [line.number for line in report.missed]) == (2, [2])


@pytest.mark.parametrize(
    ("regex", "values"),
    [
        (r"top1 (?P<acc>\S+)", [1.5, 3.5]),
        (r"top[1-4] (?P<acc>\S+)", [1.5, 3.5]),
        (r"(?i)TOP5 (?P<acc>\S+)", [2.5]),
        (r"(?<=top5 )(?P<acc>\S+)", [2.5]),
        (r"top(?!1)\d (?P<acc>{number})", [2.5]),
        (r"top(\d) (?P<acc>\1\.\d)", [1.5]),
        (r"absent|top\d (?P<acc>3\S+)", [3.5]),
        (r"é? ?top\d (?P<acc>\S+)", [1.5, 2.5, 3.5]),
    ],
)
def test_lines_that_differ_only_in_digits_match_as_each_would_alone(regex, values):
    assert read_by(regex, "é top1 1.5\né top5 2.5\né top1 3.5\n").series("acc").value == values


def test_a_pattern_that_backtracks_fails_its_file_and_is_named(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SEARCH_SECONDS", 0.05)
    with pytest.raises(BadFile, match=r"\(a\|aa\)\+.* of format 'mine' takes too long"):
        read_by(r"^(a|aa)+ (?P<loss>\d)", f"a 1\n{'a' * 80} b\n")
