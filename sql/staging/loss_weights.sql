-- What each training loss counts for in a mean, in runs whose records average windows of unequal size.
-- grain: run and step
-- kind: view
select
    points.run_id,
    points.step,
    max(points.value) as weight, -- The value of the run's `loss_weight` metric, such as its examples.
from staged.points
where
    points.series_id in (
        select series.series_id
        from ingested.series
        inner join ingested.runs on series.run_id = runs.run_id and series.metric = runs.loss_weight
        where series.split = 'train' and series.variant = ''
    )
    and isfinite(points.raw_value) and points.raw_value > 0
group by points.run_id, points.step
