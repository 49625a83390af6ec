-- Every stored point belongs to exactly one series.
-- guards: ingested.points
-- kind: check
select
    (select count(*) from staged.live_points) + (select count(*) from ingested.displaced_points) as n_stored,
    coalesce(sum(n_loaded + n_superseded + n_duplicate + n_rejected), 0) as n_in_series,
from staged.series_totals
having n_stored != n_in_series
