-- The training curves that findings look at, cut into stretches of equal length so that no rule sorts points.
-- grain: run, role and window
-- kind: per-run table
with watched as (
    select
        curves.run_id,
        curves.curve_id,
        curves.n_points,
        case
            when regexp_matches(curves.metric, '^lr(_|$)') then 'lr'
            when curves.split = 'train' and curves.metric in ('grad_norm', 'step_time', 'elapsed_time')
                then curves.metric
            when curves.curve_id = key_curves.training_curve_id then 'training'
        end as role,
        least(curves.n_points, case role when 'grad_norm' then 1 when 'lr' then 20 else 100 end) as n_windows,
    from staged.curves
    inner join derived.key_curves on curves.run_id = key_curves.run_id
    where curves.is_own and role is not null
    qualify row_number() over (
        partition by curves.run_id, role
        order by curves.metric != role, curves.n_points desc, curves.logging_order asc
    ) = 1
),

segments as (
    select
        segments.*,
        floor((segments.first_seq - 0.5::double) * watched.n_windows / watched.n_points) as n_windows_before,
        floor((segments.last_seq - 0.5::double) * watched.n_windows / watched.n_points) > n_windows_before
            as is_crossing,
    from staged.segments
    inner join watched on segments.curve_id = watched.curve_id
),

-- Only long curves are cut into segments at the edges of their windows. The others are read point by point.
uncut as (
    select
        watched.*,
        series.series_id,
    from watched
    inner join ingested.series on watched.curve_id = series.curve_id
    where watched.curve_id in (
        select segments.curve_id from segments
        where segments.is_crossing
    )
),

pieces as (
    select
        curve_id, n_windows_before, epoch, n_points, n_finite, mean_value, min_value, max_value, last_value, last_seq,
        first_step, last_step, peak_step, first_nonfinite_step, last_logged_at
    from segments
    where curve_id not in (select uncut.curve_id from uncut)
    union all
    select
        points.curve_id,
        floor((points.seq - 0.5::double) * uncut.n_windows / uncut.n_points) as n_windows_before,
        points.epoch,
        1 as n_points,
        isfinite(points.value)::integer as n_finite,
        if(isfinite(points.value), points.value, null) as finite_value,
        finite_value as min_value,
        finite_value as max_value,
        points.value as last_value,
        points.seq as last_seq,
        points.step as first_step,
        points.step as last_step,
        points.step as peak_step,
        if(finite_value is null, points.step, null) as first_nonfinite_step,
        points.logged_at as last_logged_at,
    from staged.points
    inner join uncut on points.series_id = uncut.series_id
),

totals as (
    select
        curve_id,
        n_windows_before::integer + 1 as nth_window, -- From 1, up to 100; fewer for `lr` and `grad_norm`.
        sum(n_points)::bigint as n_points, -- Points in the window.
        sum(n_finite)::bigint as n_finite, -- Those that are neither NaN nor infinite.
        sum(mean_value * n_finite) / sum(n_finite) as mean_value, -- Mean of the finite values.
        min(min_value) as min_value, -- The lowest finite value.
        max(max_value) as max_value, -- The highest finite value.
        arg_max(last_value, last_seq) as last_value, -- The last value, finite or not.
        arg_max(peak_step, max_value) as peak_step, -- The step of the highest finite value.
        arg_max(epoch, max_value) as peak_epoch, -- Its epoch.
        min(first_step) as first_step, -- The step of the first point.
        min(first_nonfinite_step) as first_nonfinite_step, -- The step of the first NaN or infinity.
        min(epoch) as first_epoch, -- The epoch of the first point.
        max(last_logged_at) as last_logged_at,
        max(coalesce(last_step, last_seq)) as last_step,
        max(if(last_logged_at is null, null, coalesce(last_step, last_seq))) as last_timed_step,
    from pieces
    group by curve_id, n_windows_before
)

select
    watched.run_id,
    watched.role, -- `training` for the run's training curve; else `lr`, `grad_norm`, `step_time` or `elapsed_time`.
    watched.n_windows, -- Windows in the curve.
    totals.* exclude (totals.curve_id, totals.last_step, totals.last_timed_step),
    -- The step of the last point with a time, or its `seq` if it has no step.
    if(watched.role = 'elapsed_time', totals.last_step, totals.last_timed_step) as last_timed_step,
from totals
inner join watched on totals.curve_id = watched.curve_id
