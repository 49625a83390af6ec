-- The primary metric's mean over all validation sets, where the trainer selects on them together and the
-- configuration names none. A step at which a set has no finite value has no mean.
-- grain: point of such a run's primary curve
-- kind: per-run table
-- empty without: ingested.runs where selects_on_all_sets
with sets as (
    select
        curves.run_id,
        curves.curve_id,
        key_curves.primary_curve_id,
        count(*) over (partition by curves.run_id) as n_sets,
    from staged.curves
    inner join derived.key_curves on curves.run_id = key_curves.run_id and curves.metric = key_curves.primary_metric
    inner join ingested.runs on curves.run_id = runs.run_id
    where
        runs.selects_on_all_sets
        and key_curves.primary_dataset is distinct from runs.configured_dataset
        and curves.is_own
        and curves.split = 'valid'
    qualify n_sets > 1
)

select
    sets.run_id,
    sets.primary_curve_id as curve_id,
    max(points.seq) filter (sets.curve_id = sets.primary_curve_id) as seq,
    avg(points.value order by points.curve_id) as mean_over_sets, -- The mean of the sets' values at its step.
    avg(points.badness order by points.curve_id) as badness,
from sets
inner join staged.evaluation_points as points on sets.curve_id = points.curve_id
where points.step is not null
group by sets.run_id, sets.primary_curve_id, sets.n_sets, points.step
having count(distinct points.curve_id) filter (points.badness is not null) = sets.n_sets
