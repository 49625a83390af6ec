"""Dagster's entry point. The configuration and the warehouse are found as on the command line."""

import json
import os

import dagster as dg

from pipeline.orchestration.wiring import ROOTS_VARIABLE, build_definitions

defs = dg.Definitions.merge(
    build_definitions(roots=json.loads(os.environ.get(ROOTS_VARIABLE, "[]"))),
    dg.Definitions(executor=dg.in_process_executor),
)
