"""What the commands and the report look up. The models make every choice; this only filters and orders."""

from collections.abc import Mapping, Sequence

from pipeline.config import nearest
from pipeline.errors import EpochalError
from pipeline.markup import listed
from pipeline.queries.published import Result, fetch
from pipeline.store.connection import Connection, rows

Filters = Mapping[str, str | None]
"""Column name to the value that it must have; None allows any."""

FINDINGS_ORDER = "list_position(['error', 'warning', 'info'], severity), run_id, finding"
_ORDER = {
    "runs": "run_id",
    "epochs": "run_id, epoch",
    "params": "run_id, name",
    "best_checkpoints": "run_id, is_primary desc, dataset, metric, rank",
    "findings": FINDINGS_ORDER,
}


def find_run(connection: Connection, name: str) -> str:
    """The run with this id, else the only one that has it as a whole part of its id, else as any part."""
    run_ids: list[str] = [row[0] for row in rows(connection, "select run_id from ingested.runs order by 1")]
    part = name.rstrip("/")
    found = (
        [run_id for run_id in run_ids if run_id == part]
        or [run_id for run_id in run_ids if f"/{part}/" in f"/{run_id}/"]
        or [run_id for run_id in run_ids if part and part.casefold() in run_id.casefold()]
    )
    if len(found) > 1:
        raise EpochalError(f"'{name}' matches {len(found)} runs; say which: {listed(found)}.")
    if not found:
        spellings = {text: run_id for run_id in run_ids for text in (run_id, run_id.rpartition("/")[2])}
        close = nearest(part, spellings)
        advice = f"did you mean '{spellings[close]}'?" if close else "`epochal runs` lists them."
        raise EpochalError(f"No run matches '{name}'; {advice}")
    return found[0]


def require_known(connection: Connection, table: str, filters: Filters) -> None:
    """A misspelt name must not pass for an empty result."""
    for column, value in filters.items():
        if value is None:
            continue
        known = [name for (name,) in rows(connection, f"select distinct {column} from {table} order by 1")]
        if value not in known:
            advice = suggestion(value, list(filter(None, known)))
            raise EpochalError(f"The {table} table has no {column} '{value}'; {advice}")


def suggestion(name: str, known: Sequence[str]) -> str:
    close = nearest(name.lower(), known)
    return f"did you mean '{close}'?" if close else f"it has {listed(known) or 'none'}."


def rows_of(connection: Connection, table: str, filters: Filters) -> Result:
    """One of the per-run tables, in the order that people read it."""
    sql = f"select * from {table} where {_matching(filters)} order by {_ORDER[table]}"
    return fetch(connection, sql, **filters)


def standings(
    connection: Connection,
    filters: Filters,
    *,
    groups: bool = False,
    primary: bool = False,
    top: int | None = None,
) -> Result:
    """The leaderboard of runs or of groups. Boards on which the most runs select come first."""
    table, entrant = ("group_leaderboard", "run_group") if groups else ("leaderboard", "run_id")
    sql = f"""
        with boards as (
            select board, count(*) as n_entries, count(*) filter (is_primary) as n_primary
            from leaderboard
            where {_matching(filters)}
            group by board
        )
        select {table}.*
        from {table}
        join boards using (board)
        where (n_primary > 0 or not $primary) and {"true" if groups else _matching(filters)}
        qualify $top::int is null or row_number() over (partition by board order by rank, {entrant}) <= $top
        order by n_primary desc, n_entries desc, board, rank, {entrant}
    """
    return fetch(connection, sql, **filters, primary=primary, top=top)


def best_checkpoints(connection: Connection, filters: Filters, top: int, *, usable: bool) -> Result:
    """The best of each run by its primary metric and dataset, unless the filters name others.

    With `usable`, a run that has weights on disk gives only those, however low they rank.
    """
    sql = f"""
        with chosen as (
            select curve_id, dataset, metric, direction
            from staged.curves
            join derived.key_curves using (run_id)
            where is_own and split = 'valid' and {_matching(filters)}
                and ($metric is not null or metric = primary_metric)
            qualify row_number() over (
                partition by run_id order by dataset != primary_dataset, logging_order
            ) = 1
        ),
        candidates as (
            select
                run_id, dataset, metric, rank, direction, value, step, epoch,
                checkpoint_path, checkpoint_status, is_primary, is_selected
            from derived.ranked_evaluations
            join chosen using (curve_id)
            qualify if($usable and bool_or(checkpoint_status = 'on_disk') over (partition by run_id),
                checkpoint_status = 'on_disk', rank <= $top)
        )
        from candidates
        qualify row_number() over (partition by run_id order by rank) <= $top
        order by run_id, rank
    """
    return fetch(connection, sql, **filters, top=top, usable=usable)


def rejections(connection: Connection, limit: int) -> Result:
    """The first rejected records, shared out between files so that one bad file does not hide the rest."""
    sql = """
        select * from (
            select source_path, source_line, reason, excerpt, count(*) over () as n_rejected
            from rejected_records
            order by row_number() over (partition by source_path order by source_line), source_path
            limit $limit
        )
        order by source_path, source_line
    """
    return fetch(connection, sql, limit=limit)


def unread_files(connection: Connection) -> Result:
    sql = "from source_files where status in ('failed', 'unrecognised') order by status, source_path"
    return fetch(connection, sql)


def _matching(filters: Filters) -> str:
    return " and ".join(f"(${name}::varchar is null or {name} = ${name})" for name in filters) or "true"
