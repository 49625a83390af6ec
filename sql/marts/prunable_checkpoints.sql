-- Snapshots on disk that are neither in `best_checkpoints` by any metric, nor the trainer's best, nor the
-- latest. Any that cannot be placed in its run is left out. Epochal never deletes them.
-- grain: checkpoint
-- kind: view
with snapshots as (
    select
        *,
        step = max(step) filter (not is_abandoned) over run
        or (step is null and epoch = max(epoch) filter (not is_abandoned) over run) as is_latest,
    from ingested.checkpoints
    where kind = 'snapshot' and size_bytes is not null and (step is not null or epoch is not null)
    window run as (partition by run_id)
),

-- Where no evaluation matches any checkpoint, the best could be any of them.
judged as (
    select run_id
    from derived.key_curves
    where primary_curve_id is null
    union
    select run_id
    from derived.saved_evaluations
)

select
    snapshots.run_id,
    snapshots.checkpoint_path,
    snapshots.step,
    snapshots.epoch,
    snapshots.size_bytes, -- The bytes that deleting it would free.
    snapshots.is_abandoned,
from snapshots
inner join judged on snapshots.run_id = judged.run_id
inner join ingested.runs on snapshots.run_id = runs.run_id
anti join main.best_checkpoints as best
    on
        snapshots.run_id = best.run_id
        and not snapshots.is_abandoned
        and coalesce(snapshots.step = best.step, snapshots.epoch = best.epoch)
where
    snapshots.is_latest is not true
    and (snapshots.step = runs.trainer_best_step) is not true
    and not regexp_matches(snapshots.checkpoint_path, '(best|last|latest|final)[^/]*$', 'i')
    -- One path can stand for two runs that share a directory, and the other may need it.
    and snapshots.checkpoint_path not in (
        select shared.checkpoint_path from ingested.checkpoints as shared
        where shared.size_bytes is not null
        group by shared.checkpoint_path
        having count(distinct shared.run_id) > 1
    )
