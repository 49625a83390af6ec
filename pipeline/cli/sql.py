"""`epochal sql`"""

import sys
from pathlib import Path

import click

from pipeline.cli.options import format_option, location_options
from pipeline.cli.printing import note, print_rows
from pipeline.config import load_config
from pipeline.store.export import export
from pipeline.store.queries import published, read_only_query


@click.command()
@click.argument("query")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Save every row to this .csv or .parquet file instead of printing.",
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
    with published(path) as connection:
        result = read_only_query(connection, text)
        if output:
            export(result, output, path)
            note(f"Wrote {output}.")
        else:
            print_rows(result.columns, result.iter_rows(), output_format)
