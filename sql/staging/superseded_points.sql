-- Superseded points with their names, in the metric's unit.
-- grain: value that lost its place
-- kind: view
select
    series.run_id,
    series.split,
    series.dataset,
    series.variant,
    series.metric,
    series.grain,
    points.seq, -- Position among the curve's superseded values, from 1.
    points.step, -- Optimizer updates, counted as the framework does.
    points.epoch, -- The whole epoch, numbered as the run's owner sees it.
    points.epoch - runs.first_epoch + 1 as nth_epoch, -- The epoch, shifted so that every framework's first is 1.
    points.logged_at, -- When it was logged, in UTC.
    points.raw_value * series.multiplier / series.divisor as value, -- In the same unit as in `metrics`.
    series.raw_name,
    points.raw_value, -- The value as logged.
    series.source_path,
    points.source_line, -- Line in the file, or the record's number where there are no lines.
    points.batch, -- Position inside the epoch, where the log gives one.
    series.is_summary,
    points.attempt,
    points.reason, -- Why it does not count.
    points.is_abandoned, -- A later attempt did that part of the training again.
    series.curve_id,
from ingested.displaced_points as points
inner join ingested.series on points.series_id = series.series_id
inner join ingested.runs on series.run_id = runs.run_id
where points.fate = 'superseded'
