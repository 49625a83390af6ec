import textwrap

from tests.samples.console import fairseq2_log
from tests.support.reading import format_of, read_text


def test_units_lists_and_placeholders():
    read = read_text(fairseq2_log())
    loss = read.series("CTC Loss", "train", name="loss")
    assert (loss.step, loss.epoch) == ([50, 100], [1, 2])
    assert read.series("Word Error Rate (WER)").value == [41.5]
    assert read.series("Learning Rate[0]", name="lr").value == [1e-5, 1e-5]
    assert read.series("Number of Examples").value == [1200]
    assert read.series("Padding Ratio (%)").value == [0.12]
    assert read.series("Peak Active Memory").value == [2 << 30]
    assert read.rejections == []


def test_a_console_wraps_records():
    lines = (line.removeprefix("[Rank 0] ") for line in fairseq2_log().splitlines())
    wrapped = "".join(textwrap.fill(line, 72, subsequent_indent=" " * 29) + "\n" for line in lines)
    assert read_text(wrapped).series("CTC Loss", "valid").value == [88.25, 66.75]
    assert read_text(wrapped).track.series == read_text(fairseq2_log()).track.series


def test_sets_named_or_not():
    opening = "2031-03-04 10:00:00 INFO fairseq2 - Validation Metrics (step 5) - "
    read = read_text(
        f"{opening}Loss: 1\n{opening}Loss: 2 | Number of Examples: 7\n{opening}dev-other - Loss: 3\n"
    )
    assert [read.series("Loss", dataset=name).value for name in ("", "set_2", "dev-other")] == [[1], [2], [3]]


def test_the_run_is_above_the_logs(tmp_path):
    (path := tmp_path / "a.log").write_text(fairseq2_log())
    assert format_of(path).run_dir("/lab/run/logs/rank_0.log") == "/lab/run"
