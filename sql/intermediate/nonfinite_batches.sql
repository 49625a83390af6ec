-- Where the losses of single batches turned non-finite for good. A running mean that skips them does not show it.
-- grain: run in which they did
-- kind: per-run table
-- empty without: ingested.series where metric = 'current_loss'
with onsets as (
    select
        curves.curve_id,
        coalesce(max(points.seq) filter (isfinite(points.value)), 0) + 1 as onset_seq,
    from staged.curves
    inner join staged.points on curves.curve_id = points.curve_id
    where curves.is_own and curves.split = 'train' and curves.metric = 'current_loss'
    group by curves.curve_id, curves.n_points
    -- One such batch is routine.
    having onset_seq < curves.n_points
)

select
    points.run_id,
    min(points.step) as step, -- The step of the first of them.
    min(points.epoch) as epoch, -- Its epoch.
from onsets
inner join staged.points on onsets.curve_id = points.curve_id and onsets.onset_seq = points.seq
-- Implied by the join, but without it DuckDB may hold every point in memory to make that join.
where points.metric = 'current_loss' and not isfinite(points.value)
group by points.run_id
