"""What the README and the manual show can be run. Pages with examples of their own have their own tests."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from pipeline.cli import epochal
from pipeline.config import load_config

PROJECT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8") for page in [PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")]
}


def blocks(name, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", PAGES[PROJECT / name], re.DOTALL | re.MULTILINE)


def run_epochal(line):
    arguments = shlex.split(line.partition(" >")[0], comments=True)
    if arguments[0] == "ui":
        # tests/orchestration starts the real daemon, so here only the arguments are tried.
        epochal.get_command(click.Context(epochal), "ui").make_context("ui", arguments[1:])
        return
    result = CliRunner().invoke(epochal, arguments, catch_exceptions=False)
    assert result.exit_code == 0 and result.output, line


def test_the_readme_and_the_operations_page_run_on_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(PROJECT / "examples/lab", "examples/lab")
    Path("epochal.toml").write_text('roots = ["examples/lab"]')
    for page in ("README.md", "docs/operations.md"):
        for line in (
            "".join(blocks(page, "sh|cron|ini")).replace("/srv/epochal/epochal", "epochal").splitlines()
        ):
            if command := re.search(r"(?:^|bin/)epochal (.*)", line):
                run_epochal(command[1])
            elif line.startswith("cp "):
                subprocess.run(shlex.split(line), check=True)
        for code in blocks(page, "python"):
            exec(code.replace("/srv/epochal/", ""), {})
    assert Path("report.html").exists() and Path("backup.duckdb").exists()


def test_every_configuration_example_loads(tmp_path):
    examples = [text for page in PAGES for text in blocks(page, "toml") if "[project" not in text]
    for text in examples:
        (tmp_path / "epochal.toml").write_text(text)
        load_config(tmp_path / "epochal.toml")
    assert len(examples) > 1


def test_every_make_target_that_is_named_exists():
    named = {target for text in PAGES.values() for target in re.findall(r"(?:^|`)make ([a-z]+)", text, re.M)}
    subprocess.run(
        ["make", "--dry-run", "--silent", *sorted(named)], cwd=PROJECT, check=True, capture_output=True
    )
    assert {"demo", "ui", "test"} <= named


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        linked = (page.parent / target).resolve() if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", PAGES.get(linked, ""), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
