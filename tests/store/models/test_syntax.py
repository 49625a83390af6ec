import pytest

from pipeline.errors import EpochalError
from pipeline.store.connection import in_memory, rows
from pipeline.store.models.syntax import ParsedQuery

KNOWN = {"main.runs": {"run_id": "The run.", "n": "A count."}, "main.params": {"run_id": "Its owner."}}


@pytest.fixture(scope="module")
def connection():
    with in_memory() as connection:
        connection.execute("create table runs as from (values ('a', 1), ('b', 2)) as t(run_id, n)")
        connection.execute("create table params as select run_id from runs")
        yield connection


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("SELECT 1 FROM MAIN.Runs", ["main.runs"]),
        ('from "staged" . /* why */ "Points"', ["staged.points"]),
        ("from runs, params, warehouse.derived.scores", ["main.runs", "main.params", "derived.scores"]),
        ("select 'from main.a' -- from main.b\nfrom runs /* join main.c */", ["main.runs"]),
        ("with Runs as (select 1) from RUNS", []),
        ("with runs as (select 1) from runs, main.runs", ["main.runs"]),
        ("with runs as (from runs) from runs", ["main.runs"]),
        ("with a as (from b), b as (from a) from b", ["main.b"]),
        ("from (with runs as (select 1) from runs), runs", ["main.runs"]),
        ("with recursive r as (select 1 as n union all select n + 1 from r where n < 3) from r", []),
        (
            "select (select 1 from a) from range(3) where 1 in (from b) union from c",
            ["main.a", "main.b", "main.c"],
        ),
        ("pivot runs on n in (1, 2) using count(*)", ["main.runs"]),
    ],
)
def test_the_tables_that_a_query_reads(connection, sql, tables):
    assert list(ParsedQuery(connection, sql, "q.sql").depends_on) == tables


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("from runs", KNOWN["main.runs"]),
        ("SELECT * EXCLUDE (N) FROM runs", {"run_id": "The run."}),
        ("select p.run_id, r.n from runs r, params p", {"run_id": "Its owner.", "n": "A count."}),
        ("with c as (select 1 as a -- One.\n) select * from c", {"a": "One."}),
        ("select 'é -- b' as a, -- Text.\n2 AS \"B c\" /* Two. */", {"a": "Text.", "b c": "Two."}),
        (
            "select\n-- Above,\n-- twice.\n(1 + 2) * 3 as a, [1, 2] as b -- List.",
            {"a": "Above, twice.", "b": "List."},
        ),
        ("select 1 is distinct from 2 as a, -- A.\n3 as b -- B.\nfrom runs", {"a": "A.", "b": "B."}),
        ("select case\n-- Why.\nwhen true then 1 end as a", {"a": ""}),
        ("from runs select n + 1 as m -- More.\nwhere n > 1", {"m": "More."}),
        ("select 1 as a -- First.\nunion all select 2 as b", {"a": "First."}),
        ("select (select 1 as z) + 1 as a, count(*), 2 as b -- B.\nfrom runs", {"a": "", "b": "B."}),
        ("select * rename (n as m) from runs", {}),
        ("values (1, 2)", {}),
    ],
)
def test_the_columns_that_a_query_names(connection, sql, columns):
    assert ParsedQuery(connection, sql, "q.sql").columns(KNOWN) == columns


@pytest.mark.parametrize(
    ("sql", "found"),
    [
        ("-- é\nSELECT 'é -- b', Runs.n FROM MAIN.RUNS; -- The end.", [("é -- b", 2)]),
        ("select r.n, params.run_id from runs r, params", [(2, "b")]),
        ("select x from runs as r(x, y)", [("b",)]),
        ("with params as (select 'c' as run_id) select params.run_id, n from params,runs", [("c", 2)]),
    ],
)
def test_a_filter_reaches_each_table_and_changes_nothing_else(connection, sql, found):
    pieces = ParsedQuery(connection, sql, "q.sql").cut_at_filters(list(KNOWN))
    assert rows(connection, "from ({})".format("run_id = 'b'".join(pieces))) == found


@pytest.mark.parametrize(
    ("sql", "line"),
    [("-- é\nselect 1\nfrom from", 3), ("from a; from b", 1), ("drop table runs", 1), ("", 1)],
)
def test_anything_but_one_query_is_refused_with_its_place(connection, sql, line):
    with pytest.raises(EpochalError, match=f"q.sql:{line}: make this file one SELECT"):
        ParsedQuery(connection, sql, "q.sql")
