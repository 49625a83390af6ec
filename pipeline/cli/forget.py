"""`epochal forget`"""

import click

from pipeline.cli.options import location_options
from pipeline.cli.printing import note, print_prose
from pipeline.config import load_config
from pipeline.queries.lookups import find_run, rows_of
from pipeline.queries.published import published
from pipeline.refresh import forget as forget_runs


@click.command()
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option("--missing", is_flag=True, help="Forget every run whose files have all left the disk.")
@location_options
def forget(names: tuple[str, ...], missing: bool, warehouse: str | None, config_file: str | None) -> None:
    """Remove runs from the warehouse. No log is touched.

    A run whose files are still under a root comes back with the next ingest, unless `exclude` in the
    configuration matches it.
    """
    if not names and not missing:
        raise click.UsageError("Name a RUN, or pass --missing.")
    config = load_config(config_file, warehouse=warehouse)
    with published(config.warehouse.path) as connection:
        named = {find_run(connection, name) for name in names}
        runs = rows_of(connection, "runs", {}).records
    chosen = [run for run in runs if run["run_id"] in named or (missing and run["is_missing"])]
    if not chosen:
        print_prose("No run is missing, so nothing was forgotten.")
        return
    forget_runs(config, [run["run_id"] for run in chosen])
    for run in chosen:
        print_prose(f"Forgot {run['run_id']}")
        if not run["is_missing"]:
            note(
                f"Its files are still in {run['run_dir']}, so the next ingest brings it back, unless you "
                "add it to `exclude` in the configuration."
            )
