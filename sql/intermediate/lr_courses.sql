-- Which way each run's learning rate went.
-- grain: run that logs three learning rates or more
-- kind: per-run table
with windows as (
    select
        *,
        lag(last_value) over (partition by run_id order by nth_window) as previous_value,
    from derived.curve_windows
    where role = 'lr' and n_windows >= 3
)

select
    run_id,
    min(min_value) as lowest_lr, -- The lowest rate.
    arg_max(last_value, nth_window) as last_lr, -- The last one.
    -- It never fell, and rose at the end, each by more than a rounding to three digits.
    bool_and(last_value * 1.0052 >= max_value and (min_value * 1.0052 < previous_value) is not true)
    and arg_max(last_value > previous_value * 1.0052, nth_window) as is_rising,
from windows
group by run_id
