import os

import pytest

from pipeline.store.connection import attached, rows
from pipeline.store.migrations import migrate
from pipeline.store.models.building import build_models
from tests.support.lab import Lab
from tests.support.sql import Store

os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="1")
for name in ("EPOCHAL_WAREHOUSE", "EPOCHAL_CONFIG"):
    os.environ.pop(name, None)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def empty_warehouse(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "empty.duckdb"
    with attached(path, read_only=False) as connection:
        migrate(connection, str(path))
        build_models(connection, None)
        yield connection


@pytest.fixture
def store(empty_warehouse):
    """Models are built on several connections, so a rollback could not undo a test."""
    tables = "select schema_name || '.' || table_name from duckdb_tables() where table_name != 'meta'"
    empty_warehouse.execute(";".join(f"delete from {name}" for (name,) in rows(empty_warehouse, tables)))
    return Store(empty_warehouse)
