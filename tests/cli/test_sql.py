import csv
import io
import math

import pyarrow.parquet
import pytest

import pipeline
from pipeline.errors import EpochalError, UsageError

CELLS = [
    "=1+1",
    "+A1",
    "-A1",
    "@SUM(A1)",
    "\t=1",
    " =1",
    "a\r=1",
    'say "a, b"\n',
    "-0.5",
    "1e-4",
    "naïve 模型",
]
SAFE = ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "'\t=1", "' =1", *CELLS[6:]]
CELLS_QUERY = 'select unnest([{}]) as "=name", -1.5 as n'.format(", ".join(f"'{cell}'" for cell in CELLS))


def test_json_is_strict_and_tells_nan_from_null(cli):
    query = """select 'nan'::double a, ['-inf'::double] b, null c, 1.50::decimal(3, 2) d,
        timestamptz '2030-01-02 03:04:05+00' e, 7 e; -- a comment"""
    expected = {
        "a": "NaN",
        "b": ["-Infinity"],
        "c": None,
        "d": 1.5,
        "e": "2030-01-02T03:04:05+00:00",
        "e_1": 7,
    }
    assert cli.rows("sql", query) == [expected]
    assert cli.rows("sql", "from runs limit 0") == []


def test_csv_holds_no_formula_whether_printed_or_saved(cli, tmp_path):
    cli("sql", CELLS_QUERY, "--output", tmp_path / "out.csv")
    for data in (
        cli("sql", CELLS_QUERY, "--format", "csv").stdout_bytes,
        (tmp_path / "out.csv").read_bytes(),
    ):
        rows = list(csv.reader(io.StringIO(data.decode(), newline="")))
        assert rows == [["'=name", "n"], *([cell, "-1.5"] for cell in SAFE)]


def test_a_table_is_exported_whole_and_exact(cli, tmp_path):
    (total,) = cli.rows("sql", "select count(*) n from metrics")
    cli("sql", "metrics", "--output", tmp_path / "it's.parquet")
    cli("sql", "metrics", "--output", tmp_path / "all.csv")
    table = pyarrow.parquet.read_table(tmp_path / "it's.parquet").to_pydict()
    with open(tmp_path / "all.csv", newline="") as file:
        values = [float(row["value"]) for row in csv.DictReader(file)]
    assert len(values) == len(table["value"]) == total["n"] > 3000
    assert sorted(filter(math.isfinite, values)) == sorted(filter(math.isfinite, table["value"]))
    assert sum(map(math.isnan, table["value"])) == 1
    assert "odd/=cmd|[bold]\x1b[31m" in table["run_id"]


def test_a_failed_export_leaves_the_earlier_file(cli, tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("earlier")
    assert "boom" in cli.error("sql", "select error('boom') from runs", "--output", output)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(output, "earlier")]


def test_an_export_needs_a_known_format_and_a_directory(cli, tmp_path):
    assert ".csv or .parquet" in cli.error("sql", "runs", "--output", tmp_path / "out.xlsx", status=2)
    assert "Cannot write" in cli.error("sql", "runs", "--output", tmp_path / "absent" / "out.csv")


@pytest.mark.parametrize(
    "query",
    [
        "delete from ingested.runs",
        "create table mine as select 1",
        "copy runs to 'out.csv'",
        "select 1; copy runs to 'out.csv'",
        "with éé as (COPY runs to 'out.csv') select 1",
        "explain analyze copy runs to 'out.csv'",
        "attach 'out.duckdb'",
        "export database 'out'",
        "from enable_logging(storage = 'file', storage_path = 'out')",
        "",
    ],
)
def test_nothing_can_be_written(cli, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = cli.warehouse.read_bytes()
    cli.error("sql", query, status=1 if "enable_logging" in query else 2)
    assert not list(tmp_path.iterdir())
    assert cli.warehouse.read_bytes() == before


COPYING = "'with x as (copy (select 1) to ''train.log'' (use_tmp_file false)) select * from x'"


@pytest.mark.parametrize(
    "query",
    [
        f"from json_execute_serialized_sql(json_serialize_sql({COPYING}))",
        f"""select 'é' from main."JSON_execute_serialized_sql" /* c */ (json_serialize_sql({COPYING}))""",
        f"from read_text('train.log'), json_execute_serialized_sql(json_serialize_sql({COPYING}))",
    ],
)
def test_sql_given_as_text_writes_no_file(cli, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (log := tmp_path / "train.log").write_text("kept")
    assert "disabled by configuration" in cli.error("sql", query)
    cli.error("sql", query, "--output", "out.csv")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(log, "kept")]


def test_files_are_read_and_sql_given_as_text_is_saved(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("sql", "from query('select count(*) as n from runs')", "--output", "query.csv")
    for query in ("from 'query.csv'", "select max(n) n from read_csv('query.csv') as t(n)"):
        assert cli.rows("sql", query) == [{"n": 7}]


@pytest.mark.parametrize(
    "query",
    [
        "describe runs",
        "show tables",
        "pivot leaderboard on metric using min(value)",
        "explain from runs",
        "select 'copy'",
    ],
)
def test_every_way_of_reading_is_allowed(cli, query):
    assert cli.rows("sql", query)


def test_a_query_can_come_from_standard_input(cli):
    assert cli("sql", "-", "--format", "csv", input="select count(*) n from runs").stdout == "n\n7\n"


def test_a_misspelt_table_gets_a_suggestion(cli):
    assert 'Did you mean "leaderboard"' in cli.error("sql", "from leaderbord")


def test_python_gets_a_frame_and_the_same_refusals(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("EPOCHAL_WAREHOUSE", str(cli.warehouse))
    frame = pipeline.query("select run_id, best_value from runs order by best_value limit 1")
    assert frame.to_dict("records") == [{"run_id": "asr/long", "best_value": 20.0}]
    with pytest.raises(UsageError):
        pipeline.query("drop view runs")
    with pytest.raises(EpochalError, match="no warehouse"):
        pipeline.query("runs", warehouse=tmp_path / "absent.duckdb")
