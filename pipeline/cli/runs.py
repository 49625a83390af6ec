"""`epochal runs`"""

import click

from pipeline.cli.options import (
    experiment_option,
    format_option,
    location_options,
    open_warehouse,
    tag_option,
    task_option,
)
from pipeline.cli.printing import print_result
from pipeline.queries.lookups import require_known, rows_of

COLUMNS = ("run_id", "status", "primary_metric", "best_value")
EXTRAS = ("last_step", "n_epochs", "framework", "duration_s", "last_activity_at", "is_missing", "task")
CURATION = ("tags", "is_baseline", "is_hidden", "note")


@click.command()
@click.option(
    "--status",
    type=click.Choice(["finished", "running", "crashed", "unknown"]),
    help="Only runs in this state.",
)
@experiment_option
@task_option
@tag_option
@format_option
@location_options
def runs(output_format: str, warehouse: str | None, config_file: str | None, **filters: str | None) -> None:
    """List the runs."""
    with open_warehouse(warehouse, config_file) as connection:
        require_known(connection, "runs", {name: filters[name] for name in ("experiment", "task", "tag")})
        result = rows_of(connection, "runs", filters)
    used = [name for name in CURATION if any(run.get(name) for run in result.records)]
    if output_format in ("table", "markdown") and "tags" in used:
        for run in result.records:
            run["tags"] = ", ".join(run["tags"])
    print_result(result, output_format, COLUMNS, [*used, *EXTRAS])
