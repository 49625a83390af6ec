"""`epochal sweep`"""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import click

from pipeline.cli.options import format_option, location_options, open_warehouse
from pipeline.cli.printing import note, print_heading, print_prose, print_records, print_result
from pipeline.markup import listed
from pipeline.queries.lookups import board_caveats, param_effects, require_known
from pipeline.queries.published import Record

COLUMNS = ("name", "importance", "value", "n_runs", "mean_value")
EXTRAS = ("ci95_low", "ci95_high")


@click.command()
@click.argument("experiment", required=False)
@click.option("--metric", metavar="NAME", help="Judge by this metric. Default: the runs' primary ones.")
@format_option
@location_options
def sweep(output_format: str, warehouse: str | None, config_file: str | None, **filters: str | None) -> None:
    """Say which parameters mattered, and their best values.

    Importance is the share of the results' spread that a parameter explains beyond chance.
    """
    with open_warehouse(warehouse, config_file) as connection:
        require_known(connection, "leaderboard", filters)
        result = param_effects(connection, filters)
        if output_format != "table":
            print_result(result, output_format, ("board", "experiment", *COLUMNS), (*EXTRAS, "moved_with"))
            return
        by_board = groupby(result.records, itemgetter("board", "experiment"))
        sweeps = [(list(effects), board_caveats(connection, *key)) for key, effects in by_board]
    if not sweeps:
        note("No parameter varies among the ranked runs of an experiment.")
        note("If the settings are only in the runs' names, `pattern` in [[runs]] makes parameters of them.")
    else:
        for index, (effects, caveats) in enumerate(sweeps):
            if index:
                click.echo()
            _print_effects(effects)
            if caveats:
                print_prose(f"Caveats of these runs' scores: {'; '.join(caveats)}.")


def _print_effects(effects: Sequence[Record]) -> None:
    first = effects[0]
    better = "lower" if first["direction"] == "min" else "higher"
    print_heading(f"{first['experiment']}, by {first['board']}: {better} is better")
    rows: list[Record] = []
    together: dict[tuple[str, ...], None] = {}
    for name, values in groupby(effects, itemgetter("name")):
        for index, row in enumerate(values):
            shown = {"value": "(not set)" if row["value"] is None else row["value"]}
            shown["best"] = "*" if row["is_best"] else None
            shown["importance"] = row["importance"] and round(row["importance"], 2)
            rows.append(row | shown | ({"name": None, "importance": None} if index else {}))
            if row["moved_with"]:
                together[tuple(sorted([name, *row["moved_with"]]))] = None
    print_records(rows, (*COLUMNS, "best"), EXTRAS)
    for names in together:
        if not any(set(names) < set(more) for more in together):
            print_prose(f"These moved together, so their effects cannot be told apart: {listed(names)}.")
    if unjudged := list(dict.fromkeys(row["name"] for row in effects if row["importance"] is None)):
        print_prose(f"With one run for each value, an effect cannot be told from chance: {listed(unjudged)}.")
