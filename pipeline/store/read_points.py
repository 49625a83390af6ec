"""Gives tracks their stored points back, so that a run is rebuilt without reading its files again."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.filesystem import SQL_DIR
from pipeline.reading.format import Format
from pipeline.records import Points
from pipeline.state.catalog import TrackEntry
from pipeline.state.parcel import Parcel
from pipeline.state.spool import CHUNK_POINTS, Chunk, Spool
from pipeline.store.connection import Connection, rows
from pipeline.store.inserting import among, json_list, of_series
from pipeline.validation.epoch_axis import may_count_epochs

LIVE_POINTS = (SQL_DIR / "staging" / "live_points.sql").read_text(encoding="utf-8")
"""For where there are no models to read them through."""
_AS_READ = """
    with stored as (
        select *, seq as tie_break from ({live_points}) where {wanted}
        union all by name
        -- Within one record, the point that counted was the later one.
        select *, -1 as tie_break from ingested.displaced_points where {wanted}
    )
    select
        series_id,
        source_line + coalesce(n_returns_before, 0) as record,
        source_line,
        raw_value,
        coalesce(step, if({steps_as_epochs}, logged_epoch, null), 'nan'::double),
        coalesce(if({steps_as_epochs} and step is null, null, logged_epoch), 'nan'::double),
        coalesce(batch, 'nan'::double),
        coalesce(epoch_us(logged_at) / 1e6, 'nan'::double),
    from stored
    order by series_id, record, tie_break
"""


def stored_chunks(
    connection: Connection, entries: Collection[TrackEntry], spool: Spool, formats: Mapping[str, Format]
) -> dict[TrackEntry, dict[int, list[Chunk]]]:
    """By series index, in file order, whatever fate the points had. Steps taken as epochs are steps again."""
    by_key = {(entry.file.file_id, entry.key): entry for entry in entries}
    restored: dict[TrackEntry, dict[int, list[Chunk]]] = {entry: {} for entry in entries}
    query = "select file_id, track_key, series_index, series_id, has_steps_as_epochs from ingested.series"
    files = [json_list({file_id for file_id, _ in by_key})]
    found = rows(connection, f"{query} where {among('file_id', 'bigint')}", files) if entries else []
    owners, moved = {}, []
    for file_id, key, index, series_id, is_moved in found:
        if entry := by_key.get((file_id, key)):
            owners[series_id] = entry, index
            # Format version 1 has no mark, but nothing else gives such a series an epoch without a step.
            if is_moved or (is_moved is None and may_count_epochs(entry, index, formats)):
                moved.append(series_id)
    if not owners:
        return restored
    are_moved = of_series(moved) if moved else "false"
    query = _AS_READ.format(live_points=LIVE_POINTS, wanted=of_series(owners), steps_as_epochs=are_moved)
    for batch in connection.sql(query).to_arrow_reader(CHUNK_POINTS) or ():
        by_series = dict(_by_series(batch))
        for series_id, chunk in zip(by_series, spool.hold(Parcel.of(by_series.values())), strict=True):
            entry, index = owners[series_id]
            restored[entry].setdefault(index, []).append(chunk)
    return restored


class Counted(NamedTuple):
    n_points: int
    middle_record: float


def counted_points(connection: Connection, entries: Collection[TrackEntry]) -> dict[TrackEntry, Counted]:
    """For those that have any: how many of their stored points count, and where in the file those lie."""
    query = f"""
        select file_id, track_key, count(*), median(source_line + coalesce(n_returns_before, 0))
        from ({LIVE_POINTS})
        join ingested.series using (series_id)
        where {among("file_id", "bigint")}
        group by all
    """
    files = [json_list({entry.file.file_id for entry in entries})]
    found = {row[:2]: Counted(*row[2:]) for row in rows(connection, query, files)} if entries else {}
    return {entry: found[key] for entry in entries if (key := (entry.file.file_id, entry.key)) in found}


def _by_series(batch: pa.RecordBatch) -> Iterator[tuple[int, Points]]:
    ids, record, line, value, *positions = (column.to_numpy() for column in batch.columns)
    starts = np.flatnonzero(np.diff(ids, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(ids)], strict=False):
        own = slice(start, end)
        known = (None if np.isnan(column[own]).all() else column[own] for column in positions)
        yield int(ids[start]), Points(record[own], line[own], value[own], *known)
