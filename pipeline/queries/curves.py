"""Curves thinned for drawing. Each stretch keeps its lowest and highest point, so spikes survive."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.queries.lookups import among
from pipeline.queries.published import Record, Result, fetch
from pipeline.store.connection import Connection, rows

_OFFERED = """
    select run_id, curve_id, split, dataset, variant, metric, direction, n_points, runs.first_epoch
    from staged.curves
    join derived.key_curves using (run_id)
    join ingested.runs using (run_id)
    where {wanted} and (is_own or (n_points > 1 and not is_summary))
    qualify row_number() over (
        partition by run_id, split, dataset, variant, metric
        order by curve_id is distinct from primary_curve_id, n_points desc, grain desc
    ) = 1
    order by
        run_id, curve_id is distinct from primary_curve_id, variant, metric = 'loss' desc, direction is null,
        metric in ('lr', 'grad_norm') desc, metric, split, logging_order
"""
_THINNED = """
    with windows as (
        select
            curve_id, run_id, first_seq, least(last_seq, n_points) as final_seq,
            final_seq - first_seq + 1 as n_wanted, n_wanted > {allowance} as is_thinned
        from (values {windows}) as asked (curve_id, first_seq, last_seq)
        join staged.curves using (curve_id)
    ),
    points as not materialized (
        select
            points.*, first_seq, final_seq, is_thinned,
            if(is_thinned, (seq - first_seq) * ({allowance} // 2) // n_wanted, seq) as stretch
        from staged.points
        join windows using (curve_id)
        where curve_id in ({curve_ids}) and seq between first_seq and final_seq
    ),
    stretches as (
        select curve_id, stretch, avg(value) filter (isfinite(value)) as mean, [
            arg_min(seq, value) filter (isfinite(value)),
            arg_max(seq, value) filter (isfinite(value)),
            min(seq) filter (not isfinite(value)),
            min(seq) filter (seq = first_seq),
            max(seq) filter (seq = final_seq)
        ] as extremes
        from points
        group by curve_id, stretch
    ),
    selections as (
        select points.curve_id, max(points.seq) as seq
        from staged.points
        join derived.ranked_evaluations as best using (run_id)
        where points.curve_id in ({curve_ids}) and is_selected and split = 'valid' and variant = '' and if(
            points.curve_id = best.curve_id,
            points.seq = best.seq,
            coalesce(points.step = best.step, points.epoch = best.epoch and batch is null)
        )
        group by points.curve_id
    ),
    spans as (
        select
            curve_id, epoch,
            last_seq - n_points as seq_before,
            -- An unfinished last epoch is drawn at the pace of the one before it.
            if(lead(epoch) over w is null, greatest(n_points, lag(n_points) over w), n_points) as pace,
            bool_or(last_logged_epoch % 1 != 0) over (partition by curve_id) as is_fractional
        from staged.curve_epochs
        where curve_id in ({curve_ids})
        window w as (partition by curve_id order by epoch)
    ),
    kept as (
        select
            curve_id, seq, step, value, is_thinned, mean, epoch,
            coalesce(if(is_fractional, logged_epoch, null), epoch - first_epoch + (seq - seq_before) / pace)
                as epochs,
            epoch(logged_at - started_at) / 3600 as hours
        from points
        semi join (select curve_id, unnest(extremes) as seq from stretches union all from selections)
            using (curve_id, seq)
        join stretches using (curve_id, stretch)
        join derived.run_spans using (run_id)
        join ingested.runs using (run_id)
        left join spans using (curve_id, epoch)
    ),
    listed as (
        select
            curve_id,
            list(seq order by seq) as seq,
            list(value order by seq) as value,
            list(mean order by seq) filter (is_thinned) as mean,
            if(count(step) > 0, list(step order by seq), null) as step,
            if(count(epochs) > 0, list(round(epochs, 6) order by seq), null) as epoch,
            if(count(kept.epoch) > 0, list(kept.epoch order by seq), null) as logged_epoch,
            if(count(hours) > 0, list(round(hours, 6) order by seq), null) as hours
        from kept
        group by curve_id
    )
    select listed.*, list_position(listed.seq, selections.seq) - 1 as selected
    from listed
    left join selections using (curve_id)
"""
# Before a warehouse told them apart, every superseded point was an abandoned one.
_ABANDONED_POINTS = """
    select
        run_id, curve_id, attempt, seq, step, epoch, logged_at, raw_value * multiplier / divisor as value
    from ingested.displaced_points
    join ingested.series using (series_id)
    where fate = 'superseded' and {is_abandoned} and not is_summary
"""
_ABANDONED = """
    with points as (
        select
            *,
            ntile({allowance} // 2) over (partition by curve_id, attempt order by seq) as stretch,
            seq in (min(seq) over whole, max(seq) over whole) as is_end
        from ({points})
        where curve_id in ({curve_ids}) and isfinite(value)
        window whole as (partition by curve_id, attempt)
    ),
    kept as (
        from points
        window stretch as (partition by curve_id, attempt, stretch)
        qualify is_end or seq in (arg_min(seq, value) over stretch, arg_max(seq, value) over stretch)
    )
    select
        curve_id,
        list(value order by seq) as value,
        list(step order by seq) as step,
        list(epoch order by seq) as logged_epoch,
        list(round(epoch(logged_at - started_at) / 3600, 6) order by seq) as hours
    from kept
    join derived.run_spans using (run_id)
    group by curve_id, attempt
    order by curve_id, attempt
"""
_RESTARTS = """
    select
        restarts.run_id, restarts.attempt, restarts.step, restarts.epoch as logged_epoch,
        epoch(restarts.logged_at - started_at) / 3600 as hours, source_path, source_line,
        abandoned.* exclude (run_id, attempt)
    from (from ingested.restarts where {wanted}) as restarts
    join derived.run_spans using (run_id)
    left join (
        select
            run_id, attempt, count(*) as n_abandoned, min(step) as first_step, max(step) as last_step,
            min(epoch) as first_epoch, max(epoch) as last_epoch
        from ({points})
        where {wanted}
        group by run_id, attempt
    ) as abandoned on restarts.run_id = abandoned.run_id and restarts.attempt = abandoned.attempt + 1
    order by restarts.run_id, restarts.attempt
"""
# Curves share this many points, so that a report of many runs stays small.
TOTAL_POINTS = 400_000
MIN_POINTS = 40


class Window(NamedTuple):
    """The part of a curve between two values of `seq`, or the whole of it."""

    curve_id: int
    first_seq: int = 1
    last_seq: int = 2**62


def offered_curves(connection: Connection, run_ids: Sequence[str] | None) -> Result:
    """The curves that can be drawn, with each run's most telling ones first.

    Of a metric that is logged by step and by epoch, it is the ranked curve, or else the longer.
    """
    return fetch(connection, _OFFERED.format(wanted=among("run_id", run_ids)))


def curve_points(connection: Connection, windows: Sequence[Window], max_points: int) -> dict[int, Record]:
    """By curve, of which each may be asked for once.

    `value` is a list, as are `seq`, `step`, `epoch`, `logged_epoch` and `hours`, which are None if the log
    lacks them. `epoch` counts the epochs trained so far. If the curve was thinned, `mean` has the mean of
    the stretch that each point stands for. `selected` is the index of the selected checkpoint's point.
    """
    if not windows:
        return {}
    sql = _THINNED.format(
        windows=", ".join(str(tuple(window)) for window in windows),
        curve_ids=", ".join(str(window.curve_id) for window in windows),
        allowance=min(max_points, max(MIN_POINTS, TOTAL_POINTS // len(windows))),
    )
    return {record["curve_id"]: record for record in fetch(connection, sql).records}


def thinned_curves(
    connection: Connection, run_id: str, *, max_points: int, max_curves: int | None = None
) -> Result:
    """One record for each of a run's own curves, with its names and its points."""
    offered = offered_curves(connection, [run_id]).records
    curves = [curve for curve in offered if not curve["variant"]][:max_curves]
    points = curve_points(connection, [Window(curve["curve_id"]) for curve in curves], max_points)
    records = [curve | points[curve["curve_id"]] for curve in curves]
    return Result(list(records[0]) if records else [], records)


def abandoned_stretches(connection: Connection, curve_ids: Sequence[int], max_points: int) -> Result:
    """One record for each curve and attempt that a later attempt did again."""
    ids = ", ".join(map(str, curve_ids)) or "null"
    sql = _ABANDONED.format(points=_abandoned_points(connection), curve_ids=ids, allowance=max_points)
    return fetch(connection, sql)


def restarts(connection: Connection, run_ids: Sequence[str] | None) -> Result:
    """Each with the extent of what the attempt before it logged in vain."""
    return fetch(
        connection, _RESTARTS.format(points=_abandoned_points(connection), wanted=among("run_id", run_ids))
    )


def _abandoned_points(connection: Connection) -> str:
    columns = [name for name, *_ in rows(connection, "describe ingested.displaced_points")]
    return _ABANDONED_POINTS.format(is_abandoned="is_abandoned" if "is_abandoned" in columns else "true")
