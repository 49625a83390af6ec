import pytest

from pipeline.errors import EpochalError
from pipeline.store.connection import attached, in_memory, literal, rows
from pipeline.store.migrations import migrate, read_meta, write_meta
from pipeline.store.models import files
from pipeline.store.models.building import build_models
from pipeline.store.models.checks import run_checks
from pipeline.store.models.files import load_models
from tests.support.models import models_behind
from tests.support.sql import Store, fill_with_everything

STORED = [model.name for model in load_models() if model.kind != "view"]


def contents(store):
    return {name: store.rows(f"from {name} order by all") for name in STORED}


def test_building_run_by_run_equals_building_at_once(store):
    fill_with_everything(store)
    store.rows("select 1")
    for run_id in store.column("select run_id from runs"):
        build_models(store.connection, [run_id])
    one_by_one = contents(store)
    build_models(store.connection, None)
    assert contents(store) == one_by_one
    assert all(one_by_one.values())


@pytest.mark.parametrize("model", [m for m in load_models() if m.empty_without], ids=lambda model: model.name)
def test_a_model_that_is_skipped_would_have_had_no_rows(store, model):
    fill_with_everything(store)
    assert store.rows(f"from {model.name}")
    run_ids = [run_id for (run_id,) in rows(store.connection, "select run_id from ingested.runs")]
    store.connection.execute(f"delete from {model.empty_without}")
    build_models(store.connection, run_ids, only=models_behind(model.name))
    assert store.rows(model.sql, behind=model.name) == store.rows(f"from {model.name}") == []


def test_other_runs_rows_are_not_rebuilt(store):
    store.valid("a", "loss", [0.5])
    store.valid("b", "loss", [0.6])
    store.rows("select 1")
    store.connection.execute("update ingested.detailed_points set raw_value = raw_value * 10")
    build_models(store.connection, [])
    build_models(store.connection, ["b"])
    assert store.rows("select run_id, value from leaderboard order by rank") == [("a", 0.5), ("b", 6.0)]


def test_the_leaderboard_is_built_again_only_when_what_it_shows_changes(store):
    store.valid("a", "loss", [0.5, 0.4])
    store.valid("b", "loss", [0.7, 0.6])
    store.rows("from leaderboard")

    def is_built_after(change):
        store.connection.execute(f"update leaderboard set caveat = 'as it was'; {change}")
        build_models(store.connection, ["b"], only=models_behind("leaderboard"))
        return store.column("select distinct caveat = 'as it was' from leaderboard") != [True]

    of_b = "series_id in (select series_id from ingested.series where run_id = 'b')"
    assert not is_built_after(f"update ingested.detailed_points set raw_value = 0.8 where {of_b} and seq = 1")
    assert is_built_after(f"update ingested.detailed_points set raw_value = 0.3 where {of_b} and seq = 1")
    assert store.column("select run_id from leaderboard order by rank") == ["b", "a"]
    assert is_built_after("update ingested.runs set configured_group = 'both' where run_id = 'b'")
    assert is_built_after("update ingested.runs set is_hidden = true where run_id = 'b'")
    assert store.column("select run_id from leaderboard") == ["a"]


def test_many_changed_runs_are_rebuilt_without_a_list(store, monkeypatch):
    monkeypatch.setattr(files, "MAX_LISTED_RUNS", 1)
    store.valid("a", "loss", [0.5])
    store.valid("b", "loss", [0.6])
    assert store.column("select run_id from leaderboard order by rank") == ["a", "b"]


def test_an_update_parses_no_query(store, monkeypatch):
    assert files.built_queries(store.connection) == files.load_queries()
    monkeypatch.setattr(files, "load_queries", None)
    store.valid("a", "loss", [0.5])
    assert store.column("select run_id from leaderboard") == ["a"]


def test_a_removed_run_leaves_every_model(filled):
    gone = "it's seed0"
    for table in ("runs", "series", "checkpoints", "params"):
        filled.connection.execute(f"delete from ingested.{table} where run_id = ?", [gone])
    build_models(filled.connection, [gone])
    assert gone not in [cell for table in contents(filled).values() for row in table for cell in row]


def test_only_the_named_models_are_built(store):
    store.valid("a", "loss", [0.5])
    store.rows("select 1")
    store.connection.execute("delete from leaderboard; delete from derived.run_spans")
    owned = read_meta(store.connection)["models"]
    build_models(store.connection, None, only=["main.leaderboard"])
    assert store.rows("select (select count(*) from leaderboard), count(*) from runs") == [(1, 0)]
    assert read_meta(store.connection)["models"] == owned


def test_retired_models_go_and_users_tables_stay(store):
    store.connection.execute("create table retired as select 1; create table notes as select 'mine'")
    store.connection.execute("create view my_runs as from runs")
    write_meta(store.connection, "models", read_meta(store.connection)["models"] + " main.retired")
    build_models(store.connection, None)
    assert store.rows("select (from notes), count(*) from my_runs") == [("mine", 0)]
    assert store.rows("from duckdb_tables() where table_name = 'retired'") == []
    store.connection.execute("drop view my_runs; drop table notes")


def test_every_public_name_can_be_the_users(tmp_path):
    public = [model.table for model in load_models() if model.name.startswith("main.")]
    with attached(tmp_path / "w.duckdb", read_only=False) as connection:
        migrate(connection, "w")
        fill_with_everything(Store(connection))
        for name in public:
            connection.execute(f"create {'view' if 'c' in name else 'table'} {name.title()} as select 'mine'")
        build_models(connection, None)
        build_models(connection, ["it's seed0"])
        assert not any(result.n_bad_rows for result in run_checks(connection, None))
        assert all(rows(connection, f"from {name}") == [("mine",)] for name in public)
        assert len(rows(connection, "from epochal_main.group_leaderboard")) > 1


def test_a_users_table_in_an_internal_schema_is_not_replaced(tmp_path):
    with attached(tmp_path / "w.duckdb", read_only=False) as connection:
        migrate(connection, "w")
        connection.execute("create schema derived; create table derived.Run_Costs as select 'mine'")
        with pytest.raises(EpochalError, match=r"derived\.run_costs that Epochal did not make"):
            build_models(connection, None)
        assert rows(connection, "from derived.run_costs") == [("mine",)]


def test_views_work_under_any_attach_name(filled_warehouse):
    with attached(filled_warehouse, read_only=True) as connection:
        expected = {m.name: len(rows(connection, f"from {m.name}")) for m in load_models()}
    with in_memory() as other:
        other.execute(f"attach {literal(str(filled_warehouse))} as z (read_only)")
        assert {name: len(rows(other, f"from z.{name}")) for name in expected} == expected
