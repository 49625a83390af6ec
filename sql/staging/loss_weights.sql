-- What each training loss counts for in a mean, in runs whose records average windows of unequal size.
-- grain: run and step
-- kind: view
select
    points.run_id,
    points.step,
    max(points.value) as weight, -- The value of the run's `loss_weight` metric, such as its examples.
from staged.points
inner join ingested.runs on points.run_id = runs.run_id and points.metric = runs.loss_weight
where
    runs.loss_weight is not null
    and points.split = 'train' and points.variant = '' and isfinite(points.value) and points.value > 0
group by points.run_id, points.step
