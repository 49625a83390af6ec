-- Stored points with their names, in the metric's unit.
-- grain: logged value
-- kind: view
select
    series.run_id,
    series.curve_id,
    points.series_id, -- A filter on this reaches the stored points; a join on the other columns reads them all.
    series.split,
    series.dataset,
    series.variant,
    series.metric,
    series.grain,
    series.is_summary,
    points.seq,
    points.step,
    points.epoch,
    points.logged_epoch,
    points.batch,
    points.logged_at,
    -- Error rates in percent, accuracies as fractions. May be NaN or infinite.
    points.raw_value * series.multiplier / series.divisor as value,
    series.raw_name,
    points.raw_value,
    series.source_path,
    points.source_line,
from staged.live_points as points
inner join ingested.series on points.series_id = series.series_id
