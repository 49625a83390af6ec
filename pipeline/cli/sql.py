"""`epochal sql`"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from pipeline.cli.options import OUTPUT_FILE, format_option, location_options
from pipeline.cli.printing import note, print_rows
from pipeline.config import load_config
from pipeline.queries.export import draft_of, export
from pipeline.queries.published import published, read_only_query
from pipeline.store.connection import Connection


@click.command()
@click.argument("query")
@click.option(
    "--output", type=OUTPUT_FILE, help="Save every row to this .csv or .parquet file instead of printing."
)
@format_option
@location_options
def sql(
    query: str, output: Path | None, output_format: str, warehouse: str | None, config_file: str | None
) -> None:
    """Run a read-only query, or export it.

    QUERY is DuckDB SQL, the name of a table, or - to read it from standard input.
    """
    text = sys.stdin.read() if query == "-" else query
    path = load_config(config_file, warehouse=warehouse).warehouse.path
    with published(path) as connection, _stopped_by_ctrl_c(connection):
        result = read_only_query(connection, text, saved_to=output and draft_of(output))
        if output:
            export(result, output, path)
            note(f"Wrote {output}.")
        else:
            print_rows(result.columns, result.iter_rows(), output_format)


@contextmanager
def _stopped_by_ctrl_c(connection: Connection) -> Iterator[None]:
    """Python cannot handle a signal while DuckDB works in the main thread, so another thread listens."""
    listening, signalled = os.pipe()
    os.set_blocking(signalled, False)

    def listen() -> None:
        while number := os.read(listening, 1):
            if number[0] == signal.SIGINT:
                connection.interrupt()

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    previous = signal.set_wakeup_fd(signalled)
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        os.close(signalled)
        listener.join()
        os.close(listening)
