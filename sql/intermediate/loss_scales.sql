-- Whether the size of a run's training loss says how training goes.
-- grain: run whose training curve is a loss
-- kind: per-run table
with rewarded as (
    select run_id from staged.curves
    where split = 'train' and regexp_matches(metric, '^reward$|ep_rew|episod(e|ic)_(reward|return)|(mean|avg)_reward$')
)

select
    curve_windows.run_id,
    -- Its size says how training goes: unlike a policy loss, it starts above zero and never goes below.
    min(curve_windows.min_value) >= 0
    and arg_min(curve_windows.mean_value, curve_windows.nth_window) > 0
    and curve_windows.run_id not in (select rewarded.run_id from rewarded) as has_scale,
from derived.curve_windows
inner join derived.key_curves on curve_windows.run_id = key_curves.run_id
inner join staged.curves as training on key_curves.training_curve_id = training.curve_id
where curve_windows.role = 'training' and training.is_loss
group by curve_windows.run_id
