-- Stored checkpoints, with whether their weights can be used.
-- grain: checkpoint
-- kind: view
select
    run_id,
    checkpoint_path,
    kind,
    step,
    epoch,
    -- `on_disk`; `logged` (named, and no weights at all are here); `missing` (others are here); `unknown` (here,
    -- but from an abandoned attempt).
    case
        when size_bytes is not null then case when is_abandoned then 'unknown' else 'on_disk' end
        when count(size_bytes) over (partition by run_id) > 0 then 'missing'
        else 'logged'
    end as checkpoint_status,
    size_bytes,
    is_abandoned,
from ingested.checkpoints
