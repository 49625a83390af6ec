"""Prints leaderboards one under another, each with its caveats below it."""

from collections.abc import Mapping, Sequence

import click

from pipeline.cli.printing import print_heading, print_prose, print_records
from pipeline.queries.published import Record

RUN_COLUMNS = ("rank", "run_id", "value")
RUN_EXTRAS = ("last_value", "step", "epoch", "gap_to_best", "checkpoint_path")
GROUP_COLUMNS = ("rank", "run_group", "n_runs", "mean_value")
GROUP_EXTRAS = ("ci95_low", "ci95_high", "stddev_value")


def print_boards(boards: Mapping[str, Sequence[Record]]) -> None:
    for index, (board, entries) in enumerate(boards.items()):
        if index:
            click.echo()
        print_heading(f"{board}: {'lower' if entries[0]['direction'] == 'min' else 'higher'} is better")
        marks = _caveat_marks(entries)
        marked = [entry | {"see": marks.get(entry["caveat"])} for entry in entries]
        columns, extras = (
            (RUN_COLUMNS, RUN_EXTRAS) if "run_id" in entries[0] else (GROUP_COLUMNS, GROUP_EXTRAS)
        )
        print_records(marked, (*columns, "see"), extras)
        for caveat, mark in marks.items():
            print_prose(f"{mark or 'Caveat:'} {caveat}")


def _caveat_marks(entries: Sequence[Record]) -> dict[str, str]:
    """A footnote mark for each caveat. One that holds for the whole board needs none."""
    caveats = dict.fromkeys(entry["caveat"] for entry in entries)
    numbered = enumerate(filter(None, caveats), 1)
    return {caveat: f"[{number}]" if len(caveats) > 1 else "" for number, caveat in numbered}
