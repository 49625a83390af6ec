"""`epochal check`"""

import math
import operator
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click

from pipeline.cli.options import dataset_option, format_option, location_options, open_warehouse
from pipeline.cli.printing import print_rows
from pipeline.markup import printable
from pipeline.queries.gates import findings_of, require_sightings, selected_checkpoint, values_to_judge
from pipeline.queries.lookups import find_run, suggestion
from pipeline.queries.published import Record

NOT_MET = 3
_COMPARISONS = {"<=": operator.le, ">=": operator.ge}
Bounds = Sequence[tuple[str, float]]


class Verdict(NamedTuple):
    gate: str
    is_met: bool
    found: str


def _bounds(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> Bounds:
    bounds = []
    for text in texts:
        metric, _, number = text.rpartition("=")
        try:
            limit = float(number)
        except ValueError:
            limit = math.nan
        if not metric.strip() or not math.isfinite(limit):
            raise click.BadParameter(f"'{printable(text)}' is not a metric and a number, such as wer=5.")
        bounds.append((metric.strip(), limit))
    return bounds


@click.command()
@click.argument("name", metavar="RUN")
@click.option("--max", "most", metavar="METRIC=N", multiple=True, callback=_bounds, help="It is N or less.")
@click.option("--min", "least", metavar="METRIC=N", multiple=True, callback=_bounds, help="It is N or more.")
@click.option("--on-disk", is_flag=True, help="The selected checkpoint was on disk at the last ingest.")
@click.option("--no-errors", is_flag=True, help="The run has no finding of severity error.")
@click.option(
    "--split",
    type=click.Choice(["valid", "test"]),
    help="Judge these scores. Default: validation, or test for a metric that only tests have.",
)
@dataset_option
@click.option("--variant", metavar="NAME", help="Only this decoding, as the leaderboard names it.")
@format_option
@location_options
def check(
    name: str,
    most: Bounds,
    least: Bounds,
    on_disk: bool,
    no_errors: bool,
    output_format: str,
    warehouse: str | None,
    config_file: str | None,
    **filters: str | None,
) -> None:
    """Exit with 3 unless a run meets every gate. Metrics are those of the checkpoint to ship."""
    if not (most or least or on_disk or no_errors):
        raise click.UsageError("Give a gate: --max, --min, --on-disk or --no-errors.")
    with open_warehouse(warehouse, config_file) as connection:
        require_sightings(connection)
        run_id = find_run(connection, name)
        selected, curves = selected_checkpoint(connection, run_id), values_to_judge(connection, run_id)
        errors = findings_of(connection, run_id, "error", None).records if no_errors else []
    verdicts: list[Verdict] = []
    for sign, bounds in (("<=", most), (">=", least)):
        for metric, limit in bounds:
            verdicts += _judge(metric, sign, limit, curves, filters, selected)
    if on_disk:
        verdicts.append(_judge_weights(selected))
    if no_errors:
        said = " ".join(f"{error['finding']}: {error['message']}" for error in errors)
        verdicts.append(Verdict("no errors", not errors, said or "none"))
    print_rows(("run_id", *Verdict._fields), [(run_id, *verdict) for verdict in verdicts], output_format)
    if not all(verdict.is_met for verdict in verdicts):
        sys.exit(NOT_MET)


def _judge(
    metric: str,
    sign: str,
    limit: float,
    curves: list[Record],
    filters: dict[str, str | None],
    selected: Record | None,
) -> Iterator[Verdict]:
    """A verdict for each value that the gate can mean, so that a good one never covers for a bad one."""
    gate = f"{metric} {sign} {limit:.12g}"
    curves = [c for c in curves if all(wanted in (None, c[column]) for column, wanted in filters.items())]
    meant = [curve for curve in curves if curve["metric"].lower() == metric.lower()]
    if not meant:
        advice = suggestion(metric, sorted({curve["metric"] for curve in curves}))
        yield Verdict(gate, False, f"the run has no such score; {advice}")
    if validation := [curve for curve in meant if curve["is_validation"]]:
        meant = [curve for curve in validation if curve["is_primary_dataset"]] or validation
    for curve in meant:
        value = curve["value"]
        subject = " ".join(filter(None, (curve["split"], curve["dataset"], curve["variant"])))
        place = f" at {selected['place']}" if selected and curve["is_validation"] else ""
        if curve["is_validation"] and not selected:
            yield Verdict(gate, False, f"no checkpoint is selected, so no value on {subject} counts")
        elif value is None or not math.isfinite(value):
            yield Verdict(gate, False, f"no finite value on {subject}{place}")
        else:
            # Twelve digits, so that converting a unit cannot tip a value that is just on the limit.
            text = f"{value:.12g}"
            yield Verdict(gate, _COMPARISONS[sign](float(text), limit), f"{text} on {subject}{place}")


def _judge_weights(selected: Record | None) -> Verdict:
    if selected is None:
        return Verdict("on disk", False, "no checkpoint is selected")
    if selected["checkpoint_status"] != "on_disk":
        return Verdict("on disk", False, f"no weights from {selected['place']} are on disk")
    return Verdict("on disk", True, selected["checkpoint_path"])
