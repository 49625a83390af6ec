import pytest

from tests.support.cli import Epochal, write_lab


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    directory = tmp_path_factory.mktemp("logs")
    write_lab(directory)
    return directory


@pytest.fixture(scope="session")
def cli(root, tmp_path_factory):
    """The command, on a warehouse that no test changes."""
    command = Epochal(tmp_path_factory.mktemp("warehouse") / "experiments.duckdb")
    command("ingest", root)
    return command


@pytest.fixture
def fresh(tmp_path):
    """The command, with no warehouse yet."""
    return Epochal(tmp_path / "fresh.duckdb")
