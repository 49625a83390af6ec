"""What `epochal findings`, `epochal check` and the check for new errors read."""

from datetime import UTC, datetime, timedelta

from pipeline.config import SEVERITIES
from pipeline.queries.lookups import FINDINGS_ORDER, has_column, require_column
from pipeline.queries.published import Record, Result, fetch
from pipeline.store.connection import Connection
from pipeline.store.sightings import sightings_after


def require_sightings(connection: Connection) -> None:
    require_column(connection, "findings", "first_seen_at", "this command")


def findings_of(connection: Connection, run_id: str | None, least: str, since: datetime | None) -> Result:
    """Of one run, or of all that are not hidden. One that no refresh has seen yet is as new as can be."""
    sql = f"""
        from findings
        where list_contains($severities, severity)
            and coalesce(first_seen_at >= $since::timestamp, true)
            and run_id in (select run_id from ingested.runs where coalesce(run_id = $run, not is_hidden))
        order by {FINDINGS_ORDER}
    """
    return fetch(
        connection, sql, severities=list(SEVERITIES[SEVERITIES.index(least) :]), since=since, run=run_id
    )


def recent_errors(connection: Connection) -> Result:
    """Those first seen in the last day, whoever refreshed, so that the night's are there in the morning."""
    columns = ["run_id", "finding", "message"]
    if not has_column(connection, "findings", "first_seen_at"):
        return Result(columns, [])
    seen = sightings_after(connection, datetime.now(UTC).replace(tzinfo=None) - timedelta(days=1))
    return Result(columns, [{c: getattr(one, c) for c in columns} for one in seen if one.severity == "error"])


def selected_checkpoint(connection: Connection, run_id: str) -> Record | None:
    sql = "from derived.ranked_evaluations where run_id = $run and is_selected"
    return next(iter(fetch(connection, sql, run=run_id).records), None)


def values_to_judge(connection: Connection, run_id: str) -> list[Record]:
    """A row for each validation and test curve of a run, with the value that speaks for what is shipped.

    On validation that is the one at the selected checkpoint, and NULL if it was not measured there. For a
    test set or a decoding it is the leaderboard's.
    """
    sql = """
        with selected as (from derived.ranked_evaluations where run_id = $run and is_selected),

        at_selected as (
            select points.curve_id, arg_max(points.value, points.seq) as value
            from staged.evaluation_points as points
            join selected using (run_id)
            where not points.is_baseline and case
                when points.curve_id = selected.curve_id then points.seq = selected.seq
                when coalesce(points.step, points.epoch, selected.step, selected.epoch) is null
                    then points.seq = selected.seq
                else coalesce(points.step = selected.step, points.epoch = selected.epoch)
            end
            group by points.curve_id
        )

        select
            curves.split, curves.dataset, curves.variant, curves.metric,
            curves.split = 'valid' and curves.variant = '' as is_validation,
            curves.dataset = key_curves.primary_dataset as is_primary_dataset,
            if(is_validation, at_selected.value, scores.value) as value
        from staged.curves
        join derived.key_curves using (run_id)
        left join at_selected using (curve_id)
        left join derived.scores using (curve_id)
        where curves.run_id = $run and curves.split != 'train'
        order by all
    """
    return fetch(connection, sql, run=run_id).records
