-- The training's own curves, summed up by epoch.
-- grain: curve and epoch
-- kind: per-run table
with measured as (
    select
        *,
        if(isfinite(value), value, null) as finite_value,
    from staged.points
    where epoch is not null and variant = '' and not is_summary
),

totals as (
    select
        curve_id,
        epoch,
        count(*) as n_points, -- Points in the epoch, NaN and infinity included.
        count(finite_value) as n_finite,
        n_points - n_finite as n_nonfinite, -- Points that are NaN or infinite.
        avg(finite_value) as mean_value,
        min(finite_value) as min_value, -- The lowest finite value.
        max(finite_value) as max_value, -- The highest finite value.
        case
            -- Squares of larger values overflow, which some DuckDB versions treat as an error.
            when greatest(max_value, -min_value) < 1e140 then stddev_samp(if(abs(value) < 1e140, value, null))
        end as stddev_value, -- Sample standard deviation of the finite values; NULL for fewer than two.
        arg_min(value, seq) as first_value, -- The first value, finite or not.
        arg_max(value, seq) as last_value, -- The last value, finite or not.
        max(seq) as last_seq, -- The `seq` of the last point.
        min(step) as first_step, -- The step of the first point.
        max(step) as last_step,
        arg_max_null(batch, seq) as last_batch, -- The batch of the last point.
        max(logged_epoch) as last_logged_epoch,
        min(logged_at) as first_logged_at,
        max(logged_at) as last_logged_at,
    from measured
    group by curve_id, epoch
)

select
    curves.run_id,
    curves.split,
    curves.dataset,
    curves.metric,
    curves.grain,
    totals.* exclude (totals.n_finite, totals.mean_value, totals.last_step),
    coalesce(weighted.mean_value, totals.mean_value) as mean_value, -- Mean of the finite values.
    case
        -- A baseline's step 0 can be the only step that a curve has.
        when not (curves.has_baseline and totals.last_step = 0 and totals.last_seq > 1) then totals.last_step
    end as last_step, -- The step of the last point.
    curves.has_baseline and totals.last_seq = 1 as is_baseline, -- Its only point was measured before any training.
from totals
inner join staged.curves on totals.curve_id = curves.curve_id
left join staged.weighted_losses as weighted
    on totals.curve_id = weighted.curve_id and totals.epoch = weighted.epoch and totals.n_finite = weighted.n_finite
