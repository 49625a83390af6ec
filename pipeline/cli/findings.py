"""`epochal findings`"""

import re
from datetime import UTC, datetime, timedelta

import click

from pipeline.cli.options import format_option, location_options, open_warehouse
from pipeline.cli.printing import print_result
from pipeline.config import SEVERITIES
from pipeline.queries.gates import findings_of, require_sightings
from pipeline.queries.lookups import find_run

COLUMNS = ("run_id", "severity", "finding", "first_seen_at", "message")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _moment(context: click.Context, parameter: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        else:
            moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise click.BadParameter(
            "give an age such as 30m, 12h or 7d, or a time such as 2026-03-01T08:00."
        ) from None


@click.command()
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--severity", type=click.Choice(SEVERITIES), default="info", help="Only this and worse.")
@click.option(
    "--since",
    metavar="WHEN",
    callback=_moment,
    help="Only those first seen since then: an age such as 12h or 7d, or a date or time in UTC.",
)
@format_option
@location_options
def findings(
    name: str | None,
    severity: str,
    since: datetime | None,
    output_format: str,
    warehouse: str | None,
    config_file: str | None,
) -> None:
    """List what deserves attention, the gravest first."""
    with open_warehouse(warehouse, config_file) as connection:
        require_sightings(connection)
        run_id = None if name is None else find_run(connection, name)
        result = findings_of(connection, run_id, severity, since)
    print_result(result, output_format, COLUMNS)
