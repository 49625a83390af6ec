-- The examples behind each training loss, for fairseq2, whose records average windows of unequal size.
-- grain: run and step
-- kind: view
select
    points.run_id,
    points.step,
    max(points.value) as weight, -- Examples since the record before.
from staged.points
inner join ingested.runs on points.run_id = runs.run_id
where
    runs.framework = 'fairseq2'
    and points.split = 'train'
    and points.variant = ''
    and points.metric = 'n_examples'
    and isfinite(points.value)
    and points.value > 0
group by points.run_id, points.step
