-- A run's steps ranked by a benchmark that was run on its checkpoints. `epochal best` uses it only when asked.
-- grain: benchmark score with a step
-- kind: view
with snapshots as (
    select * from staged.checkpoints
    where kind = 'snapshot' and not is_abandoned
    qualify row_number() over (
        partition by run_id, step
        order by checkpoint_status != 'on_disk', not regexp_matches(checkpoint_path, '[0-9][^/]*$'), checkpoint_path
    ) = 1
)

select
    points.run_id,
    points.dataset,
    points.metric,
    row_number() over (partition by points.curve_id order by points.badness, points.step) as rank, -- 1 for the best.
    points.direction,
    points.value,
    points.step,
    points.epoch,
    snapshots.checkpoint_path,
    coalesce(snapshots.checkpoint_status, unsaved_statuses.checkpoint_status) as checkpoint_status,
    points.variant,
    points.curve_id,
    points.n_points,
from staged.evaluation_points as points
inner join derived.unsaved_statuses on points.run_id = unsaved_statuses.run_id
left join snapshots on points.run_id = snapshots.run_id and points.step = snapshots.step
where
    points.split = 'test'
    -- A score after training carries the last step, whichever weights it is of.
    and points.variant not in ('', 'after_training')
    and points.step is not null
    and points.badness is not null
