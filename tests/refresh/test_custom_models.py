"""A team's own models and checks, and a user's own tables that have one of our names."""

from pathlib import Path

import duckdb
import pytest

import pipeline
from pipeline.queries.lookups import standings
from pipeline.queries.published import published
from pipeline.refresh import forget
from tests.support.lab import Lab

EXAMPLES = Path(__file__).parents[2] / "examples"
SOUND = {
    "scores": "-- Each run's best.\nselect run_id, best_value as best, -- The lower the better.\nfrom runs;",
    "more/a_wide": "pivot custom.scores on run_id using first(best)",
    "owners": "from 'owners.csv' join custom.scores using (run_id)",
    "checks/scores_are_low": "from custom.scores where best > 1",
    "checks/no_run_is_a": "select run_id from runs where run_id = 'a'",
    "audited": "from runs r, custom.scores s where r.run_id = s.run_id",
    "checks/audit": "select run_id, best from custom.audited where run_id = 'b'",
}
FAULTY = {
    "after_audit": ("from custom.audited", "reads custom.audited, which failed a check"),
    "typo": ("select\n  run_id,\n  nope\nfrom runs", "typo.sql:3: custom.typo was not built: Binder Error"),
    "after_typo": ("from runs join custom.typo using (run_id)", "reads custom.typo, which was not built"),
    "checks/of_typo": ("from custom.typo", "this check was not run"),
    "syntax": ("select 1\nfrom from 'x", "syntax.sql:2:"),
    "empty": ("-- nothing yet", "one query, not 0"),
    "egg": ("from custom.hen", "cycle"),
    "hen": ("from custom.egg", "cycle"),
    "chick": ("from custom.hen", "reads custom.hen"),
    "Top Runs": ("select 1", "letters, digits"),
    "z/scores": ("select 1", "has the name of"),
    "two": ("select 1; drop table ingested.params", "one query, not 2"),
    "deletes": ("with gone as (delete from ingested.runs returning run_id) from gone", "read-only"),
    "copies": ("with c as (copy runs to 'DIR/out.csv') from c", "Only a query that reads"),
    "runs_text": ("from query('select 1')", "might write"),
    "logs": ("from enable_logging(storage := 'file', storage_path := 'DIR/out')", "might write"),
}


def write_models(lab, models):
    for name, sql in models.items():
        lab.write(f"../sql/{name}.sql", sql.replace("DIR", str(lab.directory)))


def start(lab, models):
    lab.configure('[models]\npaths = ["sql"]')
    for run_id, loss in (("a", 0.5), ("b", 0.25)):
        lab.write(f"{run_id}/metrics.jsonl", [{"step": 1, "val_loss": loss}])
    write_models(lab, models)
    return lab.refresh()


def custom_tables(lab):
    return lab.column("select table_name from duckdb_tables() where schema_name = 'custom' order by 1")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("custom"))
    lab.write("../sql/owners.csv", "run_id,owner\na,Ada\n")
    lab.write("../sql/.ipynb_checkpoints/scores.sql", "hidden")
    return lab, start(lab, SOUND | {name: sql for name, (sql, _) in FAULTY.items()}).warnings


def test_sound_models_are_built_and_described_whatever_the_others_do(built):
    lab, _ = built
    assert custom_tables(lab) == ["a_wide", "audited", "owners", "scores"]
    assert lab.query("from custom.a_wide") == [(0.5, 0.25)]
    assert lab.query("select owner, best from custom.owners") == [("Ada", 0.5)]
    assert lab.scalar("select comment from duckdb_tables() where schema_name = 'custom' and comment > ''")
    comments = "select comment from duckdb_columns() where schema_name = 'custom' and table_name = 'scores'"
    assert lab.column(comments)[1] == "The lower the better."
    assert lab.scalar("select count(*) from runs") == 2
    assert not list(lab.directory.glob("out*"))


@pytest.mark.parametrize("name", FAULTY)
def test_each_fault_is_reported_with_its_file(built, name):
    lab, warnings = built
    (warning,) = (text for text in warnings if text.startswith(f"{lab.directory}/sql/{name}.sql"))
    assert FAULTY[name][1] in warning


def test_failed_checks_show_a_row_and_an_idle_refresh_warns_again(built):
    lab, warnings = built
    check = f"{lab.directory}/sql/checks/audit.sql"
    assert f"{check}: this check found 1 bad row, such as run_id = b, best = 0.25." in warnings
    idle = lab.refresh()
    assert (idle.is_published, idle.warnings, idle.n_custom_problems) == (False, warnings, len(FAULTY) + 2)


def test_models_follow_their_files_and_the_runs(lab):
    start(lab, {"n": "select count(*) from runs", "breaks": "select 1", "goes": "select 1"})
    write_models(lab, {"n": "select 10 * count(*) from runs", "breaks": "select nope"})
    (lab.directory / "sql/goes.sql").unlink()
    assert lab.refresh().n_files_parsed == 0
    assert (custom_tables(lab), lab.scalar("from custom.n")) == (["n"], 20)
    forget(lab.config(), ["a"])
    assert lab.scalar("from custom.n") == 10
    lab.configure("")
    assert (lab.refresh().warnings, custom_tables(lab)) == ([], [])


@pytest.mark.every_model
def test_a_users_own_tables_keep_their_names_until_they_give_them_up(lab):
    lab.warehouse.parent.mkdir()
    with duckdb.connect(lab.warehouse) as client:
        client.execute("create table leaderboard as select 'mine'; create schema custom")
        client.execute("create view custom.n as select 'mine'; create table custom.notes as select 'mine'")
    warnings = start(
        lab, {"n": "select count(*) as n from runs", "twice": "select 2 * n from custom.n"}
    ).warnings
    assert ["epochal_custom.n." in warnings[0], "epochal_main.leaderboard." in warnings[1]] == [True, True]
    assert lab.query("from leaderboard, custom.n, custom.notes, custom.twice") == [("mine",) * 3 + (4,)]
    assert pipeline.query("leaderboard", lab.warehouse).to_numpy().tolist() == [["mine"]]
    with published(str(lab.warehouse)) as connection:
        assert [entry["run_id"] for entry in standings(connection, {}).records] == ["b", "a"]

    with duckdb.connect(lab.warehouse) as client:
        client.execute("alter table leaderboard rename to mine; drop view custom.n")
    assert lab.refresh().warnings == []
    assert lab.query("select count(*), min(n), min(mine) is not null from leaderboard, custom.n, mine") == [
        (2, 2, True)
    ]


@pytest.mark.every_model
def test_the_example_models_build_on_the_example_lab(lab):
    lab.configure(f'[models]\npaths = ["{EXAMPLES / "sql"}"]')
    assert lab.refresh(EXAMPLES / "lab").n_custom_problems == 0
    assert "conformer/large" in lab.column("select run_id from custom.shortlist")
    assert all(
        Path(path).exists() for path in lab.column("select checkpoint_path from custom.release_candidates")
    )
    assert lab.scalar("select count(*) from custom.release_candidates") > 0
