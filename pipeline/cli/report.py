"""`epochal report`"""

from pathlib import Path

import click

from pipeline.cli.options import OUTPUT_FILE, location_options
from pipeline.cli.printing import note
from pipeline.config import load_config
from pipeline.report import write_report


@click.command()
@click.option(
    "--output", type=OUTPUT_FILE, default="report.html", help="The file to write. Default: report.html."
)
@location_options
def report(output: Path, warehouse: str | None, config_file: str | None) -> None:
    """Write one HTML page that works offline."""
    write_report(load_config(config_file, warehouse=warehouse).warehouse.path, output)
    note(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")
