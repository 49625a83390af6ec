-- Stored segments with their curves, in the metric's unit.
-- grain: segment
-- kind: view
select
    series.run_id,
    series.curve_id,
    series.variant,
    series.is_summary,
    segments.* replace (
        segments.mean_value * series.multiplier / series.divisor as mean_value,
        segments.min_value * series.multiplier / series.divisor as min_value,
        segments.max_value * series.multiplier / series.divisor as max_value,
        segments.first_value * series.multiplier / series.divisor as first_value,
        segments.last_value * series.multiplier / series.divisor as last_value,
        segments.squares * (series.multiplier / series.divisor) ^ 2 as squares
    ),
from ingested.segments
inner join ingested.series on segments.series_id = series.series_id
