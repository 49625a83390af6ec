"""Looks up decodings, the paired tests between them, and where their errors are."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pipeline.errors import EpochalError
from pipeline.queries.published import Record, Result, fetch
from pipeline.store.connection import Connection, rows, scalar

KINDS = {"replace": "substitution", "delete": "deletion", "insert": "insertion"}


class Confusion(NamedTuple):
    kind: str
    reference: str
    """Empty for an insertion."""
    hypothesis: str
    """Empty for a deletion."""


def has_results(connection: Connection) -> bool:
    """False for a warehouse that was last refreshed by a release without decodings."""
    query = "select count(*) from duckdb_tables() where schema_name = 'derived' and table_name = 'results'"
    return bool(scalar(connection, query))


def require_results(connection: Connection) -> None:
    if not has_results(connection):
        raise EpochalError("An earlier release wrote this warehouse; refresh it with `epochal ingest` first.")


def decodings_of(connection: Connection, run_ids: Sequence[str]) -> Result:
    """In the order of the runs. `is_chosen` marks the weights that stand for a run in each mode."""
    sql = """
        select decodings.*, results.is_chosen
        from derived.decodings
        join derived.results using (curve_id)
        where list_contains($run_ids, decodings.run_id)
        order by
            list_position($run_ids, decodings.run_id), decodings.metric desc, decodings.dataset,
            decodings.variant
    """
    return fetch(connection, sql, run_ids=list(run_ids))


def are_comparable(one: Record, other: Record) -> bool:
    """Whether two decodings that have utterances are of one set and metric."""
    is_one_set = any(one[name] == other[name] for name in ("dataset", "references_digest"))
    return is_one_set and one["metric"] == other["metric"]


def counterparts(own: Sequence[Record], others: Sequence[Record]) -> Iterator[tuple[Record, Record]]:
    """Each decoding meets the other run's of that set in the same mode, or else in every mode."""
    for one in own:
        alike = [other for other in others if are_comparable(one, other)]
        same_mode = [other for other in alike if other["mode"] == one["mode"]]
        yield from ((one, other) for other in same_mode or alike)


def paired_tests(connection: Connection, pairs: Collection[tuple[int, int]]) -> dict[tuple[int, int], Record]:
    """By the `decoding_id` of a decoding and of the one that it is compared with. Only these are computed."""
    if not pairs:
        return {}
    ones, others = (", ".join(map(str, sorted(set(ids)))) for ids in zip(*pairs, strict=True))
    # The first two conditions follow from the third, but only they keep the others' utterances unread.
    sql = f"""
        from derived.decoding_pairs
        where decoding_id in ({ones}) and other_decoding_id in ({others})
            and list_contains({[list(pair) for pair in pairs]}, [decoding_id, other_decoding_id])
    """
    return {(test["decoding_id"], test["other_decoding_id"]): test for test in fetch(connection, sql).records}


def confusions(connection: Connection, decoding_id: int) -> Counter[Confusion]:
    """How often each error was made. The stored text is aligned again, with every error costing 1."""
    from rapidfuzz.distance import Levenshtein

    sql = """
        select reference, hypothesis from ingested.utterances
        where decoding_id = ? and n_errors > 0 and reference is not null
    """
    found: Counter[Confusion] = Counter()
    for texts in rows(connection, sql, [decoding_id]):
        said, heard = (text.split() for text in texts)
        for edit in Levenshtein.editops(said, heard):
            reference = "" if edit.tag == "insert" else said[edit.src_pos]
            hypothesis = "" if edit.tag == "delete" else heard[edit.dest_pos]
            found[Confusion(KINDS[edit.tag], reference, hypothesis)] += 1
    return found


def commonest(found: Counter[Confusion], kind: str, top: int) -> list[tuple[Confusion, int]]:
    of_kind = (item for item in found.items() if item[0].kind == kind)
    return sorted(of_kind, key=lambda item: (-item[1], item[0]))[:top]


def worst_utterances(connection: Connection, decoding_id: int, top: int) -> Result:
    """Those with the most errors, which weigh most in the rate."""
    sql = """
        select utterance_id, n_errors, n_tokens, reference, hypothesis
        from ingested.utterances
        where decoding_id = $decoding_id and n_errors > 0
        order by n_errors desc, n_tokens, source_line, utterance_id
        limit $top
    """
    return fetch(connection, sql, decoding_id=decoding_id, top=top)


def title_of(decoding: Record) -> str:
    """Worded like a board's name."""
    dataset = f" on {decoding['dataset']}" if decoding["dataset"] else ""
    return f"{decoding['split']} {decoding['metric']}{dataset} [{decoding['variant']}]"
