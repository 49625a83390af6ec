-- The best validation points of each quality metric, and the best whose weights are on disk.
-- NaN, infinity and baselines are left out.
-- grain: validation curve and rank
-- kind: per-run table
with best_on_disk as (
    select
        saved.curve_id,
        arg_min(saved.seq, (if(curves.direction = 'min', saved.value, -saved.value), saved.seq)) as seq,
        min(if(curves.direction = 'min', saved.value, -saved.value)) as badness,
    from derived.saved_evaluations as saved
    inner join staged.curves on saved.curve_id = curves.curve_id
    where saved.checkpoint_status = 'on_disk' and isfinite(saved.value) and not (curves.has_baseline and saved.seq = 1)
    group by saved.curve_id
),

cutoffs as (
    select
        totals.curve_id,
        greatest(totals.cutoff, best_on_disk.badness) as badness,
        best_on_disk.seq as on_disk_seq,
    from derived.evaluation_totals as totals
    left join best_on_disk on totals.curve_id = best_on_disk.curve_id
),

ranked as (
    select
        points.*,
        row_number() over (partition by points.curve_id order by points.badness, points.seq) as rank,
        coalesce(points.seq = cutoffs.on_disk_seq, rank = 1) as is_choice,
    from staged.evaluation_points as points
    inner join cutoffs on points.curve_id = cutoffs.curve_id
    where points.split = 'valid' and points.badness <= cutoffs.badness
)

select
    ranked.run_id,
    ranked.curve_id,
    ranked.rank, -- 1 for the best value; ties go to the earlier evaluation.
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
    is_primary and ranked.is_choice as is_selected,
from ranked
inner join derived.key_curves on ranked.run_id = key_curves.run_id
inner join derived.unsaved_statuses on ranked.run_id = unsaved_statuses.run_id
inner join ingested.settings on settings.name = 'top_checkpoints'
left join derived.saved_evaluations
    on ranked.curve_id = saved_evaluations.curve_id and ranked.seq = saved_evaluations.seq
where ranked.rank <= settings.value or is_selected
