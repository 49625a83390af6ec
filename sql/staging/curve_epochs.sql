-- The training's own curves, summed up by epoch.
-- grain: curve and epoch
-- kind: per-run table
with measured as not materialized (
    select * from staged.segments
    where epoch is not null and variant = '' and not is_summary
),

totals as (
    select
        curve_id,
        epoch,
        sum(n_points)::bigint as n_points, -- Points in the epoch, NaN and infinity included.
        sum(n_finite)::bigint as n_finite,
        sum(n_points - n_finite)::bigint as n_nonfinite, -- Points that are NaN or infinite.
        sum(mean_value * n_finite) / sum(n_finite) as mean_value,
        min(min_value) as min_value, -- The lowest finite value.
        max(max_value) as max_value, -- The highest finite value.
        sum(squares) as squares,
        arg_min(first_value, first_seq) as first_value, -- The first value, finite or not.
        arg_max(last_value, last_seq) as last_value, -- The last value, finite or not.
        max(last_seq) as last_seq, -- The `seq` of the last point.
        min(first_step) as first_step, -- The step of the first point.
        max(last_step) as last_step,
        arg_max_null(last_batch, last_seq) as last_batch, -- The batch of the last point.
        max(last_logged_epoch) as last_logged_epoch,
        min(first_logged_at) as first_logged_at,
        max(last_logged_at) as last_logged_at,
    from measured
    group by curve_id, epoch
),

-- What the differences between an epoch's segments add to the squares within them.
spreads as (
    select
        totals.curve_id,
        totals.epoch,
        sum(measured.n_finite * (measured.mean_value - totals.mean_value) ^ 2) as squares,
    from totals
    inner join measured on totals.curve_id = measured.curve_id and totals.epoch = measured.epoch
    where totals.min_value < totals.max_value and measured.n_finite < totals.n_finite
    group by totals.curve_id, totals.epoch
)

select
    curves.run_id,
    curves.split,
    curves.dataset,
    curves.metric,
    curves.grain,
    totals.* exclude (totals.n_finite, totals.mean_value, totals.squares, totals.last_step),
    case
        -- Squares of larger values overflow.
        when totals.n_finite > 1 and greatest(totals.max_value, -totals.min_value) < 1e140
            then sqrt((totals.squares + coalesce(spreads.squares, 0)) / (totals.n_finite - 1))
    end as stddev_value, -- Sample standard deviation of the finite values; NULL for fewer than two.
    coalesce(weighted.mean_value, totals.mean_value) as mean_value, -- Mean of the finite values.
    case
        -- A baseline's step 0 can be the only step that a curve has.
        when not (curves.has_baseline and totals.last_step = 0 and totals.last_seq > 1) then totals.last_step
    end as last_step, -- The step of the last point.
    curves.has_baseline and totals.last_seq = 1 as is_baseline, -- Its only point was measured before any training.
from totals
inner join staged.curves on totals.curve_id = curves.curve_id
left join spreads on totals.curve_id = spreads.curve_id and totals.epoch = spreads.epoch
left join staged.weighted_losses as weighted
    on totals.curve_id = weighted.curve_id and totals.epoch = weighted.epoch and totals.n_finite = weighted.n_finite
