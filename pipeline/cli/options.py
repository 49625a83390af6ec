"""Options that several commands share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

import click

from pipeline.cli.printing import FORMATS
from pipeline.config import DEFAULT_CONFIG, DEFAULT_WAREHOUSE, load_config
from pipeline.queries.published import published
from pipeline.store.connection import Connection

Command = TypeVar("Command", bound=Callable[..., None])

OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(FORMATS),
    default="table",
    help="How to print the rows. Default: table.",
)
dataset_option = click.option("--dataset", metavar="NAME", help="Only this evaluation set.")
task_option = click.option("--task", metavar="NAME", help="Only runs of this configured task.")
tag_option = click.option("--tag", metavar="NAME", help="Only runs with this configured tag.")
experiment_option = click.option("--experiment", metavar="NAME", help="Only runs of this experiment.")


def location_options(command: Command) -> Command:
    config = click.option(
        "--config",
        "config_file",
        metavar="FILE",
        help=f"The configuration. Default: $EPOCHAL_CONFIG, else {DEFAULT_CONFIG} if it is there.",
    )
    warehouse = click.option(
        "--warehouse",
        metavar="FILE",
        help=f"The DuckDB file. Default: $EPOCHAL_WAREHOUSE, else as configured, else {DEFAULT_WAREHOUSE}.",
    )
    return warehouse(config(command))


def open_warehouse(warehouse: str | None, config_file: str | None) -> AbstractContextManager[Connection]:
    return published(load_config(config_file, warehouse=warehouse).warehouse.path)
