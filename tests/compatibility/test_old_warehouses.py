"""A warehouse from any release opens whole, and takes further refreshes."""

import shutil

import pytest
import zstandard

import pipeline
from pipeline.errors import EpochalError
from pipeline.refresh import roots_digest
from pipeline.store import migrations
from pipeline.store.connection import attached, rows
from tests.compatibility.freeze import GROWING, ROOT, WAREHOUSES, write_logs
from tests.support.logs import steps

KEPT = (
    "select run_id, run_key, n_attempts, best_value from runs",
    "select run_id, split, metric, seq, step, epoch, value, source_path, source_line from metrics",
    "select run_id, split, metric, step, value, attempt from superseded_metrics",
    "select run_id, name, value from params",
    "select source_path, source_line from rejected_records",
    "select * from notes",
)
OLDEST, *LATER = sorted(WAREHOUSES.iterdir())


def unpack(lab, frozen):
    lab.warehouse.parent.mkdir()
    lab.warehouse.write_bytes(zstandard.decompress(frozen.read_bytes()))


def kept(lab):
    return [lab.query(f"{query} order by all") for query in KEPT]


def test_every_format_version_has_its_warehouse():
    versions = range(1, len(migrations.migration_files()) + 1)
    assert {path.name for path in WAREHOUSES.iterdir()} == {f"v{n}.duckdb.zst" for n in versions}


@pytest.mark.parametrize("frozen", [OLDEST, *LATER], ids=lambda path: path.name)
def test_it_serves_queries_and_the_sensor_before_any_refresh(lab, frozen):
    unpack(lab, frozen)
    before = lab.warehouse.read_bytes()
    found = pipeline.query("select run_id from runs order by all", lab.warehouse)
    assert list(found.run_id) == ["bad", "growing", "purged", "resumed"]
    write_logs({})
    empty = roots_digest(lab.config(ROOT))
    write_logs({"new/log.jsonl": steps(10, 30)})
    assert roots_digest(lab.config(ROOT)) != empty
    assert lab.warehouse.read_bytes() == before


@pytest.mark.parametrize(
    "frozen", [pytest.param(OLDEST, marks=pytest.mark.every_model), *LATER], ids=lambda path: path.name
)
def test_nothing_is_lost_although_every_log_is_gone(lab, frozen):
    unpack(lab, frozen)
    before = kept(lab)
    assert all(before)
    write_logs({})
    lab.refresh(ROOT, full_refresh=True)
    assert kept(lab) == before

    write_logs({"growing/log.jsonl": [*GROWING, *steps(8001, 8002, 1)]})
    lab.refresh(ROOT)
    assert kept(lab)[0] == before[0]
    assert {*kept(lab)[1]} > {*before[1]}


@pytest.mark.parametrize("frozen", [OLDEST, *LATER], ids=lambda path: path.name)
def test_a_migrated_warehouse_has_the_stored_tables_of_a_new_one(lab, frozen):
    """Fails if a released migration was edited instead of followed by another."""

    def stored_columns(path):
        with attached(path, read_only=False) as connection:
            migrations.migrate(connection, str(path))
            query = "select table_name, column_name, data_type from duckdb_columns()"
            return rows(connection, f"{query} where schema_name = 'ingested' order by 1, column_index")

    unpack(lab, frozen)
    assert stored_columns(lab.warehouse) == stored_columns(lab.directory / "new.duckdb")


def test_the_next_migration_is_applied_and_an_older_release_then_refuses_the_file(lab, monkeypatch):
    lab.write("a/log.jsonl", steps(10, 30))
    lab.refresh()
    later = shutil.copytree(migrations.SQL_DIR, lab.directory / "sql")
    (later / "migrations/999_note.sql").write_text("alter table ingested.runs add column remark varchar;")
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "SQL_DIR", later)
        lab.refresh(full_refresh=True)
    assert lab.query("select remark, (select count(*) from metrics) from ingested.runs") == [(None, 3)]
    with pytest.raises(EpochalError, match="upgrade Epochal"):
        lab.refresh()
