-- Every point that a reader found is loaded, superseded, a duplicate or rejected.
-- guards: main.metrics
-- kind: per-run check
select
    run_id,
    series_id,
    n_read,
    n_loaded,
    n_superseded,
    n_duplicate,
    n_rejected,
from staged.series_totals
where n_read != n_loaded + n_superseded + n_duplicate + n_rejected
