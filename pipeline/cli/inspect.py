"""`epochal inspect`"""

from collections.abc import Iterator, Sequence

import click

from pipeline.cli.guesses import why_in_run
from pipeline.cli.options import format_option, location_options
from pipeline.cli.printing import print_prose, print_records, print_result, print_section, warn
from pipeline.config import load_config
from pipeline.formats.patterns import LineReport, PatternReport
from pipeline.formats.text.suggestion import as_toml
from pipeline.markup import counted
from pipeline.queries.published import Record
from pipeline.refresh.inspection import inspect_path, suggested_pattern

MAX_ROWS = 20
FILE_COLUMNS = ("status", "format", "n_points", "why", "source_path")
SERIES_COLUMNS = ("raw_name", "split", "dataset", "variant", "metric", "direction", "scale", "doubt")
SERIES_EXTRAS = ("n_points", "first_step", "last_step", "first_epoch", "last_epoch")


@click.command()
@click.argument("path")
@click.option("--suggest", is_flag=True, help="Print only a [[formats]] block that reads this file, to edit.")
@format_option
@location_options
def inspect(
    path: str, suggest: bool, output_format: str, warehouse: str | None, config_file: str | None
) -> None:
    """Say how a file or directory would be read, and why.

    Nothing is written. The formats other than table give one row for each file.
    """
    config = load_config(config_file, warehouse=warehouse)
    if suggest:
        click.echo(as_toml(suggested_pattern(path, config)))
        return
    found = inspect_path(path, config)
    for warning in found.warnings:
        warn(warning)
    if output_format != "table":
        print_result(found.files, output_format, found.files.columns)
        return
    by_status = found.files.grouped("status")
    ignored = by_status.pop("ignored", [])
    logs = [file for files in by_status.values() for file in files]
    print_prose(f"{counted(len(found.runs.records), 'run')} in {counted(len(logs), 'possible log')}.")
    if logs:
        print_section("Files")
        print_records(logs, FILE_COLUMNS)
    if tied := [file | {"why": why_in_run(file)} for file in logs if file["joined_by"] or file["is_guess"]]:
        print_section("Why these files are in their runs")
        print_records(tied, ("run_id", "why", "source_path"))
    _print_first("Files with no metrics of their own", ignored, ("source_path",))
    series = found.series.grouped("run_id")
    for run in found.runs.records:
        print_section(f"Run {run['run_id']}")
        print_prose(_summary(run))
        if run["run_id"] in series:
            rows = [row | {"scale": None} if row["scale"] == 1 else row for row in series[run["run_id"]]]
            print_records(rows, SERIES_COLUMNS, SERIES_EXTRAS)
    _print_first("Rejected", found.rejections.records, ("source_line", "reason", "excerpt", "source_path"))
    if found.shapes:
        print_section("Shapes of line")
        _print_shapes(found.shapes)
    for source_path, reports in found.patterns.items():
        for report in reports:
            print_section(f"Format '{report.name}' on {source_path}")
            _print_pattern(report)


def _print_first(title: str, records: Sequence[Record], columns: Sequence[str]) -> None:
    if records:
        print_section(
            f"{title}: the first {MAX_ROWS} of {len(records):,}" if len(records) > MAX_ROWS else title
        )
        print_records(records[:MAX_ROWS], columns)


def _summary(run: Record) -> str:
    parts = [
        run["framework"],
        run["outcome"],
        counted(run["n_attempts"], "attempt"),
        f"{counted(run['n_checkpoints_on_disk'], 'checkpoint')} on disk",
        counted(run["n_params"], "parameter"),
    ]
    return ", ".join(filter(None, parts))


def _print_shapes(report: PatternReport) -> None:
    for line in report.lines:
        if line.example:
            print_prose(
                f"{counted(line.n_lines, 'line')} like line {line.example.number}: {line.example.text}"
            )
            for meaning in _meanings(line):
                print_prose(f"  {meaning}")
    for missed in report.missed:
        n_lines = counted(report.n_missed_like[missed.record], "line")
        print_prose(f"{n_lines} like line {missed.number}: {missed.text}")
        print_prose("  joins no curve")
    if report.lines:
        print_prose("To read it another way, edit what `epochal inspect FILE --suggest` prints.")


def _meanings(line: LineReport) -> Iterator[str]:
    pattern = line.pattern
    values = {value.group: value for value in pattern.values}
    if pattern.opens or pattern.within:
        yield (
            f"opens the section '{pattern.opens}'" if pattern.opens else f"in the section '{pattern.within}':"
        )
    for group, text in line.captured.items():
        if value := values.get(group):
            meaning = " ".join(filter(None, (value.split, value.dataset, value.metric)))
            yield f"{text} is {meaning}" + (f", and is not ranked: {value.doubt}" if value.doubt else "")
        else:
            yield f"{text} is the {group.replace('_', ' ')}"
    if pattern.takes:
        yield f"takes from other lines: {', '.join(pattern.takes)}"


def _print_pattern(report: PatternReport) -> None:
    if not report.applies:
        print_prose("Its `files` does not match this file, so an ingest would not use it here.")
    for line in report.lines:
        print_prose(f"{counted(line.n_lines, 'line')} matched by {line.pattern.regex}")
        if line.example:
            print_prose(f"  line {line.example.number}: {line.example.text}")
            print_prose(f"  gives {', '.join(f'{name} = {text}' for name, text in line.captured.items())}")
    if report.n_missed:
        print_prose(f"{counted(report.n_missed, 'line')} that may hold metrics went unmatched, such as:")
    for missed in report.missed:
        print_prose(f"  line {missed.number}: {missed.text}")
