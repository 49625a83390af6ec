import re
import shlex
from pathlib import Path

import click
import pytest

from pipeline.cli import COMMANDS, epochal

MANUAL = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
INTRODUCTION = MANUAL.split("\n## ")[0]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_has_help_and_is_documented(name):
    command = epochal.get_command(click.Context(epochal), name)
    section = MANUAL.split(f"\n## {name}\n")[1].split("\n## ")[0]
    options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
    flags = {option.opts[0] for option in options}
    assert command.help
    assert all(option.help for option in options)
    assert {"--warehouse", "--config"} <= flags <= set(re.findall(r"--[a-z-]+", INTRODUCTION + section))
    assert set(re.findall(r"^\| `(--[a-z-]+)", section, re.MULTILINE)) <= flags


@pytest.mark.parametrize("example", re.findall(r"^epochal (.*)", MANUAL, re.MULTILINE))
def test_every_example_runs(cli, example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli(*shlex.split(example, comments=True)).output
