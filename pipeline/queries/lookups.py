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
    "leaderboard": "run_id, is_primary desc, split, board",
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
        if column == "tag":
            require_column(connection, "runs", "tags", "tags")
        source = _TAGS if column == "tag" else table
        known = [name for (name,) in rows(connection, f"select distinct {column} from {source} order by 1")]
        if value not in known:
            advice = suggestion(value, list(filter(None, known)))
            raise EpochalError(f"The {table} table has no {column} '{value}'; {advice}")


def has_column(connection: Connection, table: str, column: str) -> bool:
    """False on a warehouse that an earlier release wrote, until it is refreshed."""
    sql = """
        from duckdb_columns()
        where database_name = current_database() and schema_name = 'main'
            and table_name = ? and column_name = ?
    """
    return bool(rows(connection, sql, [table, column]))


def require_column(connection: Connection, table: str, column: str, feature: str) -> None:
    if not has_column(connection, table, column):
        raise EpochalError(f"This warehouse is older than {feature}; run `epochal ingest` to update it.")


def suggestion(name: str, known: Sequence[str]) -> str:
    close = nearest(name.lower(), known)
    return f"did you mean '{close}'?" if close else f"it has {listed(known) or 'none'}."


def ranking(name: str) -> str:
    """A view's query from `sql/rankings/`, since a warehouse that an earlier release wrote lacks the view."""
    return f"({(SQL_DIR / 'rankings' / f'{name}.sql').read_text('utf-8')})"


def rows_of(connection: Connection, table: str, filters: Filters) -> Result:
    """One of the per-run tables, in the order that people read it."""
    return fetch(connection, f"from {table} where {_matching(filters)} order by {_ORDER[table]}")


def rows_of_runs(connection: Connection, table: str, run_ids: Sequence[str] | None) -> Result:
    return fetch(connection, f"from {table} where {among('run_id', run_ids)} order by {_ORDER[table]}")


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
    rank = "rank" if filters.get("dataset") is None else "dataset_rank"
    sql = f"""
        select * exclude (is_default_metric, is_default_dataset, dataset_rank, usable_rank)
            replace ({rank} as rank)
        from {ranking("checkpoint_choices")} as choices
        where {_matching(filters)} and (usable_rank is not null or not $usable)
            and {"true" if filters.get("metric") is not None else "is_default_metric"}
            and {"true" if filters.get("dataset") is not None else "is_default_dataset"}
        qualify row_number() over (partition by run_id order by choices.{rank}) <= $top
        order by run_id, choices.{rank}
    """
    return fetch(connection, sql, top=top, usable=usable)


def chosen_on_all_sets(connection: Connection) -> list[str]:
    """The runs whose checkpoint is chosen on all their validation sets together."""
    selected = fetch(connection, "from derived.ranked_evaluations where is_selected order by run_id")
    # A warehouse that an earlier release wrote has no such column.
    return [row["run_id"] for row in selected.records if row.get("mean_over_sets") is not None]


def averages_on_disk(connection: Connection, run_id: str | None) -> dict[str, list[str]]:
    """Their paths, by run."""
    wanted = _matching({"run_id": run_id, "kind": "average", "checkpoint_status": "on_disk"})
    sql = f"select run_id, list(checkpoint_path order by checkpoint_path) from checkpoints where {wanted}"
    return dict(rows(connection, f"{sql} group by run_id order by run_id"))


def param_effects(connection: Connection, filters: Filters) -> Result:
    """On each experiment's primary boards, unless the filters name a metric. Most important first."""
    require_column(connection, "param_effects", "importance", "sweeps")
    sql = f"""
        select effects.*
        from (from param_effects where {_matching(filters)}) as effects
        join {ranking("board_order")} as boards using (board, experiment)
        where has_primary or $metric::varchar is not null
        order by experiment, place, importance desc, name, numeric_value, value
    """
    return fetch(connection, sql, metric=filters.get("metric"))


def board_caveats(connection: Connection, board: str, experiment: str) -> list[str]:
    """Each caveat that a run of this experiment has on this board."""
    sql = """
        select distinct unnest(string_split(caveat, '; ')) as caveat
        from leaderboard where board = $board and experiment = $experiment order by all
    """
    return [row["caveat"] for row in fetch(connection, sql, board=board, experiment=experiment).records]


def guesses_to_overrule(connection: Connection) -> Result:
    """A row for each file that a `[[files]]` block could set right, with primary metrics first."""
    sql = """
        select guesses.*
        from derived.guesses
        join ingested.runs using (run_id)
        join derived.key_curves using (run_id)
        where one_run_per is not null and not is_hidden
        qualify row_number() over (
            partition by source_path
            order by one_run_per desc, curve_id is distinct from primary_curve_id, caveat
        ) = 1
        order by curve_id is distinct from primary_curve_id, source_path
    """
    return fetch(connection, sql)


def files_of(connection: Connection, run_id: str) -> Result:
    """A run's files, and why each is in it. None on a warehouse that does not say."""
    if not has_column(connection, "source_files", "joined_by"):
        return Result([], [])
    return fetch(connection, "from source_files where $run in run_ids order by source_path", run=run_id)


def tested_only(connection: Connection, run_id: str | None) -> list[str]:
    """The runs, of all or of this one, whose training has test scores and no validation."""
    sql = f"""
        select run_id from ingested.series
        where variant = '' and direction is not null and {_matching({"run_id": run_id})}
        group by run_id
        having bool_or(split = 'test') and not bool_or(split = 'valid')
        order by run_id
    """
    return [found for (found,) in rows(connection, sql)]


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


def among(column: str, names: Sequence[str] | None) -> str:
    """The condition that a column holds one of these. None allows any."""
    return "true" if names is None else f"{column} in ({', '.join(map(literal, names)) or 'null'})"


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
