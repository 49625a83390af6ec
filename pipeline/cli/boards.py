"""Prints leaderboards one under another, each with its caveats below it."""

from collections import Counter
from collections.abc import Mapping, Sequence

import click

from pipeline.cli.printing import print_heading, print_prose, print_records
from pipeline.cli.tables import terminal_width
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
        marked = [entry | {"see": "".join(marks[part] for part in _caveats(entry))} for entry in entries]
        columns, extras = (
            (RUN_COLUMNS, RUN_EXTRAS) if "run_id" in entries[0] else (GROUP_COLUMNS, GROUP_EXTRAS)
        )
        print_records(marked, (*columns, "see"), extras)
        for caveat, mark in marks.items():
            print_prose(f"{mark or 'Caveat:'} {caveat}")


def _caveat_marks(entries: Sequence[Record]) -> dict[str, str]:
    """A footnote mark for each caveat. One that holds for the whole board needs none."""
    counts = Counter(part for entry in entries for part in _caveats(entry))
    numbered = enumerate((part for part, count in counts.items() if count < len(entries)), 1)
    return {part: f"[{number}]" for number, part in numbered} | {
        part: "" for part, count in counts.items() if count == len(entries)
    }


def _caveats(entry: Record) -> list[str]:
    """On a terminal each is on its own, so that one that every row has does not bury the others."""
    if not entry["caveat"]:
        return []
    return list(dict.fromkeys(entry["caveat"].split("; "))) if terminal_width() else [entry["caveat"]]
