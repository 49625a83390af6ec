"""`epochal compare`"""

from collections.abc import Sequence

import click

from pipeline.cli.decoding_sections import Section, decoding_sections
from pipeline.cli.options import format_option, location_options, open_warehouse
from pipeline.cli.printing import print_lines, print_rows, warn
from pipeline.cli.tables import field_lines, table_lines, terminal_width
from pipeline.errors import EpochalError
from pipeline.queries import comparison
from pipeline.queries.comparison import Budget, Unit
from pipeline.queries.lookups import find_run, rows_of
from pipeline.queries.published import Record, Result

FACTS = {"status": "status", "step": "steps", "epoch": "complete epochs"}


@click.command()
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@click.option("--step", type=click.IntRange(min=1), metavar="N", help="Set the budget to N steps.")
@click.option("--epoch", type=click.IntRange(min=1), metavar="N", help="Set the budget to N epochs.")
@format_option
@location_options
def compare(
    names: tuple[str, ...],
    step: int | None,
    epoch: int | None,
    output_format: str,
    warehouse: str | None,
    config_file: str | None,
) -> None:
    """Set runs' results beside the parameters that differ.

    So that a longer run does not win by default, results are also given within an equal budget: the length
    of the shortest run, unless you set one. Decodings are tested against those of the first run, or a lone
    run's modes against each other.
    """
    if step and epoch:
        raise click.UsageError("Give --step or --epoch, not both.")
    with open_warehouse(warehouse, config_file) as connection:
        run_ids = list(dict.fromkeys(find_run(connection, name) for name in names))
        runs = comparison.lengths(connection, run_ids).records
        scores = comparison.scores(connection, run_ids)
        sections: dict[str, Section] = {
            "run": [[title, *(run[name] for run in runs)] for name, title in FACTS.items()],
            "result": _side_by_side(scores, run_ids),
        }
        budget = Budget("step", step) if step else Budget("epoch", epoch) if epoch else _common_budget(runs)
        if budget:
            _check_budget(runs, budget)
            within = comparison.scores_within(connection, run_ids, budget)
            sections[f"result by {budget.unit} {budget.limit}"] = _side_by_side(within, run_ids)
        sections |= decoding_sections(connection, run_ids)
        sections["parameter"] = _side_by_side(comparison.differing_params(connection, run_ids), run_ids)
        unknown = [
            run_id for run_id in run_ids if not rows_of(connection, "params", {"run_id": run_id}).records
        ]
    if output_format == "table":
        _print_sections(sections, run_ids)
    else:
        rows = ([title, *row] for title, section in sections.items() for row in section)
        print_rows(["section", "name", *run_ids], rows, output_format)
    if unknown:
        warn(f"No parameters are known for {', '.join(unknown)}.")
    _warn_of_caveats(scores)


def _common_budget(runs: Sequence[Record]) -> Budget | None:
    """None if the runs are equally long, or share no measure of length."""
    units: tuple[Unit, ...] = ("step", "epoch")
    for unit in units:
        reached = {run[unit] for run in runs}
        if all(reached):
            return Budget(unit, min(reached)) if len(reached) > 1 else None
    warn("These runs share no measure of length, so a longer one may win by default.")
    return None


def _check_budget(runs: Sequence[Record], budget: Budget) -> None:
    for run in runs:
        if run[budget.unit] is None:
            raise EpochalError(
                f"{run['run_id']} logs no {budget.unit}, so it cannot be held to --{budget.unit}."
            )
        if run[budget.unit] < budget.limit:
            warn(
                f"{run['run_id']} has completed only {run[budget.unit]} of the {budget.limit} {budget.unit}s."
            )


def _side_by_side(result: Result, run_ids: Sequence[str]) -> Section:
    section: Section = []
    for name, records in result.grouped("name").items():
        values = {record["run_id"]: record["value"] for record in records}
        section.append([name, *map(values.get, run_ids)])
    return section


def _print_sections(sections: dict[str, Section], run_ids: Sequence[str]) -> None:
    """Columns are headed by numbers, because ids are too long to stand side by side."""
    labels = [f"#{number}" for number in range(1, len(run_ids) + 1)]
    print_lines(field_lines(list(zip(labels, run_ids, strict=True)), terminal_width()))
    for title, section in sections.items():
        click.echo()
        if section:
            print_lines(table_lines([title, *labels], section, terminal_width()))
        else:
            click.echo("No known parameter differs." if title == "parameter" else f"No {title}.")


def _warn_of_caveats(scores: Result) -> None:
    for caveat, records in scores.grouped("caveat").items():
        if caveat:
            warn(f"{', '.join(dict.fromkeys(record['name'] for record in records))}: {caveat}.")
