import re

import pytest
import sqlglot
from sqlglot import exp

from pipeline.store.connection import rows
from pipeline.store.models import files
from pipeline.store.models.files import SCHEMAS, load_checks, load_models, load_stage_tables


@pytest.mark.parametrize("query", [*load_models(), *load_checks()], ids=lambda query: query.name)
def test_another_parser_finds_the_same_tables_in_one_query(query):
    (tree,) = sqlglot.parse(query.sql, dialect="duckdb")
    tables = [table for table in tree.find_all(exp.Table) if table.name]
    assert isinstance(tree, exp.Query)
    assert {f"{table.db}.{table.name}" for table in tables if table.db} == set(query.depends_on)
    assert {table.name for table in tables if not table.db} <= {cte.alias for cte in tree.find_all(exp.CTE)}


def test_models_come_after_what_they_read():
    built = {table.name for table in load_stage_tables()}
    for model in load_models():
        assert set(model.depends_on) <= built, model.name
        built.add(model.name)
    assert {check.guards for check in load_checks()} <= built


def test_no_model_reads_a_higher_layer():
    layers = ["staging", "intermediate", "marts", "rankings"]
    assert list(SCHEMAS) == layers
    height = {model.name: layers.index(model.layer) for model in load_models()}
    upward = [(m.name, t) for m in load_models() for t in m.depends_on if height.get(t, 0) > height[m.name]]
    assert upward == []


@pytest.mark.parametrize("query", [*load_models(), *load_checks()], ids=lambda query: query.name)
def test_no_query_tests_for_a_frameworks_name(query):
    tree = sqlglot.parse_one(query.sql, dialect="duckdb")
    for condition in tree.find_all(exp.Predicate, exp.Func):
        if any(part.name in ("framework", "format") for part in condition.iter_expressions()):
            assert not condition.find(exp.Literal), condition.sql()
    texts = {literal.this.lower() for literal in tree.find_all(exp.Literal)}
    assert not texts & {"fairseq2", "huggingface", "lightning", "wenet", "keras", "mmengine"}


def test_a_plain_query_is_a_view_that_comes_after_what_it_reads(tmp_path, monkeypatch):
    (tmp_path / "marts").mkdir()
    (tmp_path / "marts/a.sql").write_text("SELECT * FROM b;")
    (tmp_path / "marts/b.sql").write_text("Select Run_Id From Ingested.Params -- Whose.")
    monkeypatch.setattr(files, "SQL_DIR", tmp_path)
    models, _ = files._parse_queries()
    assert [(m.name, m.kind, list(m.columns), m.sql.strip()) for m in models] == [
        ("main.b", "view", ["run_id"], "Select Run_Id From Ingested.Params"),
        ("main.a", "view", ["run_id"], "SELECT * FROM b"),
    ]


def test_only_staging_reads_the_points():
    assert {model.layer for model in load_models() if "ingested.points" in model.depends_on} == {"staging"}


def test_views_avoid_the_function_that_older_clients_lack():
    """DuckDB 2 stores `if(...)` as a call, which 1.4 cannot run."""
    assert [m.name for m in load_models() if m.kind == "view" and re.search(r"\bif\(", m.sql)] == []


def test_no_stored_model_depends_on_the_present_time():
    timed = set()
    for model in load_models():
        if "now()" in model.sql or timed.intersection(model.depends_on):
            timed.add(model.name)
            assert model.kind == "view", model.name
    assert {"main.runs", "main.findings"} <= timed


def test_the_catalog_describes_every_table_and_public_column_as_the_files_do(empty_warehouse):
    tables = [*load_stage_tables(), *load_models()]
    columns = rows(
        empty_warehouse,
        "select schema_name || '.' || table_name, list((column_name, comment) order by column_index) "
        "from duckdb_columns() where database_name = 'warehouse' and not internal group by all",
    )
    descriptions = rows(
        empty_warehouse,
        "select schema_name || '.' || table_name, comment from duckdb_tables() union all "
        "select schema_name || '.' || view_name, comment from duckdb_views() where not internal",
    )
    assert dict(columns) == {
        table.name: [(name, doc if "main." in table.name else None) for name, doc in table.columns.items()]
        for table in tables
    }
    assert dict(descriptions) == {table.name: table.description for table in tables}
    assert all(text.endswith(".") for table in tables for text in table.columns.values())


def test_a_column_is_described_beside_above_or_where_it_comes_from():
    models = {model.name: model for model in load_models()}
    assert models["main.epochs"].columns["lr"] == "Its last learning rate."
    assert models["main.leaderboard"].columns["board"].startswith("Names what is compared")
    assert models["main.params"].columns["name"] == "Dotted name."
    (restarts,) = (table for table in load_stage_tables() if table.name == "ingested.restarts")
    assert restarts.columns["reason"] == "What shows the restart."
