"""`epochal best`"""

import click

from pipeline.cli.options import dataset_option, format_option, location_options
from pipeline.cli.printing import note, print_lines, print_result, warn
from pipeline.config import load_config
from pipeline.errors import EpochalError
from pipeline.markup import listed, printable
from pipeline.queries.benchmarks import best_by_benchmark
from pipeline.queries.lookups import (
    averages_on_disk,
    best_checkpoints,
    chosen_on_all_sets,
    find_run,
    require_known,
    tested_only,
)
from pipeline.queries.published import Record, published

COLUMNS = (
    "run_id",
    "rank",
    "metric",
    "dataset",
    "value",
    "step",
    "epoch",
    "checkpoint_status",
    "checkpoint_path",
)


@click.command()
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="The N best of each run, not just one.")
@click.option("--paths", is_flag=True, help="Print only paths, passing over checkpoints that were deleted.")
@click.option("--metric", metavar="NAME", help="Choose by this metric. Default: the run's primary one.")
@dataset_option
@format_option
@location_options
def best(
    name: str | None,
    top: int | None,
    paths: bool,
    metric: str | None,
    dataset: str | None,
    output_format: str,
    warehouse: str | None,
    config_file: str | None,
) -> None:
    """Name the checkpoint to ship, for one run or for each.

    That is the best by validation among those on disk, or the best overall if none is.
    """
    if paths and output_format != "table":
        raise click.UsageError("--paths prints one path a line, so it does not go with --format.")
    names = {"metric": metric, "dataset": dataset}
    config = load_config(config_file, warehouse=warehouse)
    with published(config.warehouse.path) as connection:
        run_id = None if name is None else find_run(connection, name)
        usable, unvalidated = paths or not top, []
        result = (
            best_by_benchmark(connection, run_id, dataset, metric, top or 1, usable=usable)
            if dataset
            else None
        )
        if result and result.records:
            scored = listed(sorted({f"{row['metric']} [{row['variant']}]" for row in result.records}))
            note(f"Chosen by {scored} on {dataset}, so that score is no longer a fair test of these weights.")
        else:
            unvalidated = tested_only(connection, run_id)
            require_known(connection, "best_checkpoints", names)
            result = best_checkpoints(connection, {**names, "run_id": run_id}, top or 1, usable=usable)
        averages, joint = averages_on_disk(connection, run_id), chosen_on_all_sets(connection)
    by_run = result.grouped("run_id")
    if run_id and not by_run:
        _name_averages(by_run, averages, is_in_output=False)
    if unvalidated:
        remedy = (
            f"{listed(unvalidated)}: there are test scores and no validation, so nothing is selected. "
            'If that set is for choosing, put `splits = { test = "valid" }` in a [[runs]] block.'
        )
        if run_id:
            raise EpochalError(remedy)
        warn(remedy)
    if run_id and not result.records:
        score = " ".join(filter(None, [metric, "score", dataset and f"on {dataset}"]))
        raise EpochalError(
            f"{run_id} has no validation {score} to choose by; `epochal show` says what it has."
        )
    if paths:
        _print_paths(by_run, top, averages)
    else:
        is_selection = not top and output_format == "table"
        print_result(result, output_format, [n for n in COLUMNS if not (is_selection and n == "rank")])
        _name_averages(by_run, averages, is_in_output=output_format == "table")
        if top and any(len(rows) < top for rows in by_run.values()) and top > config.checkpoints.top:
            warn(f"Only the top {config.checkpoints.top} are sure to be ranked; raise `[checkpoints] top`.")
        if not top and (beaten := [row["run_id"] for row in result.records if row["rank"] > 1]):
            warn(f"A better evaluation has no checkpoint on disk in {listed(beaten)}; --top 5 shows it.")
    named = [run for run in joint if run in by_run and by_run[run][0]["is_primary"]]
    if named and dataset is None:
        note(f"Ranked by the mean over all validation sets, as the trainer does: {listed(named)}.")


def _is_on_disk(checkpoints: list[Record]) -> bool:
    return any(row["checkpoint_status"] == "on_disk" for row in checkpoints)


def _name_averages(
    by_run: dict[str, list[Record]], averages: dict[str, list[str]], is_in_output: bool
) -> None:
    for run_id, paths in averages.items():
        is_gone = run_id in by_run and not _is_on_disk(by_run[run_id])
        opening = "has no such snapshot on disk, but has" if is_gone else "also has"
        for path in paths:
            text = f"{run_id} {opening} an average: {path}"
            if is_in_output:
                print_lines([printable(text)])
            else:
                note(text)


def _print_paths(by_run: dict[str, list[Record]], top: int | None, averages: dict[str, list[str]]) -> None:
    found: list[str] = []
    for run_id, checkpoints in by_run.items():
        paths = dict.fromkeys(row["checkpoint_path"] for row in checkpoints if row["checkpoint_path"])
        own_averages = [] if _is_on_disk(checkpoints) else averages.get(run_id, [])
        if len(own_averages) == 1 and not top:
            warn(
                f"No evaluated snapshot of {run_id} is on disk; this is its average, which was not validated."
            )
            found += own_averages
            continue
        if paths and not _is_on_disk(checkpoints):
            warn(f"None of the best checkpoints of {run_id} is on disk; these are names from its log.")
        if own_averages:
            note(f"{run_id} has these averages on disk: {listed(own_averages)}.")
        if len(paths) < (top or 1):
            warn(f"{run_id} has {len(paths)} of the {top or 1} asked for among its evaluated checkpoints.")
        found += paths
    if not found:
        raise EpochalError("No checkpoint path is known; without --paths, `epochal best` gives the step.")
    print_lines(map(printable, found))
