-- The best value of the one training curve that may be ranked: the configured primary metric, if validation lacks
-- it, or else the reward of a run with no validation.
-- grain: run that has such a curve
-- kind: per-run table
with chosen as (
    select
        curves.curve_id,
        curves.direction,
        curves.n_points,
    from staged.curves
    inner join ingested.runs on curves.run_id = runs.run_id
    inner join derived.key_curves on curves.run_id = key_curves.run_id
    where
        curves.is_own
        and curves.split = 'train'
        and curves.direction is not null
        and (
            (curves.metric = runs.configured_metric and curves.metric is distinct from key_curves.primary_metric)
            or (
                key_curves.primary_metric is null
                and regexp_full_match(
                    curves.metric,
                    '((mean|avg|average|total|episode|episodic|rollout|charts|env|objective|rlhf|critic)_)*'
                    || '(rewards?|returns?|ep_rew)(_mean|_avg)?'
                )
            )
        )
    -- An epoch's mean is steadier than a step's value.
    qualify row_number() over (
        partition by curves.run_id
        order by
            curves.metric is distinct from runs.configured_metric,
            curves.metric != 'reward',
            curves.grain != 'epoch',
            curves.logging_order
    ) = 1
),

totals as (
    select
        points.run_id,
        points.curve_id,
        arg_min(
            { 'seq': points.seq, 'step': points.step, 'epoch': points.epoch, 'value': points.value },
            (if(chosen.direction = 'min', points.value, -points.value), points.seq)
        ) filter (isfinite(points.value)) as best,
        max(if(points.seq = chosen.n_points, points.value, null)) as last_value,
        count(*) filter (isfinite(points.value)) as n_finite,
    from staged.points
    inner join chosen on points.curve_id = chosen.curve_id
    group by points.run_id, points.curve_id
)

select
    run_id,
    curve_id,
    best['seq'] as seq, -- The place of the best finite value in its curve.
    best['step'] as step, -- Its step.
    best['epoch'] as epoch, -- Its epoch.
    best['value'] as value, -- That value.
    last_value, -- The latest value, finite or not.
    n_finite, -- Points that are neither NaN nor infinite.
from totals
