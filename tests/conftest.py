import gc
import os
import runpy
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest

from pipeline.store.connection import attached, rows, transaction
from pipeline.store.migrations import migrate
from pipeline.store.models.building import build_models
from tests.support.lab import Lab
from tests.support.models import only_models_behind, strings_of
from tests.support.small_duckdb import small_duckdb
from tests.support.sql import Store, fill_with_everything

os.environ.update(OPENBLAS_NUM_THREADS="1")
os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="1")
for name in ("EPOCHAL_WAREHOUSE", "EPOCHAL_CONFIG"):
    os.environ.pop(name, None)
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
SITE = Path(__file__).parent / "support/site"
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(SITE)]))
runpy.run_path(str(SITE / "sitecustomize.py"))
BEFORE_THE_MODELS = ("discovery/", "formats/", "grouping/", "metrics/", "parsing/", "refresh/", "validation/")
BEFORE_THE_MODELS += ("sql/test_significance.py", "store/test_write_points.py", "store/test_segments.py")
BEFORE_THE_MODELS += ("compatibility/test_old_warehouses.py",)
"""The refreshes of these tests build only the models that their queries name."""
FULL_SIZE = ("store/test_", "test_faults.py")
"""These tests have DuckDB's usual threads and blocks, as do the commands that a test starts."""
TOGETHER = ("cli/", "report/")
"""One worker takes each of these folders, whose files share a warehouse. Others are dealt out by file."""
# A worker is given its next file when it has two tests left, so a short one follows the daemon's two.
FIRST = ("orchestration/test_daemon.py", "report/", "orchestration/test_assets.py", "test_markup.py")
FIRST += ("cli/", "refresh/test_random_labs.py", "test_faults.py", "formats/test_every_format.py")
FIRST += ("refresh/", "test_", "orchestration/", "alerts/", "parsing/", "discovery/", "compatibility/")
FIRST += ("store/", "sql/", "")
"""The longest start first, so that the workers end together."""


def pytest_addoption(parser):
    parser.addoption("--every-model", action="store_true", help="build all SQL models, in a full-size DuckDB")


def place_among(beginnings, node_id):
    name = node_id.removeprefix("tests/")
    return next((place for place, start in enumerate(beginnings) if name.startswith(start)), None)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: place_among(FIRST, item.nodeid))
    # All that the tests import is there now, and no collection of garbage need search it.
    gc.freeze()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            place = place_among(TOGETHER, nodeid)
            return super()._split_scope(nodeid) if place is None else TOGETHER[place]

    config.option.loadscopereorder = False
    return Scheduling(config, log)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with ExitStack() as stack:
        if not item.config.getoption("every_model"):
            if place_among(FULL_SIZE, item.nodeid) is None:
                stack.enter_context(small_duckdb())
            wants_all = item.get_closest_marker("every_model") or {"store", "filled"} & {*item.fixturenames}
            if place_among(BEFORE_THE_MODELS, item.nodeid) is not None and not wants_all:
                stack.enter_context(only_models_behind(strings_of(item)))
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


@pytest.fixture(scope="session")
def filled_warehouse(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "filled.duckdb"
    with attached(path, read_only=False) as connection:
        migrate(connection, str(path))
        fill_with_everything(Store(connection))
        build_models(connection, None)
    return path


@pytest.fixture
def filled(filled_warehouse, tmp_path):
    """A store of the test's own, with rows in every model."""
    with attached(shutil.copy(filled_warehouse, tmp_path), read_only=False, is_draft=True) as connection:
        yield Store(connection, is_new=False)
