"""`epochal leaderboard`"""

import click

from pipeline.cli.boards import GROUP_COLUMNS, GROUP_EXTRAS, RUN_COLUMNS, RUN_EXTRAS, print_boards
from pipeline.cli.options import (
    dataset_option,
    experiment_option,
    format_option,
    location_options,
    open_warehouse,
    tag_option,
    task_option,
)
from pipeline.cli.printing import print_prose, print_result
from pipeline.cli.tables import terminal_width
from pipeline.markup import counted
from pipeline.queries.lookups import require_known, standings


@click.command()
@click.option("--metric", metavar="NAME", help="Only this metric, such as wer.")
@click.option("--primary", is_flag=True, help="Only the boards on which some run selects its checkpoint.")
@click.option("--all", "is_all", is_flag=True, help="Every board. A terminal shows only the primary ones.")
@click.option("--split", type=click.Choice(["valid", "test", "train"]), help="Only this split.")
@dataset_option
@task_option
@experiment_option
@tag_option
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Only the first N of each board.")
@click.option("--groups", is_flag=True, help="Rank groups of seeds by their mean, with a 95% interval.")
@format_option
@location_options
def leaderboard(
    primary: bool,
    is_all: bool,
    top: int | None,
    groups: bool,
    output_format: str,
    warehouse: str | None,
    config_file: str | None,
    **filters: str | None,
) -> None:
    """Rank the runs on each metric and evaluation set."""
    if groups and filters["experiment"] is not None:
        raise click.UsageError("A group may span experiments, so --groups does not go with --experiment.")
    with open_warehouse(warehouse, config_file) as connection:
        require_known(connection, "leaderboard", {**filters, "split": None})
        result = standings(connection, filters, groups=groups, primary=primary, top=top)
        boards = shown = result.grouped("board")
        names_boards = is_all or any(filters[name] is not None for name in ("metric", "split", "dataset"))
        if output_format == "table" and terminal_width() and not names_boards:
            primaries = standings(connection, filters, groups=groups, primary=True, top=top)
            shown = primaries.grouped("board") or boards
    if output_format == "table" and result.records:
        print_boards(shown)
        if n_more := len(boards) - len(shown):
            click.echo()
            print_prose(f"{counted(n_more, 'more board')}: add --all, or pick with --metric or --split.")
    else:
        columns = GROUP_COLUMNS if groups else RUN_COLUMNS
        print_result(
            result, output_format, ("board", *columns, "caveat"), GROUP_EXTRAS if groups else RUN_EXTRAS
        )
