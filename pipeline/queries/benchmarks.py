"""Chooses among a run's checkpoints by a benchmark, for a user who asks for that."""

from pipeline.errors import EpochalError
from pipeline.markup import listed
from pipeline.queries.decodings import has_results
from pipeline.queries.lookups import ranking
from pipeline.queries.published import Result, fetch
from pipeline.store.connection import Connection

# The harness calls the accuracy of a generated answer `exact_match`.
_ACCURACIES = ("accuracy", "exact_match")


def best_by_benchmark(
    connection: Connection, run_id: str | None, dataset: str, metric: str | None, top: int, *, usable: bool
) -> Result:
    """Like `best_checkpoints`, with `variant`. It is empty for runs that validate on a set of that name.

    Where the benchmark was run in several ways, the one with the most steps counts, and then the first.
    """
    if not has_results(connection):
        return Result([], [])
    scores = f"""
        from {ranking("benchmark_choices")} as scores
        where dataset = $dataset and coalesce(run_id = $run_id::varchar, true)
            and (run_id, dataset) not in (select (run_id, dataset) from staged.curves where split = 'valid')
    """
    names = {"dataset": dataset, "run_id": run_id}
    known = [
        record["metric"] for record in fetch(connection, f"select distinct metric {scores}", **names).records
    ]
    wanted = _ACCURACIES if metric in (None, "accuracy") else (metric,)
    found = next((name for name in wanted if name in known), None)
    if known and not found:
        raise EpochalError(f"Give --metric one of those that {dataset} has: {listed(sorted(known))}.")
    sql = f"""
        with chosen as (
            {scores} and metric = $metric::varchar
            qualify rank() over (partition by run_id order by n_points desc, curve_id) = 1
        ),
        usable as (
            from chosen
            qualify not $usable or checkpoint_status = 'on_disk'
                or not bool_or(checkpoint_status = 'on_disk') over (partition by run_id)
        )
        select * exclude (curve_id, n_points), false as is_primary, false as is_selected
        from usable
        qualify row_number() over (partition by run_id order by rank) <= $top
        order by run_id, rank
    """
    return fetch(connection, sql, **names, metric=found, top=top, usable=usable)
