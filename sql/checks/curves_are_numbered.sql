-- A curve's points are numbered from 1 to their count.
-- guards: main.metrics
-- kind: per-run check
select
    series.run_id,
    series.split,
    series.dataset,
    series.variant,
    series.metric,
    series.grain,
from ingested.series
inner join staged.series_totals on series.series_id = series_totals.series_id
group by series.run_id, series.split, series.dataset, series.variant, series.metric, series.grain
having min(series_totals.first_seq) != 1 or max(series_totals.last_seq) != sum(series_totals.n_loaded)
