-- The checkpoint status of a run's evaluations that match no checkpoint.
-- grain: run
-- kind: view
select
    runs.run_id,
    -- `on_disk`; `logged` (named, and no weights at all are here); `missing` (others are here, this one is not); or
    -- `unknown`.
    case when count(checkpoints.size_bytes) > 0 then 'missing' else 'unknown' end as checkpoint_status,
from ingested.runs
left join ingested.checkpoints
    on
        runs.run_id = checkpoints.run_id
        -- A snapshot with no position, such as `best_model.pth`, may be that of any evaluation.
        and (checkpoints.kind = 'average' or coalesce(checkpoints.step, checkpoints.epoch) is not null)
group by runs.run_id
