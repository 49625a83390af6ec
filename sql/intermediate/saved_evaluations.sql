-- The snapshot that each evaluation measured: by step where both have one, else by the end of an epoch.
-- grain: evaluated value that has a snapshot
-- kind: per-run table
-- empty without: ingested.checkpoints
with snapshots as (
    select * from staged.checkpoints
    where kind = 'snapshot' and not is_abandoned
),

matches as (
    select
        points.curve_id,
        points.seq,
        points.value,
        snapshots.*,
        true as is_by_step,
    from staged.points
    inner join snapshots on points.run_id = snapshots.run_id and points.step = snapshots.step
    where points.split != 'train' and points.variant = '' and not points.is_summary
    union all
    select
        closing.curve_id,
        closing.seq,
        closing.value,
        snapshots.*,
        false as is_by_step,
    from derived.closing_evaluations as closing
    inner join snapshots on closing.run_id = snapshots.run_id and closing.epoch = snapshots.epoch
    where closing.step is null or snapshots.step is null
)

select
    run_id,
    curve_id,
    seq,
    value,
    checkpoint_path, -- The weights that were measured, where a checkpoint matches.
    checkpoint_status,
from matches
qualify row_number() over (
    partition by curve_id, seq
    order by
        checkpoint_status != 'on_disk',
        -- Names such as `last` and `best` come to mean other weights as training goes on.
        not regexp_matches(checkpoint_path, '[0-9][^/]*$'),
        regexp_matches(checkpoint_path, '(last|latest|best|final)[^/]*$', 'i'),
        is_by_step desc,
        step desc nulls first,
        checkpoint_path asc
) = 1
