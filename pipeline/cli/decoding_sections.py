"""The parts of `epochal compare` that set decodings side by side and test the gaps between them."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from pipeline.queries.decodings import (
    KINDS,
    are_comparable,
    counterparts,
    decodings_of,
    has_results,
    paired_tests,
    title_of,
)
from pipeline.queries.published import Record
from pipeline.store.connection import Connection

Section = list[list[object]]
"""Rows of a name and then one value for each run."""


def decoding_sections(connection: Connection, run_ids: Sequence[str]) -> dict[str, Section]:
    """A section for each set, mode and metric, and one for each pair of modes that is tested."""
    found = decodings_of(connection, run_ids).records if has_results(connection) else []
    chosen = [decoding for decoding in found if decoding["is_chosen"]]
    pairs = list(_pairs(chosen, run_ids))
    tests = paired_tests(connection, [(one["decoding_id"], other["decoding_id"]) for one, other in pairs])
    sections: dict[str, dict[str, dict[str, object]]] = {}

    def add(title: str, run_id: str, facts: dict[str, object]) -> None:
        for name, value in facts.items():
            sections.setdefault(title, {}).setdefault(name, {})[run_id] = value

    for decoding in chosen:
        add(_title(decoding), decoding["run_id"], _described(decoding))
    for one, other in pairs:
        if test := tests.get((one["decoding_id"], other["decoding_id"])):
            against = "" if _title(one) == _title(other) else f" against {_title(other)}"
            add(_title(one) + against, one["run_id"], _tested(test, len(run_ids) > 1))
    return {
        title: [[name, *map(by_run.get, run_ids)] for name, by_run in facts.items() if _has_any(by_run)]
        for title, facts in sections.items()
    }


def _has_any(by_run: dict[str, object]) -> bool:
    return any(value not in (None, "") for value in by_run.values())


def _title(decoding: Record) -> str:
    return title_of(decoding | {"variant": decoding["mode"]})


def _pairs(decodings: Sequence[Record], run_ids: Sequence[str]) -> Iterator[tuple[Record, Record]]:
    """A lone run's modes are tested against each other, and other runs against the first, mode by mode."""
    detailed = [decoding for decoding in decodings if decoding["decoding_id"]]
    if len(run_ids) == 1:
        return (pair for pair in combinations(detailed, 2) if are_comparable(*pair))
    first = [decoding for decoding in detailed if decoding["run_id"] == run_ids[0]]
    return counterparts([decoding for decoding in detailed if decoding["run_id"] != run_ids[0]], first)


def _interval(row: Record) -> str | None:
    return None if row["ci95_low"] is None else f"{row['ci95_low']:.2f} to {row['ci95_high']:.2f}"


def _described(decoding: Record) -> dict[str, object]:
    def share(count: int | None) -> str | None:
        return f"{count / decoding['n_errors']:.1%}" if count is not None and decoding["n_errors"] else None

    facts = {"weights": decoding["weights"], "value": decoding["value"], "95% interval": _interval(decoding)}
    return facts | {f"share of {kind}s": share(decoding[f"n_{kind}s"]) for kind in KINDS.values()}


def _tested(test: Record, is_against_first: bool) -> dict[str, object]:
    return {
        "difference from the first run" if is_against_first else "difference": round(test["difference"], 4),
        "its 95% interval": _interval(test),
        "p-value": test["p_value"] and float(f"{test['p_value']:.2g}"),
        "shared utterances": test["n_utterances"],
        "verdict": test["caveat"] or ("significant" if test["is_significant"] else "cannot be told apart"),
    }
