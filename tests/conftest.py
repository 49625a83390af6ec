import gc
import os
from pathlib import Path

import pytest

from pipeline.store.connection import attached, rows, transaction
from pipeline.store.migrations import migrate
from pipeline.store.models.building import build_models
from tests.support.lab import Lab
from tests.support.models import only_models_behind, strings_in
from tests.support.sql import Store

os.environ.update(OPENBLAS_NUM_THREADS="1")
os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="1")
for name in ("EPOCHAL_WAREHOUSE", "EPOCHAL_CONFIG"):
    os.environ.pop(name, None)
# Dagster, MLflow and the like are a million objects, which every full collection would go through.
gc.set_threshold(100_000, 50)
FIRST = ("test_daemon.py", "test_page.py", "test_assets.py")
BEFORE_THE_MODELS = ("discovery", "formats", "grouping", "parsing", "refresh", "validation")
"""The folders whose refreshes build only the models that the test's file names."""


def pytest_addoption(parser):
    parser.addoption("--every-model", action="store_true", help="build all SQL models in every refresh")


def pytest_collection_modifyitems(items):
    """The files that take longest, and mostly wait, start first, so that none is left running alone."""
    items.sort(key=lambda item: item.path.name not in FIRST)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    is_whole = item.config.getoption("every_model") or item.get_closest_marker("every_model")
    is_whole = is_whole or "empty_warehouse" in item.fixturenames
    if is_whole or item.path.relative_to(Path(__file__).parent).parts[0] not in BEFORE_THE_MODELS:
        return (yield)
    with only_models_behind(strings_in(item.path)):
        return (yield)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def empty_warehouse(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "empty.duckdb"
    with attached(path, read_only=False, is_draft=True) as connection:
        migrate(connection, str(path))
        build_models(connection, None)
        yield connection


@pytest.fixture
def store(empty_warehouse):
    """Models are built on several connections, so a rollback could not undo a test."""
    tables = "select schema_name || '.' || table_name from duckdb_tables() where table_name != 'meta'"
    with transaction(empty_warehouse):
        empty_warehouse.execute(";".join(f"delete from {name}" for (name,) in rows(empty_warehouse, tables)))
    return Store(empty_warehouse)
