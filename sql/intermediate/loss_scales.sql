-- Whether the size of a run's training loss says how training goes, and from which value on.
-- grain: run whose training curve is a loss
-- kind: per-run table
with rewarded as (
    select run_id from staged.curves
    where split = 'train' and regexp_matches(metric, '^reward$|ep_rew|episod(e|ic)_(reward|return)|(mean|avg)_reward$')
),

outlines as (
    select
        curve_windows.run_id,
        min(curve_windows.min_value) as min_value,
        arg_min(curve_windows.mean_value, curve_windows.nth_window) as first_level,
        arg_max(curve_windows.mean_value, curve_windows.nth_window) as last_level,
        min(curve_windows.mean_value) filter (curve_windows.nth_window = 2) as second_level,
        min(curve_windows.first_step) as first_step,
        min(curve_windows.first_step) filter (curve_windows.nth_window = 2) as second_step,
        min(curve_windows.first_epoch) as first_epoch,
        min(curve_windows.first_epoch) filter (curve_windows.nth_window = 2) as second_epoch,
    from derived.curve_windows
    inner join derived.key_curves on curve_windows.run_id = key_curves.run_id
    inner join staged.curves as training on key_curves.training_curve_id = training.curve_id
    where curve_windows.role = 'training' and training.is_loss
    group by curve_windows.run_id
)

select
    run_id,
    -- Its size says how training goes: unlike a policy loss, it starts above zero and never goes below.
    min_value >= 0 and first_level > 0 and run_id not in (select rewarded.run_id from rewarded) as has_scale,
    -- Its first value looks like one batch's loss divided by the logging interval, as a loop prints at step 0.
    coalesce(
        coalesce(first_step, 0) <= 1
        and (second_step is not null or second_epoch is not distinct from first_epoch)
        and first_level > 0
        and second_level between 4 * first_level and 2 * coalesce(second_step, 1000) * first_level
        and last_level < second_level,
        false
    ) as has_partial_start,
from outlines
