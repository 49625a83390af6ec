"""Sets runs side by side: their scores, in full and within one budget, and the parameters that differ."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pipeline.queries.lookups import ranking
from pipeline.queries.published import Result, fetch
from pipeline.store.connection import Connection

Unit = Literal["step", "epoch"]


class Budget(NamedTuple):
    unit: Unit
    limit: int
    """Epochs count as `nth_epoch` does, so that frameworks agree."""


def lengths(connection: Connection, run_ids: Sequence[str]) -> Result:
    """Each run's length as `step` and as `epoch`. An unfinished epoch does not count."""
    sql = """
        select
            run_id, any_value(status) as status, any_value(last_step) as step,
            max(nth_epoch - (is_complete is not true)::int) as epoch
        from runs
        left join epochs using (run_id)
        where list_contains($run_ids, run_id)
        group by run_id
        order by list_position($run_ids, run_id)
    """
    return fetch(connection, sql, run_ids=list(run_ids))


def scores(connection: Connection, run_ids: Sequence[str]) -> Result:
    sql = """
        select board as name, run_id, value, caveat
        from leaderboard
        where list_contains($run_ids, run_id)
        order by bool_or(is_primary) over (partition by board) desc, split desc, board
    """
    return fetch(connection, sql, run_ids=list(run_ids))


def scores_within(connection: Connection, run_ids: Sequence[str], budget: Budget) -> Result:
    """The best validation values that the runs had reached by then."""
    sql = f"""
        select board as name, run_id, arg_min_null(value, rank) as value
        from {ranking("board_evaluations")}
        where list_contains($run_ids, run_id) and if($unit = 'step', step, nth_epoch) <= $limit
        group by board, run_id
        order by bool_or(bool_or(is_primary)) over (partition by board) desc, board
    """
    return fetch(connection, sql, run_ids=list(run_ids), **budget._asdict())


def differing_params(connection: Connection, run_ids: Sequence[str]) -> Result:
    """Among the runs whose parameters are known. 1e-4 and 0.0001 do not differ."""
    sql = """
        select name, run_id, value
        from params
        where list_contains($run_ids, run_id)
        qualify count(distinct coalesce(numeric_value::varchar, value)) over (partition by name) > 1
            or count(*) over (partition by name) < count(distinct run_id) over ()
        order by name
    """
    return fetch(connection, sql, run_ids=list(run_ids))
