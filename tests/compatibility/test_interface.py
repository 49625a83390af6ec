"""The public interface only grows."""

import inspect
import re
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import get_args

import click
import msgspec

from pipeline.cli import COMMANDS, epochal
from pipeline.config import Config
from pipeline.formats.registry import known_formats
from pipeline.formats.trackers.convention import Convention
from pipeline.orchestration.assets import RefreshOptions
from pipeline.orchestration.wiring import build_definitions

PINNED = Path(__file__).with_name("interface.txt")
PYTHON_NAMES = {
    "pipeline": "query",
    "pipeline.formats.trackers.convention": "Clues by_epoch Convention.is_shown_by Convention.series "
    "Convention.place Convention.describe Convention.run_dir Convention.levels_up Convention.summary",
    "pipeline.formats.trackers.scalars": "Scalars Scalars.before Scalars.after Scalars.at_same_step",
    "pipeline.orchestration.wiring": "build_definitions",
    "pipeline.reading.columns": "series_named",
    "pipeline.reading.format": "Format Probe",
    "pipeline.reading.layout": "Layout checkpoints_named",
    "pipeline.reading.lines": "Lines.containing",
    "pipeline.reading.output": "Output.add Output.add_value Output.reject Output.track",
    "pipeline.reading.readers": "DocumentReader.read LineReader.read_lines LineReader.close",
    "pipeline.records": "Checkpoint Points Restart Series Track",
}


def command_lines():
    for name in COMMANDS:
        yield f"command {name}"
        for parameter in epochal.get_command(click.Context(epochal), name).params:
            choices = getattr(parameter.type, "choices", None) or [""]
            yield from (
                f"command {name} {flag} {choice}".strip() for flag in parameter.opts for choice in choices
            )


def configuration_keys(struct=Config, prefix=""):
    for field in msgspec.structs.fields(struct):
        inner = [t for t in (field.type, *get_args(field.type)) if hasattr(t, "__struct_fields__")]
        yield from configuration_keys(inner[0], f"{prefix}{field.name}.") if inner else [prefix + field.name]


def dagster_lines():
    definitions = build_definitions()
    graph = definitions.resolve_asset_graph()
    yield from RefreshOptions.model_fields
    yield from (f"asset {key.to_user_string()}" for key in graph.get_all_asset_keys())
    yield from (f"check {key.to_user_string()}" for key in graph.asset_check_keys)
    yield from (f"sensor {sensor.name}" for sensor in definitions.sensors)
    yield from (f"schedule {schedule.name}" for schedule in definitions.schedules)
    for job in definitions.jobs:
        yield f"job {job.name}"
        # Run configuration names them, as in `ops.refresh.config`.
        yield from (f"op {name}" for name in definitions.resolve_job_def(job.name).graph.node_names())


def python_lines():
    for module, names in PYTHON_NAMES.items():
        for name in names.split():
            found = import_module(module)
            for part in name.split("."):
                found = getattr(found, part)
            arguments = (
                [f.name for f in fields(found)]
                if is_dataclass(found)
                else inspect.signature(found).parameters
            )
            yield from (f"python {module}.{name} {argument}" for argument in arguments)


def interface(lab):
    lab.refresh()
    columns = "select 'column ' || table_name || '.' || column_name || ' ' || data_type from duckdb_columns()"
    return {
        *command_lines(),
        *(f"key {key}" for key in configuration_keys()),
        *(f"format {name}" for name in known_formats()),
        *(f"dagster {line}" for line in dagster_lines()),
        *lab.column(f"{columns} where schema_name = 'main' and database_name = 'warehouse' and not internal"),
        *python_lines(),
        *(f"convention {name}" for name in Convention.__annotations__),
    }


def test_nothing_released_is_removed_and_everything_new_is_pinned(lab):
    present, pinned = interface(lab), set(PINNED.read_text().splitlines())
    assert sorted(pinned - present) == [], "these were released, and programs rely on them"
    assert sorted(present - pinned) == [], f"add these to {PINNED.name}"


def test_every_configuration_key_is_documented():
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    keys = {"findings" if key.startswith("findings.") else key for key in configuration_keys()}
    assert keys - set(re.findall(r"`([\w.]+)`", page)) == set()
