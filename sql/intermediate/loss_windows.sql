-- The windows of each run's training loss.
-- grain: run and window
-- kind: view
with losses as (
    select
        curve_windows.run_id,
        min(curve_windows.min_value) >= 0
        and arg_min(curve_windows.mean_value, curve_windows.nth_window) > 0 as is_positive,
    from derived.curve_windows
    inner join derived.key_curves on curve_windows.run_id = key_curves.run_id
    inner join staged.curves as training on key_curves.training_curve_id = training.curve_id
    where curve_windows.role = 'training' and training.is_loss
    group by curve_windows.run_id
),

scaled as (
    select
        losses.run_id,
        losses.is_positive and losses.run_id not in (
            select curves.run_id from staged.curves
            where
                curves.split = 'train'
                and regexp_matches(curves.metric, '^reward$|ep_rew|episod(e|ic)_(reward|return)|(mean|avg)_reward$')
        ) as has_scale,
    from losses
)

select
    curve_windows.*,
    -- Its size says how training goes: unlike a policy loss, it starts above zero and never goes below.
    scaled.has_scale,
from derived.curve_windows
inner join scaled on curve_windows.run_id = scaled.run_id
where curve_windows.role = 'training'
