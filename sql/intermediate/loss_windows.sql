-- The windows of each run's training loss.
-- grain: run and window
-- kind: view
with rewarded as (
    select distinct run_id
    from staged.curves
    where split = 'train' and metric = 'reward'
)

select
    curve_windows.*,
    (
        rewarded.run_id is null
        and min(curve_windows.min_value) over run >= 0
        and arg_min(curve_windows.mean_value, curve_windows.nth_window) over run > 0
    ) as has_scale, -- Its size says how training goes: unlike a policy loss, it starts above zero and never goes below.
from derived.curve_windows
inner join derived.key_curves on curve_windows.run_id = key_curves.run_id
left join rewarded on curve_windows.run_id = rewarded.run_id
where curve_windows.role = 'training' and contains(key_curves.training_metric, 'loss')
window run as (partition by curve_windows.run_id)
