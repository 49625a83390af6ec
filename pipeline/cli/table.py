"""`epochal table`"""

from typing import Any

import click

from pipeline.cli import paper
from pipeline.cli.options import experiment_option, location_options, open_warehouse, tag_option, task_option
from pipeline.cli.printing import FORMATS, note, print_lines, print_rows
from pipeline.queries.lookups import find_run
from pipeline.queries.paper_table import Selection, paper_table

_WRITERS = {"table": paper.terminal_lines, "markdown": paper.markdown_lines, "latex": paper.latex_lines}


@click.command()
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option("--metric", metavar="NAME", help="Default: the one that the most runs were scored by.")
@click.option("--baseline", metavar="RUN", help="Show the change from this run. Default: as configured.")
@click.option("--groups", is_flag=True, help="A row for each group of seeds, with its mean and deviation.")
@click.option("--all-weights", is_flag=True, help="A row for each epoch and average that was decoded.")
@click.option("--dataset", "datasets", metavar="PATTERN", multiple=True, help="Only these evaluation sets.")
@click.option("--mode", "modes", metavar="PATTERN", multiple=True, help="Only these decoding modes.")
@tag_option
@task_option
@experiment_option
@click.option(
    "--digits", type=click.IntRange(0, 15), metavar="N", help="Decimals. Default: 2; 3 for fractions."
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice((*FORMATS, "latex")),
    default="table",
    help="How to print the table. Default: table.",
)
@location_options
def table(
    names: tuple[str, ...],
    baseline: str | None,
    digits: int | None,
    output_format: str,
    warehouse: str | None,
    config_file: str | None,
    **selected: Any,
) -> None:
    """Print the table for a paper: systems by test set and decoding mode.

    The best is in bold, and a dagger marks a significant gap. Of a run's several epochs and averages, the
    best on the development set stands for it.
    """
    with open_warehouse(warehouse, config_file) as connection:
        run_ids = [find_run(connection, name) for name in names]
        baseline = baseline and find_run(connection, baseline)
        found = paper_table(connection, Selection(run_ids=run_ids, baseline=baseline, **selected))
    if write := _WRITERS.get(output_format):
        is_small = all(abs(cell.value) <= 1 for row in found.rows for cell in row.cells.values())
        print_lines(
            write(found, (3 if is_small and found.direction == "max" else 2) if digits is None else digits)
        )
    else:
        print_rows(*paper.plain_rows(found), output_format)
    for text in found.notes:
        note(text)
