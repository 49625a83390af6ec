-- The evaluation that the trainer declared best is worse by the primary metric than the one selected here.
-- grain: run that the rule has something to say about
-- kind: per-run table
with claimed as (
    select points.*
    from staged.evaluation_points as points
    inner join ingested.runs on points.run_id = runs.run_id
    inner join derived.key_curves on points.run_id = key_curves.run_id
    where
        (runs.trainer_best_step is not null or runs.trainer_best_raw_value is not null)
        and points.split = 'valid'
        and points.variant = ''
        and points.metric = coalesce(runs.trainer_metric, key_curves.primary_metric)
        and points.dataset = coalesce(runs.trainer_dataset, key_curves.primary_dataset)
        and coalesce(
            points.step = runs.trainer_best_step,
            abs(points.raw_value - runs.trainer_best_raw_value) <= 1e-6 * abs(points.raw_value)
        )
    qualify row_number() over (partition by points.run_id order by points.seq) = 1
),

-- The primary metric at that evaluation.
kept as (
    select points.*
    from claimed
    inner join derived.key_curves on claimed.run_id = key_curves.run_id
    inner join staged.evaluation_points as points
        on
            key_curves.primary_curve_id = points.curve_id
            and coalesce(claimed.step, claimed.seq) = coalesce(points.step, points.seq)
)

select
    standings.run_id,
    case
        when points.value is null or standings.selected_value is null or (points.is_baseline and isfinite(points.value))
            then 'The trainer declares no best among the logged evaluations.'
    end as excuse, -- Why it is not checked.
    'warning' as severity, -- How much it matters.
    points.step, -- The step that it is about.
    points.epoch, -- The epoch that it is about.
    printf(
        'The trainer kept %s, with %s %.5g, but %s has %.5g. '
        || 'Ship that one, and check which metric and direction the trainer selects on.',
        coalesce('step ' || points.step, 'epoch ' || points.epoch, 'another checkpoint'),
        standings.primary_metric, points.value, standings.selected_place, standings.selected_value
    ) as message, -- The numbers, and what to do.
from derived.primary_standings as standings
left join kept as points on standings.run_id = points.run_id
where excuse is not null or not isfinite(points.value) or points.badness > standings.sign * standings.selected_value
