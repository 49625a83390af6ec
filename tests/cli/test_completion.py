"""Completion, in a real bash that has run the line from the manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from pipeline.cli import epochal

MANUAL = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")


def completions(*words):
    found = ShellComplete(epochal, {}, "epochal", "_EPOCHAL_COMPLETE").get_completions(
        [*words[:-1]], words[-1]
    )
    return [item.value for item in found]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_shell_completes_commands_flags_and_run_ids(lab):
    warehouse = ("--warehouse", str(lab.warehouse))
    assert completions("show", *warehouse, "") == []
    for run_id in ("asr/base", "asr/large", "lm"):
        lab.write(f"{run_id}/metrics.jsonl", [{"step": 1, "val_loss": 0.5}])
    lab.refresh()
    assert (completions("lead"), completions("ingest", "--full")) == (["leaderboard"], ["--full-refresh"])
    for words in (["show"], ["best"], ["compare", "lm"], ["forget"]):
        assert completions(*words, *warehouse, "asr/") == ["asr/base", "asr/large"]

    setup = re.search(r'eval "[^`]*bash_source[^`]*"', MANUAL)[0]
    script = (
        f'{setup}; COMP_WORDS=(epochal show l); COMP_CWORD=2; _epochal_completion epochal; echo "$COMPREPLY"'
    )
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = subprocess.run(
        ["bash", "-c", script], cwd=lab.directory, env=os.environ | path, capture_output=True
    )
    assert shell.stdout == b"lm\n"
