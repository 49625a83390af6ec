"""Small facts about the warehouse as a whole. An idle refresh needs only this module."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime

import msgspec

from pipeline import filesystem
from pipeline.config import Config
from pipeline.markup import counted, listed
from pipeline.state.tally import LOOKS_LIKE_LOG, Problem, Refresh
from pipeline.store.connection import Connection, rows
from pipeline.store.migrations import read_meta

MOST_PROBLEMS = 10
_UNDER_ROOTS = "list_bool_or([source_path = r or starts_with(source_path, rtrim(r, '/') || '/') for r in $1])"


def root_digests(connection: Connection) -> dict[str, str]:
    return dict(rows(connection, "select root, digest from ingested.roots"))


def write_root_digests(connection: Connection, digests: Mapping[str, str]) -> None:
    """Stores these roots' digests, and drops those of overlapping roots, which may now be out of date."""
    for known in root_digests(connection):
        if any(filesystem.is_within(known, root) or filesystem.is_within(root, known) for root in digests):
            connection.execute("delete from ingested.roots where root = ?", [known])
    for root, digest in digests.items():
        connection.execute("insert into ingested.roots values (?, ?)", [root, digest])


def stored_dependencies(connection: Connection) -> list[bytes]:
    """Each run's encoded dependencies. Empty for an older warehouse that has not been migrated yet."""
    if int(read_meta(connection).get("format_version", 0)) < 2:
        return []
    return [found for (found,) in rows(connection, "select dependencies from ingested.runs") if found]


def forget_root_digests(connection: Connection) -> None:
    connection.execute("delete from ingested.roots")


def write_settings(connection: Connection, config: Config) -> None:
    settings = {"top_checkpoints": config.checkpoints.top, **msgspec.structs.asdict(config.findings)}
    connection.execute("delete from ingested.settings")
    connection.execute(
        "insert into ingested.settings select unnest(?), unnest(?)",
        [list(settings), [float(value) for value in settings.values()]],
    )


def add_ingestion(
    connection: Connection, started_at: float, done: Refresh, n_rejected: int, n_runs: int
) -> None:
    connection.execute(
        "insert into ingested.ingestions values (?, ?, ?, ?, ?, ?, ?)",
        [
            datetime.fromtimestamp(started_at, UTC).replace(tzinfo=None),
            *(done.duration_s, done.n_files_parsed, done.n_bytes_parsed, done.n_points_loaded),
            *(n_rejected, n_runs),
        ],
    )


def note_problems(connection: Connection, roots: Collection[str], tally: Refresh) -> None:
    """Fills in the rejected records and failed files that stand under these roots."""
    found = rows(
        connection,
        f"""
        with problems as (
            select source_path, null as source_line, reason from ingested.files where status = 'failed'
            union all
            select source_path, source_line, rejections.reason
            from ingested.rejections join ingested.files using (file_id)
            where presence = 'present'
        )
        select *, count(source_line) over (), count(*) over ()
        from problems
        where {_UNDER_ROOTS}
        order by source_line is not null, source_path, source_line
        limit {MOST_PROBLEMS}
        """,
        [list(roots)],
    )
    tally.problems = [Problem(*row[:3]) for row in found]
    tally.n_rejected = found[0][3] if found else 0
    tally.n_failed_files = found[0][4] - found[0][3] if found else 0
    _warn_of_unread_logs(connection, roots, tally)


def _warn_of_unread_logs(connection: Connection, roots: Collection[str], tally: Refresh) -> None:
    query = f"select source_path from ingested.files where reason = $2 and {_UNDER_ROOTS} order by all"
    if paths := [path for (path,) in rows(connection, query, [list(roots), LOOKS_LIKE_LOG])]:
        verbs = "looks like a training log and was" if len(paths) == 1 else "look like training logs and were"
        tally.warnings.append(
            f"{counted(len(paths), 'file')} {verbs} not read: {listed(paths)}. "
            "Describe their lines under [[formats]], or add them to `exclude`."
        )


def count_runs(connection: Connection, root: str) -> tuple[int, int]:
    """How many runs lie under the root, and how many of them are missing."""
    under = "root = $1 or starts_with(run_dir || '/', $1 || '/')"
    query = f"select count(*), count(*) filter (is_missing) from ingested.runs where {under}"
    ((n_runs, n_missing),) = rows(connection, query, [root])
    return n_runs, n_missing
