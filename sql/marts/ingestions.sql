-- The history of the warehouse.
-- grain: refresh that changed something
-- kind: view
select
    started_at,
    duration_s,
    n_files_parsed,
    n_bytes_parsed,
    n_points_loaded,
    n_rejected,
    n_runs_changed,
from ingested.ingestions
