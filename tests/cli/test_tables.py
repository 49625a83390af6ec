import click
import pytest

from pipeline.cli.tables import table_lines

PATH = "/data/" + "experiments/" * 8 + "checkpoint-100"


def lines(*arguments):
    return [click.unstyle(line) for line in table_lines(*arguments)]


def test_numbers_align_right_and_wide_characters_count_twice():
    assert lines(["run", "value"], [["模型", 1.5], ["abcde", None], ["b", 374.93741]], None) == [
        "run       value",
        "-----  --------",
        "模型        1.5",
        "abcde",
        "b      374.9374",
    ]


def test_prose_wraps_before_an_optional_column_goes():
    table = [["message", "step"], [["word " * 12, 100]]]
    assert [line.split()[-1] for line in lines(*table, 40, ["step"])] == ["step", "----", "100", "word"]
    assert "step" not in lines(*table, 32, ["step"])[0]


def test_a_path_that_does_not_fit_goes_whole_below_its_row():
    assert lines(["source_path", "step"], [[PATH, 100]], 80) == ["step", "----", " 100", f"  {PATH}"]


def test_a_row_that_cannot_fit_becomes_a_block():
    assert lines(["step", "root"], [[100, PATH]], 80) == ["step  100", f"root  {PATH}", ""]


@pytest.mark.parametrize("command", ["runs", "leaderboard"])
def test_listings_fit_a_narrow_terminal_and_use_a_wide_one(cli, command):
    narrow, wide = (click.unstyle(cli.on_terminal(command, columns=columns)) for columns in (80, 200))
    assert max(map(len, narrow.splitlines())) <= 80 < max(map(len, wide.splitlines())) <= 200
    assert r"odd/=cmd|[bold]\x1b[31m" in narrow


@pytest.mark.parametrize(
    "arguments",
    [
        ["show", "cmd"],
        ["best"],
        ["compare", "cmd", "long"],
        ["runs", "--format", "json"],
        ["runs", "--format", "markdown"],
        ["show", "odd"],
    ],
)
def test_no_escape_code_in_a_name_is_passed_on(cli, arguments):
    text = cli(*arguments, status=int("odd" in arguments), color=True).output
    assert "[31m" in text.replace("\\[", "[")
    assert "]\x1b" not in text
