-- The best validation points of each quality metric, from the first down to the worst whose weights are on disk, and
-- at least the top `[checkpoints] top`. NaN, infinity and baselines are left out.
-- grain: validation curve and rank
-- kind: per-run table
with worst_on_disk as (
    select
        saved.curve_id,
        max(if(curves.direction = 'min', saved.value, -saved.value)) as badness,
    from derived.saved_evaluations as saved
    inner join staged.curves on saved.curve_id = curves.curve_id
    where saved.checkpoint_status = 'on_disk' and isfinite(saved.value)
    group by saved.curve_id
),

cutoffs as (
    select
        totals.curve_id,
        case
            when totals.curve_id in (select joint.curve_id from derived.joint_evaluations as joint) then 'infinity'
            else greatest(totals.cutoff, worst_on_disk.badness)
        end as badness,
    from derived.evaluation_totals as totals
    left join worst_on_disk on totals.curve_id = worst_on_disk.curve_id
),

ranked as (
    select
        points.*,
        joint.mean_over_sets,
        row_number() over (
            partition by points.curve_id order by joint.badness nulls last, points.badness, points.seq
        ) as rank,
    from staged.evaluation_points as points
    inner join cutoffs on points.curve_id = cutoffs.curve_id
    left join derived.joint_evaluations as joint on points.curve_id = joint.curve_id and points.seq = joint.seq
    where points.split = 'valid' and points.badness <= cutoffs.badness
)

select
    ranked.run_id,
    ranked.curve_id,
    -- 1 for the best value; ties go to the earlier evaluation. Where the trainer selects on all validation sets
    -- together, primary rows rank by the mean over those.
    ranked.rank,
    ranked.seq,
    ranked.step,
    ranked.epoch,
    ranked.logged_at,
    coalesce(
        nullif(concat_ws(', ', 'epoch ' || ranked.epoch, 'step ' || ranked.step), ''), 'evaluation ' || ranked.seq
    ) as place, -- Its position in words.
    ranked.value,
    saved_evaluations.checkpoint_path,
    -- `on_disk`; `logged` (named, and no weights at all are here); `missing` (others are here, this one is not); or
    -- `unknown`.
    coalesce(saved_evaluations.checkpoint_status, unsaved_statuses.checkpoint_status) as checkpoint_status,
    -- Of the run's primary metric and dataset.
    coalesce(ranked.curve_id = key_curves.primary_curve_id, false) as is_primary,
    -- The one to ship: the best primary row on disk, or the best of all if none is on disk.
    is_primary and ranked.rank = coalesce(
        min(ranked.rank) filter (saved_evaluations.checkpoint_status = 'on_disk') over (partition by ranked.curve_id), 1
    ) as is_selected,
    -- Where the trainer selects on all validation sets together, the mean that gives the rank; else NULL.
    ranked.mean_over_sets,
from ranked
inner join derived.key_curves on ranked.run_id = key_curves.run_id
inner join derived.unsaved_statuses on ranked.run_id = unsaved_statuses.run_id
left join derived.saved_evaluations
    on ranked.curve_id = saved_evaluations.curve_id and ranked.seq = saved_evaluations.seq
