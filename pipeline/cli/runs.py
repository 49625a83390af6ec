"""`epochal runs`"""

import click

from pipeline.cli.options import (
    experiment_option,
    format_option,
    location_options,
    open_warehouse,
    task_option,
)
from pipeline.cli.printing import print_result
from pipeline.queries.lookups import require_known, rows_of

COLUMNS = ("run_id", "status", "primary_metric", "best_value")
EXTRAS = ("last_step", "n_epochs", "framework", "duration_s", "last_activity_at", "is_missing", "task")


@click.command()
@click.option(
    "--status",
    type=click.Choice(["finished", "running", "crashed", "unknown"]),
    help="Only runs in this state.",
)
@experiment_option
@task_option
@format_option
@location_options
def runs(output_format: str, warehouse: str | None, config_file: str | None, **filters: str | None) -> None:
    """List the runs."""
    with open_warehouse(warehouse, config_file) as connection:
        require_known(connection, "runs", {name: filters[name] for name in ("experiment", "task")})
        result = rows_of(connection, "runs", filters)
    print_result(result, output_format, COLUMNS, EXTRAS)
