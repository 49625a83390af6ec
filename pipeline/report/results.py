"""The answers about final results: decodings, paired tests, transcripts and the paper's table."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice, permutations, product

import msgspec

from pipeline.errors import EpochalError, UsageError
from pipeline.queries import overview
from pipeline.queries.decodings import (
    counterparts,
    decodings_of,
    has_results,
    paired_tests,
    title_of,
    worst_utterances,
)
from pipeline.queries.paper_table import Cell, Selection, paper_table
from pipeline.queries.published import Record
from pipeline.store.connection import Connection

Keys = Sequence[str] | None

WORST_UTTERANCES = 10
# Each of these is computed whenever a file is written, whether or not anybody will look.
MAX_MAILED_PAIRS = 60
MAX_MAILED_TABLES = 12


def decodings(connection: Connection, run_ids: Keys) -> dict[str, list[Record]]:
    if not has_results(connection):
        return {}
    if run_ids is None:
        run_ids = [run["run_id"] for run in overview.grouped_runs(connection).records]
    return decodings_of(connection, run_ids).grouped("run_id")


def transcripts(connection: Connection, run_ids: Keys) -> dict[str, list[Record]]:
    return {
        run_id: [
            {"decoding": title_of(decoding), **utterance}
            for decoding in own
            for utterance in worst_utterances(connection, decoding["decoding_id"], WORST_UTTERANCES).records
        ]
        for run_id, own in _testable(connection, run_ids).items()
    }


def pairs(connection: Connection, keys: Keys) -> dict[str, list[Record]]:
    """A key lists a run and the run that it is tested against."""
    if keys is None:
        testable = _testable(connection, None)
        keys = _mailed_pairs(connection, testable)
    else:
        testable = _testable(connection, [run_id for key in keys for run_id in _parts(key, 2)])
    wanted = {key: _paired_ids(*(testable.get(run_id, []) for run_id in _parts(key, 2))) for key in keys}
    tests = paired_tests(connection, {pair for found in wanted.values() for pair in found})
    return {key: [tests[pair] for pair in found if pair in tests] for key, found in wanted.items()}


def tables(connection: Connection, keys: Keys) -> dict[str, Record]:
    """A key lists the metric, whether rows are groups, the tag and the baseline. Any may be empty."""
    return {
        key: _table(connection, *_parts(key, 4))
        for key in (_mailed_tables(connection) if keys is None else keys)
    }


def _testable(connection: Connection, run_ids: Keys) -> dict[str, list[Record]]:
    """The decodings that stand for their run and have utterances."""
    return {
        run_id: kept
        for run_id, own in decodings(connection, run_ids).items()
        if (kept := [row for row in own if row["is_chosen"] and row["references_digest"]])
    }


def _paired_ids(own: Sequence[Record], others: Sequence[Record]) -> list[tuple[int, int]]:
    return [(one["decoding_id"], other["decoding_id"]) for one, other in counterparts(own, others)]


def _mailed_pairs(connection: Connection, testable: dict[str, list[Record]]) -> list[str]:
    """Those against a baseline come first."""
    baselines = {run["run_id"] for run in overview.grouped_runs(connection).records if run.get("is_baseline")}
    ordered = permutations(sorted(testable, key=lambda run_id: run_id not in baselines), 2)
    keys = (_key(one, other) for other, one in ordered if _paired_ids(testable[one], testable[other]))
    return list(islice(keys, MAX_MAILED_PAIRS))


def _mailed_tables(connection: Connection) -> list[str]:
    runs = overview.grouped_runs(connection).records
    groupings = ["", "1"] if len({run["run_group"] for run in runs}) < len(runs) else [""]
    tags = Counter(tag for run in runs for tag in run.get("tags", []))
    metrics = dict.fromkeys(board["metric"] for board in overview.boards(connection).records)
    choices = [
        ("", ""),
        *(("", tag) for tag, _ in tags.most_common(2)),
        *((metric, "") for metric in metrics),
    ]
    keys = (_key(metric, groups, tag, "") for (metric, tag), groups in product(choices, groupings))
    return list(islice(keys, MAX_MAILED_TABLES))


def _table(connection: Connection, metric: str, groups: str, tag: str, baseline: str) -> Record:
    selection = Selection(
        metric=metric or None, groups=bool(groups), tag=tag or None, baseline=baseline or None
    )
    try:
        table = paper_table(connection, selection)
    except EpochalError as error:
        return {"problem": str(error)}
    rows = [
        vars(row) | {"cells": [_cell(row.cells.get(column)) for column in table.columns]}
        for row in table.rows
    ]
    return vars(table) | {"rows": rows}


def _cell(cell: Cell | None) -> Record | None:
    names = ("value", "deviation", "change", "is_best", "is_significant", "p_value")
    return {name: getattr(cell, name) for name in names} if cell else None


def _key(*parts: str) -> str:
    """As the page's JSON.stringify writes it."""
    return msgspec.json.encode(parts).decode()


def _parts(key: str, count: int) -> list[str]:
    try:
        parts = msgspec.json.decode(key, type=list[str])
    except msgspec.DecodeError:
        parts = []
    if len(parts) != count:
        raise UsageError(f"'{key}' is not a JSON list of {count} texts.")
    return parts
