"""What the commands and the report look up. The models make every choice; this only filters and orders."""

from collections.abc import Mapping, Sequence

from pipeline.config import nearest
from pipeline.errors import EpochalError
from pipeline.filesystem import SQL_DIR
from pipeline.markup import listed
from pipeline.queries.published import Result, fetch
from pipeline.store.connection import Connection, literal, rows

Filters = Mapping[str, str | None]
"""Column name to the value that it must have; None allows any. A `tag` is one of the run's `tags`."""

FINDINGS_ORDER = "list_position(['error', 'warning', 'info'], severity), run_id, finding"
_TAGS = "(select run_id, unnest(tags) as tag from ingested.runs)"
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
        source = _tags(connection) if column == "tag" else table
        known = [name for (name,) in rows(connection, f"select distinct {column} from {source} order by 1")]
        if value not in known:
            advice = suggestion(value, list(filter(None, known)))
            raise EpochalError(f"The {table} table has no {column} '{value}'; {advice}")


def has_column(connection: Connection, table: str, column: str) -> bool:
    """False on a warehouse that an earlier release wrote, until it is refreshed."""
    return column in fetch(connection, f"from {table} limit 0").columns


def _tags(connection: Connection) -> str:
    if not has_column(connection, "runs", "tags"):
        raise EpochalError("This warehouse is older than tags; run `epochal ingest` to bring it up to date.")
    return _TAGS


def suggestion(name: str, known: Sequence[str]) -> str:
    close = nearest(name.lower(), known)
    return f"did you mean '{close}'?" if close else f"it has {listed(known) or 'none'}."


def ranking(name: str) -> str:
    """A view's query from `sql/rankings/`, since a warehouse that an earlier release wrote lacks the view."""
    return f"({(SQL_DIR / 'rankings' / f'{name}.sql').read_text('utf-8')})"


def rows_of(connection: Connection, table: str, filters: Filters) -> Result:
    """One of the per-run tables, in the order that people read it."""
    return fetch(connection, f"from {table} where {_matching(filters)} order by {_ORDER[table]}")


def standings(
    connection: Connection,
    filters: Filters,
    *,
    groups: bool = False,
    primary: bool = False,
    top: int | None = None,
) -> Result:
    """The leaderboard of runs or of groups, with the boards in their order."""
    table, entrant = ("group_leaderboard", "run_group") if groups else ("leaderboard", "run_id")
    sql = f"""
        select entries.*
        from (from {table} where {_matching(filters, "run_ids" if groups else "[run_id]")}) as entries
        join {ranking("board_order")} as boards using (board)
        where boards.experiment is not distinct from $only::varchar and (has_primary or not $primary)
        qualify $top::int is null or row_number() over (partition by board order by rank, {entrant}) <= $top
        order by place, rank, {entrant}
    """
    return fetch(connection, sql, only=filters.get("experiment"), primary=primary, top=top)


def best_checkpoints(connection: Connection, filters: Filters, top: int, *, usable: bool) -> Result:
    """The best of each run by its primary metric and dataset, unless the filters name others.

    With `usable`, a run that has weights on disk gives only those, however low they rank.
    """
    sql = f"""
        select * exclude (is_default_metric, is_default_dataset, usable_rank)
        from {ranking("checkpoint_choices")}
        where {_matching(filters)} and {"usable_rank" if usable else "rank"} <= $top
            and {"true" if filters.get("metric") is not None else "is_default_metric"}
            and {"true" if filters.get("dataset") is not None else "is_default_dataset"}
        order by run_id, rank
    """
    return fetch(connection, sql, top=top)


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


def _matching(filters: Filters, run_ids: str = "[run_id]") -> str:
    """`run_ids` is the SQL for a row's runs, one of which must have the tag that is asked for."""
    wanted = (
        f"list_has_any({run_ids}, (select list(run_id) from {_TAGS} where tag = {literal(value)}))"
        if name == "tag"
        else f"{name} = {literal(value)}"
        for name, value in filters.items()
        if value is not None
    )
    return " and ".join(wanted) or "true"
