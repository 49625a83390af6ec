import pytest

from pipeline.store.building import build_models
from pipeline.store.connection import attached
from pipeline.store.migrations import migrate
from tests.sql_support import Store


@pytest.fixture(scope="session")
def empty_warehouse(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "empty.duckdb"
    with attached(path, read_only=False) as connection:
        migrate(connection, str(path))
        build_models(connection, None)
        yield connection


@pytest.fixture
def store(empty_warehouse):
    empty_warehouse.execute("begin")
    yield Store(empty_warehouse)
    empty_warehouse.execute("rollback")
