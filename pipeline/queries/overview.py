"""What the report looks up about many runs at once."""

from collections.abc import Sequence

from pipeline.queries.lookups import among, ranking
from pipeline.queries.published import Result, fetch
from pipeline.store.connection import Connection


def grouped_runs(connection: Connection) -> Result:
    sql = "select runs.*, run_group from runs left join derived.run_groups using (run_id) order by run_id"
    return fetch(connection, sql)


def foremost_runs(connection: Connection, limit: int) -> list[str]:
    """Each board's best run and the newest run, then the second of each, and so on. Live ones are newest."""
    sql = """
        with by_age as (
            select
                run_id,
                row_number() over (order by status = 'running' desc, started_at desc, run_id) as age
            from runs
        ),
        by_rank as (
            select run_id, row_number() over (partition by board order by rank, run_id) as place
            from leaderboard
        )
        select run_id from by_age left join by_rank using (run_id)
        group by run_id, age
        order by least(age, min(place)), age
        limit $limit
    """
    return [run["run_id"] for run in fetch(connection, sql, limit=limit).records]


def boards(connection: Connection) -> Result:
    sql = f"""
        select board, any_value(metric) as metric, count(*) as n_runs
        from leaderboard
        join (from {ranking("board_order")} where experiment is null) using (board)
        group by board, place
        order by place
    """
    return fetch(connection, sql)


def counts(connection: Connection) -> dict[str, int]:
    sql = """
        select
            (select count(*) from findings where severity != 'not_checked') as findings,
            (select count(*) from rejected_records)
                + (select count(*) from source_files where status in ('failed', 'unrecognised')) as rejected
    """
    return fetch(connection, sql).records[0]


def entries(connection: Connection, names: Sequence[str] | None) -> Result:
    """The runs on these boards, each with the state of its weights and with the evaluation to ship."""
    sql = f"""
        with selected as (
            select run_id, metric, value, step, epoch, checkpoint_path, checkpoint_status
            from best_checkpoints where is_selected
        ),
        weights as (
            select run_id, checkpoint_path, any_value(checkpoint_status) as checkpoint_status
            from checkpoints group by all
        )
        select
            leaderboard.*, weights.checkpoint_status,
            run_id in (select run_id from weights) as has_checkpoints,
            if(selected.run_id is null, null, selected) as selected
        from leaderboard
        left join weights using (run_id, checkpoint_path)
        left join selected using (run_id)
        where {among("board", names)}
        order by rank, run_id
    """
    return fetch(connection, sql)


def group_entries(connection: Connection, names: Sequence[str] | None) -> Result:
    return fetch(connection, f"from group_leaderboard where {among('board', names)} order by rank, run_group")


def param_values(connection: Connection) -> Result:
    """Each value of each parameter, with its runs' places in the order of ids. 1e-4 and 0.0001 are one."""
    sql = """
        select name, min(value) as value, list(place order by place) as runs
        from params
        join (select run_id, row_number() over (order by run_id) - 1 as place from ingested.runs)
            using (run_id)
        group by name, coalesce(numeric_value::varchar, params.value)
        order by name, min(numeric_value), 2
    """
    return fetch(connection, sql)
