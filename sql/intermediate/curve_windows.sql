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
        role = 'elapsed_time' as is_timer,
        least(curves.n_points, case role when 'grad_norm' then 1 when 'lr' then 20 else 100 end) as n_windows,
        -- A few points a window are enough to tell which way these two go.
        if(role in ('lr', 'grad_norm'), curves.n_points // 400 + 1, 1) as stride,
    from staged.curves
    inner join derived.key_curves on curves.run_id = key_curves.run_id
    where curves.is_own and role is not null
    qualify row_number() over (
        partition by curves.run_id, role
        order by curves.metric != role, curves.n_points desc, curves.logging_order asc
    ) = 1
),

windowed as (
    select
        points.*,
        floor((points.seq - 0.5::double) * watched.n_windows / watched.n_points)::integer + 1 as nth_window,
        if(isfinite(points.value), points.value, null) as finite_value,
        points.logged_at is not null or watched.is_timer as is_timed,
    from staged.points
    inner join watched on points.curve_id = watched.curve_id
    where watched.stride = 1 or (watched.n_points - points.seq) % watched.stride = 0
),

totals as (
    select
        curve_id,
        nth_window, -- From 1, up to 100; fewer for `lr` and `grad_norm`.
        count(*) as n_points, -- Points in the window.
        count(finite_value) as n_finite, -- Those that are neither NaN nor infinite.
        avg(finite_value) as mean_value, -- Mean of the finite values.
        min(finite_value) as min_value, -- The lowest finite value.
        max(finite_value) as max_value, -- The highest finite value.
        arg_max(value, seq) as last_value, -- The last value, finite or not.
        arg_max(step, finite_value) as peak_step, -- The step of the highest finite value.
        arg_max(epoch, finite_value) as peak_epoch, -- Its epoch.
        min(step) as first_step, -- The step of the first point.
        min(if(finite_value is null, step, null)) as first_nonfinite_step, -- The step of the first NaN or infinity.
        min(epoch) as first_epoch, -- The epoch of the first point.
        max(logged_at) as last_logged_at,
        -- The step of the last point with a time, or its `seq` if it has no step.
        max(if(is_timed, coalesce(step, seq), null)) as last_timed_step,
    from windowed
    group by curve_id, nth_window
)

select
    watched.run_id,
    watched.role, -- `training` for the run's training curve; else `lr`, `grad_norm`, `step_time` or `elapsed_time`.
    watched.n_windows, -- Windows in the curve.
    totals.* exclude (totals.curve_id),
from totals
inner join watched on totals.curve_id = watched.curve_id
