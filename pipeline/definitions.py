"""Dagster's entry point. The configuration and the warehouse are found as on the command line."""

import json
import os

import dagster as dg

from pipeline.orchestration.names import Names
from pipeline.orchestration.refresher import locate
from pipeline.orchestration.wiring import DIRECTORY_VARIABLE, ROOTS_VARIABLE, definitions_for

_roots = json.loads(os.environ.get(ROOTS_VARIABLE, "[]"))
defs = dg.Definitions.merge(
    definitions_for(*locate(None, None, _roots, os.environ.get(DIRECTORY_VARIABLE, ".")), Names()),
    dg.Definitions(executor=dg.in_process_executor),
)
