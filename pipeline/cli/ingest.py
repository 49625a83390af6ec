"""`epochal ingest`"""

from itertools import islice
from typing import Any

import click

from pipeline.cli.boards import print_boards
from pipeline.cli.guesses import print_overrules
from pipeline.cli.options import location_options
from pipeline.cli.printing import note, print_prose, warn
from pipeline.cli.progress import progress_bar
from pipeline.config import config_path, load_config
from pipeline.errors import EpochalError
from pipeline.markup import counted, listed
from pipeline.queries.lookups import guesses_to_overrule, standings
from pipeline.queries.published import published
from pipeline.refresh import refresh
from pipeline.state.tally import Refresh

MAX_LEADERS = 5
MAX_BOARDS = 3
MAX_ERRORS = 10


@click.command()
@click.argument("roots", metavar="[ROOT]...", nargs=-1)
@click.option(
    "--full-refresh", is_flag=True, help="Read every log again. History that left the disk is kept."
)
@click.option("--strict", is_flag=True, help="Exit with 1 if a record, a log or one of your models is bad.")
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes that read logs. Default: one for each core, up to 8.",
)
@click.option(
    "--lock-timeout",
    type=click.FloatRange(min=0),
    metavar="SECONDS",
    help="How long to wait for another writer. Default: 60.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Read the logs on this Dask cluster.")
@click.option("--dagster", is_flag=True, help="Run as a recorded Dagster job, which `epochal ui` shows.")
@location_options
def ingest(full_refresh: bool, strict: bool, dagster: bool, config_file: str | None, **flags: Any) -> None:
    """Bring the warehouse up to date with the logs.

    A ROOT is a directory, a file or a URL. Without one, the configured roots are read.
    """
    config = load_config(config_file, **flags)
    if dagster:
        from pipeline.orchestration.launch import run_job

        tally = run_job(config, config_path(config_file), full_refresh)
    else:
        with progress_bar() as progress:
            tally = refresh(config, full_refresh=full_refresh, progress=progress)
    _warn_of_problems(tally)
    _note_new_errors(tally)
    _print_changes(tally)
    _print_leaders(config.warehouse.path)
    if strict and tally.n_custom_problems:
        raise EpochalError("--strict allows none of your models or checks to fail; the rest is published.")
    if strict and (tally.n_rejected or tally.n_failed_files):
        raise EpochalError(
            f"--strict allows no bad input, but found {_bad_input(tally)}; the rest is published."
        )


def _print_changes(tally: Refresh) -> None:
    if not tally.is_published:
        print_prose(f"Nothing changed ({tally.duration_s:.1f} s).")
        return
    files, points = counted(tally.n_files_parsed, "file"), counted(tally.n_points_loaded, "point")
    print_prose(f"Read {files} and loaded {points} in {tally.duration_s:.1f} s.")
    changes = {
        "New": tally.new_runs,
        "Changed": tally.changed_runs,
        "Moved": [f"{old} -> {new}" for old, new in tally.moved_runs.items()],
        "Gone from disk, but kept": tally.missing_runs,
    }
    for label, run_ids in changes.items():
        if run_ids:
            print_prose(f"{label}: {listed(run_ids)}")


def _print_leaders(warehouse: str) -> None:
    with published(warehouse, is_brief=True) as connection:
        boards = standings(connection, {}, primary=True, top=MAX_LEADERS).grouped("board")
        guesses = guesses_to_overrule(connection).records
    if boards:
        click.echo()
        print_boards(dict(islice(boards.items(), MAX_BOARDS)))
        click.echo()
        print_prose("See also `epochal leaderboard`, `epochal best` and `epochal report`.")
    print_overrules(guesses)


def _warn_of_problems(tally: Refresh) -> None:
    for warning in tally.warnings:
        warn(warning)
    if not (tally.n_rejected or tally.n_failed_files):
        return
    table = "rejected_records" if tally.n_rejected else "source_files"
    warn(f"{_bad_input(tally)}; see `epochal sql {table}`.")
    for problem in tally.problems:
        line = "" if problem.source_line is None else f":{problem.source_line}"
        note(f"  {problem.source_path}{line}: {problem.reason}")


def _note_new_errors(tally: Refresh) -> None:
    """On stderr, which cron mails."""
    errors = [finding for finding in tally.new_findings if finding.severity == "error"]
    for error in errors[:MAX_ERRORS]:
        note(error.sentence)
    if errors[MAX_ERRORS:]:
        note(f"And {len(errors) - MAX_ERRORS:,} more; see `epochal findings --severity error`.")


def _bad_input(tally: Refresh) -> str:
    counts = {"rejected record": tally.n_rejected, "unreadable log": tally.n_failed_files}
    return " and ".join(counted(number, noun) for noun, number in counts.items() if number)
