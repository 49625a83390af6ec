"""Curves thinned for drawing. Each stretch keeps its lowest and highest point, so spikes survive."""

from pipeline.queries.published import Result, fetch
from pipeline.store.connection import Connection

_THINNED = """
    with offered as (
        select curves.*, curve_id = primary_curve_id as is_primary
        from staged.curves
        join derived.key_curves using (run_id)
        where is_own and ($run_id::varchar is null or run_id = $run_id)
        qualify grain = max(grain) over (partition by run_id, split, dataset, metric)
    ),
    chosen as (
        select
            run_id, curve_id, split, dataset, metric, direction, n_points,
            count(*) over (partition by run_id) as n_curves,
            row_number() over (
                partition by run_id
                order by is_primary is true desc, metric = 'loss' desc, direction is null,
                    metric in ('lr', 'grad_norm') desc, metric, split, logging_order
            ) as place
        from offered
        qualify place <= coalesce($max_curves, place)
    ),
    lengths as (
        select
            curve_id, n_points,
            least($max_points, greatest($min_points, $total_points // count(*) over ())) as allowance
        from chosen
    ),
    points as not materialized (from staged.points semi join chosen using (curve_id)),
    extremes as (
        select curve_id, unnest([
            arg_min(seq, value) filter (isfinite(value)),
            arg_max(seq, value) filter (isfinite(value)),
            min(seq) filter (not isfinite(value)),
            min(seq) filter (seq = 1),
            max(seq) filter (seq = n_points)
        ]) as seq
        from points
        join lengths using (curve_id)
        group by curve_id, if(n_points <= allowance, seq, (seq - 1) * (allowance // 2) // n_points)
    ),
    selections as (
        select points.curve_id, max(points.seq) as seq
        from points
        join derived.ranked_evaluations as best using (run_id)
        where is_selected and split = 'valid' and if(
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
        semi join chosen using (curve_id)
        window w as (partition by curve_id order by epoch)
    ),
    kept as (
        select
            curve_id, seq, step, value,
            coalesce(if(is_fractional, logged_epoch, null), epoch - first_epoch + (seq - seq_before) / pace)
                as epochs,
            epoch(logged_at - started_at) / 3600 as hours
        from points
        semi join (from extremes union from selections) using (curve_id, seq)
        join derived.run_spans using (run_id)
        join ingested.runs using (run_id)
        left join spans using (curve_id, epoch)
    ),
    listed as (
        select
            curve_id,
            list(seq order by seq) as seq,
            list(value order by seq) as value,
            if(count(step) > 0, list(step order by seq), null) as step,
            if(count(epochs) > 0, list(round(epochs, 4) order by seq), null) as epoch,
            if(count(hours) > 0, list(round(hours, 5) order by seq), null) as hours
        from kept
        group by curve_id
    )
    select
        run_id, split, dataset, metric, direction, n_curves,
        listed.* exclude (curve_id),
        list_position(listed.seq, selections.seq) - 1 as selected
    from chosen
    join listed using (curve_id)
    left join selections using (curve_id)
    order by run_id, place
"""
# Curves share this many points, so that a report of many runs stays small.
TOTAL_POINTS = 400_000
MIN_POINTS = 40


def thinned_curves(
    connection: Connection, run_id: str | None, *, max_points: int, max_curves: int | None = None
) -> Result:
    """One record for each of a run's most telling curves, or of every run's.

    `value` is a list, as are `seq`, `step`, `epoch` and `hours`, which are None if the log lacks them.
    `selected` is the index of the point that measured the selected checkpoint.
    """
    return fetch(
        connection,
        _THINNED,
        run_id=run_id,
        max_curves=max_curves,
        min_points=MIN_POINTS,
        max_points=max_points,
        total_points=TOTAL_POINTS,
    )
