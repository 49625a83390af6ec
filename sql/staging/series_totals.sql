-- What became of each series' points, and how far the loaded ones reach.
-- grain: series
-- kind: per-run table
with loaded as (
    select
        segments.series_id,
        sum(segments.n_points)::bigint as n_loaded,
        min(segments.first_seq) as first_seq, -- The lowest `seq`.
        max(segments.last_seq) as last_seq, -- The highest `seq`.
        max(segments.last_step) as last_step, -- The highest step.
        max(segments.last_logged_epoch) as last_logged_epoch, -- The highest epoch as logged, fraction and all.
        min(segments.first_logged_at) as first_logged_at, -- The earliest time.
        max(segments.last_logged_at) as last_logged_at, -- The latest time.
    from ingested.segments
    inner join ingested.series on segments.series_id = series.series_id
    group by segments.series_id
),

displaced as (
    select
        points.series_id,
        count(*) filter (points.fate = 'superseded') as n_superseded,
        count(*) filter (points.fate = 'duplicate') as n_duplicate,
        count(*) filter (points.fate = 'rejected') as n_rejected,
    from ingested.displaced_points as points
    inner join ingested.series on points.series_id = series.series_id
    group by points.series_id
)

select
    series.run_id,
    series.series_id,
    series.file_id,
    series.n_read,
    coalesce(loaded.n_loaded, 0) as n_loaded, -- Points in `metrics`.
    coalesce(displaced.n_superseded, 0) as n_superseded, -- Points in `superseded_metrics`.
    coalesce(displaced.n_duplicate, 0) as n_duplicate, -- Points that another record repeats.
    coalesce(displaced.n_rejected, 0) as n_rejected, -- Points that broke a rule.
    loaded.* exclude (loaded.series_id, loaded.n_loaded),
from ingested.series
left join loaded on series.series_id = loaded.series_id
left join displaced on series.series_id = displaced.series_id
