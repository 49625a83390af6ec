"""`epochal report`"""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import click

from pipeline.cli.options import OUTPUT_FILE, location_options
from pipeline.cli.printing import note
from pipeline.config import load_config
from pipeline.queries.published import published
from pipeline.report import write_report


@click.command()
@click.option("--output", type=OUTPUT_FILE, help="The file to write. Default: report.html.")
@click.option("--transcripts", is_flag=True, help="Put the text of the worst utterances in the file.")
@click.option("--serve", is_flag=True, help="Serve the page from the live warehouse, until Ctrl-C.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port to serve on. Default: 3900, if it is free.",
)
@location_options
def report(
    output: Path | None,
    transcripts: bool,
    serve: bool,
    port: int | None,
    warehouse: str | None,
    config_file: str | None,
) -> None:
    """Write one HTML page that works offline, or serve it live on 127.0.0.1."""
    if serve and output:
        raise click.UsageError("--serve writes no file, so it does not go with --output.")
    if port is not None and not serve:
        raise click.UsageError("--port goes with --serve.")
    path = load_config(config_file, warehouse=warehouse).warehouse.path
    if serve:
        _serve(path, port)
    else:
        output = output or Path("report.html")
        write_report(path, output, transcripts=transcripts)
        note(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")


def _serve(warehouse: str, port: int | None) -> None:
    def look() -> None:
        with published(warehouse, is_brief=True):
            pass

    # A wrong path is a sentence here, and not on a page. DuckDB starts while the server is imported.
    with ThreadPoolExecutor(1) as thread:
        looked = thread.submit(look)
        from pipeline.report.server import serving
    looked.result()
    with suppress(KeyboardInterrupt), serving(warehouse, port) as address:
        click.echo(f"Open {address} (Ctrl-C stops it)")
        signal.pause()
