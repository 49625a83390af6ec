-- The training curves that findings look at, cut into stretches of equal length so that no rule sorts points.
-- grain: run, role and window
-- kind: per-run table
with watched as (
    select
        curves.run_id,
        curves.curve_id,
        curves.n_points,
        case
            when curves.curve_id = key_curves.training_curve_id then 'training'
            when regexp_matches(curves.metric, '^lr(_|$)') then 'lr'
            when curves.split = 'train' and curves.metric in ('grad_norm', 'step_time', 'elapsed_time')
                then curves.metric
        end as role,
        least(if(role in ('lr', 'grad_norm'), 20, 100), curves.n_points) / curves.n_points as windows_per_point,
    from staged.curves
    inner join derived.key_curves on curves.run_id = key_curves.run_id
    where curves.is_own and role is not null
    qualify row_number() over (
        partition by curves.run_id, role
        order by curves.metric != role, curves.n_points desc, curves.logging_order asc
    ) = 1
),

totals as (
    select
        watched.curve_id,
        floor((points.seq - 0.5::double) * watched.windows_per_point)::integer + 1 as nth_window,
        count(*) as n_points,
        count(if(isfinite(points.value), points.value, null)) as n_finite,
        avg(if(isfinite(points.value), points.value, null)) as mean_value,
        min(if(isfinite(points.value), points.value, null)) as min_value,
        max(if(isfinite(points.value), points.value, null)) as max_value,
        arg_max(points.value, points.seq) as last_value,
        arg_max(points.step, if(isfinite(points.value), points.value, null)) as peak_step,
        arg_max(points.epoch, if(isfinite(points.value), points.value, null)) as peak_epoch,
        min(points.step) as first_step,
        min(if(isfinite(points.value), null, points.step)) as first_nonfinite_step,
        min(points.epoch) as first_epoch,
        max(points.logged_at) as last_logged_at,
        max(if(points.logged_at is not null or watched.role = 'elapsed_time', coalesce(points.step, points.seq), null))
            as last_timed_step,
    from staged.points
    inner join watched on points.curve_id = watched.curve_id
    group by watched.curve_id, nth_window
)

select
    watched.run_id,
    watched.role, -- `training` for the run's training curve; else `lr`, `grad_norm`, `step_time` or `elapsed_time`.
    totals.nth_window, -- From 1, up to 100; up to 20 for `lr` and `grad_norm`.
    round(watched.windows_per_point * watched.n_points)::integer as n_windows, -- Windows in the curve.
    totals.n_points, -- Points in the window.
    totals.n_finite, -- Those that are neither NaN nor infinite.
    totals.mean_value, -- Mean of the finite values.
    totals.min_value, -- The lowest finite value.
    totals.max_value, -- The highest finite value.
    totals.last_value, -- The last value, finite or not.
    totals.peak_step, -- The step of the highest finite value.
    totals.peak_epoch, -- Its epoch.
    totals.first_step, -- The step of the first point.
    totals.first_nonfinite_step, -- The step of the first NaN or infinity.
    totals.first_epoch, -- The epoch of the first point.
    totals.last_logged_at,
    totals.last_timed_step, -- The step of the last point with a time, or its `seq` if it has no step.
from totals
inner join watched on totals.curve_id = watched.curve_id
