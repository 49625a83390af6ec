"""Records when each finding is first seen, and when each live run will count as stalled."""

from collections.abc import Collection
from datetime import UTC, datetime

from pipeline.config import SEVERITIES
from pipeline.state.tally import Finding
from pipeline.store.connection import Connection, rows, scalar, transaction
from pipeline.store.models import names

_UNDER_ROOTS = "list_bool_or([root = r or starts_with(run_dir || '/', rtrim(r, '/') || '/') for r in $1])"


def stalled_unseen(connection: Connection, roots: Collection[str], looked_at: float) -> list[str]:
    """The runs under these roots that had stalled when their logs were looked at, and have no sighting."""
    sql = f"""
        select run_id from ingested.stall_times join ingested.runs using (run_id)
        where {_UNDER_ROOTS} and stalls_at < $2
    """
    return [run_id for (run_id,) in rows(connection, sql, [list(roots), _timestamp(looked_at)])]


def record_sightings(
    connection: Connection,
    run_ids: Collection[str] | None,
    active: Collection[str],
    roots: Collection[str],
    looked_at: float,
) -> list[Finding]:
    """Stores the findings of these runs, or of all, that have no sighting yet, and returns them.

    They are news if their run is `active`, or was known to be live and has now stalled.
    """
    from pipeline.store.models.files import run_filter

    before = latest_sighting(connection)
    findings = names.displaced(connection).get("main.findings", "main.findings")
    # One transaction has one `now()`, so no run can stall between these statements.
    with transaction(connection):
        delete_orphaned_sightings(connection)
        connection.execute(
            f"""
            insert into ingested.sightings by name
            select
                run_key, finding, severity, step, epoch, message,
                n_attempts, last_step, last_grown_at, error_line, parse_filename(error_path) as error_file,
                -- Deliveries go by this time, so it must rise even if the clock is set back.
                greatest(now()::timestamp, $4::timestamp + interval 1 microsecond) as seen_at,
                not is_hidden and (
                    run_id in (select unnest($3::varchar[]))
                    or run_id in (
                        select run_id from ingested.stall_times
                        where finding = 'stalled' or epoch(stalls_at) < $2
                    )
                ) as is_news
            from (from {findings} where {run_filter(run_ids) or "true"})
            join ingested.runs using (run_id)
            join derived.run_spans using (run_id)
            join derived.run_states using (run_id)
            where first_seen_at is null and severity != 'not_checked'
                -- Silence counts only as far as this refresh has looked.
                and (finding != 'stalled' or ({_UNDER_ROOTS} and epoch(modified_at) + patience_s < $2))
            """,
            [list(roots), looked_at, list(active), before],
        )
        connection.execute(
            """
            delete from ingested.stall_times;
            insert into ingested.stall_times
            select run_id, to_timestamp(least(epoch(modified_at) + patience_s, 1e11))::timestamp
            from derived.run_states
            join ingested.runs using (run_id)
            anti join (from derived.first_sightings where finding = 'stalled') using (run_id)
            where status = 'running' or run_id in (select run_id from derived.stalled where excuse is null)
            """
        )
    return sightings_after(connection, before)


def delete_orphaned_sightings(connection: Connection) -> None:
    connection.execute(
        "delete from ingested.sightings where run_key not in (select run_key from ingested.runs)"
    )


def latest_sighting(connection: Connection) -> datetime:
    latest: datetime | None = scalar(connection, "select max(seen_at) from ingested.sightings")
    return latest or datetime.min


def sightings_after(connection: Connection, moment: datetime, *, only_news: bool = False) -> list[Finding]:
    """The gravest first, without those of hidden runs."""
    sql = """
        select run_id, finding, severity, step, epoch, message, seen_at, run_dir
        from ingested.sightings join ingested.runs using (run_key)
        where seen_at > $1 and not is_hidden and (is_news or not $2)
        order by list_position($3, severity) desc, run_id, seen_at, finding
    """
    return [Finding(*row) for row in rows(connection, sql, [moment, only_news, list(SEVERITIES)])]


def _timestamp(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
