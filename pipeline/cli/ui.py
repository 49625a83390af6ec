"""`epochal ui`"""

import click

from pipeline.cli.options import location_options
from pipeline.config import config_path, load_config


@click.command()
@click.argument("roots", metavar="[ROOT]...", nargs=-1)
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=3000,
    metavar="N",
    help="The port to serve on. Default: 3000.",
)
@click.option(
    "--report-port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port of the live report. Default: 3900, if it is free.",
)
@location_options
def ui(
    roots: tuple[str, ...], port: int, report_port: int | None, warehouse: str | None, config_file: str | None
) -> None:
    """Start the Dagster UI and the live report, and keep the warehouse fresh.

    Serves on 127.0.0.1 until Ctrl-C. Without a ROOT, the configured roots are watched.
    """
    config = load_config(config_file, warehouse=warehouse, roots=roots)
    from pipeline.orchestration.launch import serve_ui

    serve_ui(config, config_path(config_file), port, report_port)
