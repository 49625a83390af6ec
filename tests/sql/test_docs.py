import re
import runpy
import tomllib
from pathlib import Path

import msgspec
import pytest

from pipeline.config import Thresholds
from pipeline.store.models.files import load_models
from tests.support.lab import Lab

PROJECT = Path(__file__).parents[2]
FINDINGS = (PROJECT / "docs/findings.md").read_text(encoding="utf-8")
EXAMPLES = (PROJECT / "docs/queries.md").read_text(encoding="utf-8")
QUERIES = dict(re.findall(r"^## ([^\n]*).*?```sql\n(.*?)```", EXAMPLES, re.DOTALL | re.MULTILINE))


@pytest.fixture(scope="module")
def example_lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("queries"))
    lab.refresh(PROJECT / "examples/lab")
    return lab


@pytest.mark.parametrize("question", QUERIES)
def test_each_example_query_finds_something(example_lab, question):
    assert example_lab.query(QUERIES[question])


def test_the_table_reference_is_current():
    script = runpy.run_path(str(PROJECT / "docs/make_tables.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run python docs/make_tables.py"


def test_every_rule_is_in_the_findings_table_and_its_page():
    rules = {file.stem for file in (PROJECT / "sql/intermediate/findings").glob("*.sql")}
    (findings,) = (model for model in load_models() if model.name == "main.findings")
    assert set(findings.depends_on) == {f"derived.{name}" for name in (*rules, "first_sightings")}
    assert set(re.findall(r"^\| `(\w+)` \|", FINDINGS, re.MULTILINE)) == rules


def test_the_thresholds_are_those_that_the_page_gives_and_the_rules_read():
    defaults = msgspec.structs.asdict(Thresholds())
    assert tomllib.loads(re.search(r"```toml\n(.*?)```", FINDINGS, re.DOTALL)[1]) == {"findings": defaults}
    read = {name for model in load_models() for name in re.findall(r"setting\['(\w+)'\]", model.sql)}
    assert read == set(defaults)
