"""`epochal show`"""

from collections.abc import Sequence

import click

from pipeline.cli.guesses import why_in_run
from pipeline.cli.options import format_option, location_options, open_warehouse
from pipeline.cli.plots import plot_lines
from pipeline.cli.printing import (
    print_heading,
    print_lines,
    print_prose,
    print_records,
    print_result,
    print_section,
)
from pipeline.cli.tables import field_lines, terminal_width
from pipeline.errors import EpochalError
from pipeline.markup import value_text
from pipeline.queries.curves import thinned_curves
from pipeline.queries.lookups import best_checkpoints, files_of, find_run, rows_of, suggestion
from pipeline.queries.published import Record, Result

FACTS = (
    "run_dir",
    "framework",
    "task",
    "status",
    "started_at",
    "last_activity_at",
    "duration_s",
    "last_step",
    "n_epochs",
    "n_attempts",
    "tags",
    "note",
)
EPOCH_COLUMNS = ("epoch", "train_loss", "valid_loss", "primary_value")
EPOCH_EXTRAS = ("lr", "n_steps", "duration_s", "is_complete")
MAX_EPOCHS = 8
MAX_FILES = 12
PIPED_WIDTH, MAX_PLOT_WIDTH = 80, 120


@click.command()
@click.argument("name", metavar="RUN")
@click.option(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="Draw this metric; may be repeated. Default: the primary metric and the loss.",
)
@format_option
@location_options
def show(
    name: str, metrics: tuple[str, ...], output_format: str, warehouse: str | None, config_file: str | None
) -> None:
    """Tell how one run went: curves, checkpoint and findings.

    The formats other than table give the run's one row, with its selected checkpoint.
    """
    width = min(terminal_width() or PIPED_WIDTH, MAX_PLOT_WIDTH)
    with open_warehouse(warehouse, config_file) as connection:
        only = {"run_id": find_run(connection, name)}
        (run,) = rows_of(connection, "runs", only).records
        selected = best_checkpoints(connection, {**only, "metric": None}, 1, usable=True)
        if output_format != "table":
            _print_row(run, selected, output_format)
            return
        curves = thinned_curves(connection, run["run_id"], max_points=4 * width).grouped("metric")
        epochs = rows_of(connection, "epochs", only).records
        findings = rows_of(connection, "findings", only).records
        files = files_of(connection, run["run_id"]).records
    for metric in metrics:
        if metric not in curves:
            raise EpochalError(
                f"{run['run_id']} has no curve of '{metric}'; {suggestion(metric, list(curves))}"
            )
    print_heading(run["run_id"] + (" (its files have left the disk)" if run["is_missing"] else ""))
    run["tags"] = ", ".join(run.get("tags", ()))
    print_lines(field_lines([(fact, run[fact]) for fact in FACTS if run.get(fact) not in (None, "")], None))
    _print_selection(selected.records)
    usual = [metric for metric in curves if metric in (run["primary_metric"], "loss")]
    for metric in metrics or usual or list(curves)[:1]:
        print_section(metric)
        print_lines(plot_lines(curves[metric], width))
    if epochs:
        print_section(f"Last {MAX_EPOCHS} of {len(epochs)} epochs" if len(epochs) > MAX_EPOCHS else "Epochs")
        print_records(epochs[-MAX_EPOCHS:], EPOCH_COLUMNS, EPOCH_EXTRAS)
    _print_files(files, run["run_dir"])
    _print_findings(findings)


def _print_row(run: Record, selected: Result, output_format: str) -> None:
    choice = selected.records[0] if selected.records else {}
    row = run | {f"selected_{name}": choice.get(name) for name in ("value", "step", "epoch")}
    row |= {name: choice.get(name) for name in ("checkpoint_path", "checkpoint_status")}
    print_result(Result(list(row), [row]), output_format, list(row))


def _print_selection(selected: Sequence[Record]) -> None:
    print_section("Selected checkpoint")
    if not selected:
        print_prose("None, because the run has no finite validation score after training began.")
    for row in selected:
        names = ("dataset", "step", "epoch", "checkpoint_status", "checkpoint_path")
        fields = [(row["metric"], row["value"]), *((name, row[name]) for name in names)]
        print_lines(field_lines([field for field in fields if value_text(field[1])], None))


def _print_files(files: Sequence[Record], run_dir: str) -> None:
    if files:
        shown = sorted(files, key=lambda file: not file["is_guess"])[:MAX_FILES]
        print_section(f"{MAX_FILES} of {len(files):,} files" if len(files) > MAX_FILES else "Files")
        rows = [
            file | {"file": file["source_path"].removeprefix(f"{run_dir}/"), "why": why_in_run(file)}
            for file in shown
        ]
        print_records(rows, ("file", "format", "n_points", "why"))


def _print_findings(findings: Sequence[Record]) -> None:
    print_section("Findings")
    unchecked = [finding["finding"] for finding in findings if finding["severity"] == "not_checked"]
    for finding in findings:
        if finding["severity"] != "not_checked":
            print_prose(f"{finding['severity']}: {finding['finding']}: {finding['message']}")
    if len(unchecked) == len(findings):
        print_prose("None.")
    if unchecked:
        print_prose(f"Not checked, for lack of data: {', '.join(unchecked)}.")
