import os

import pytest

from tests.lab import Lab

os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="1")
for name in ("EPOCHAL_WAREHOUSE", "EPOCHAL_CONFIG"):
    os.environ.pop(name, None)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
