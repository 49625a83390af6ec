-- Each epoch's mean training loss, in runs whose records average windows of unequal size.
-- grain: curve and epoch
-- kind: per-run table
-- empty without: ingested.runs where loss_weight is not null
select
    points.run_id,
    points.curve_id,
    points.epoch,
    sum(points.value * loss_weights.weight) / sum(loss_weights.weight) as mean_value, -- The weighted mean.
    count(*) as n_finite, -- Finite points that have a weight.
from staged.points
inner join staged.loss_weights on points.run_id = loss_weights.run_id and points.step = loss_weights.step
where
    isfinite(points.raw_value)
    and points.series_id in (
        select series.series_id
        from ingested.series
        inner join ingested.runs on series.run_id = runs.run_id
        where series.split = 'train' and series.metric = 'loss' and runs.loss_weight is not null
    )
group by points.run_id, points.curve_id, points.epoch
