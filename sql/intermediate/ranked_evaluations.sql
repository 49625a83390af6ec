-- The best validation points of each quality metric, and all whose weights are on disk.
-- NaN, infinity and baselines are left out.
-- grain: validation curve and rank
-- kind: per-run table
with ranked as (
    select
        points.run_id,
        points.curve_id,
        points.seq,
        points.step,
        points.epoch,
        points.logged_at,
        points.value,
        saved.checkpoint_path,
        saved.checkpoint_status,
        row_number() over (partition by points.curve_id order by points.badness, points.seq) as rank,
    from staged.evaluation_points as points
    left join derived.saved_evaluations as saved on points.curve_id = saved.curve_id and points.seq = saved.seq
    where points.split = 'valid' and points.badness is not null
),

shippable as (
    select
        *,
        rank = coalesce(
            min(rank) filter (checkpoint_status = 'on_disk') over (partition by curve_id), 1
        ) as is_choice,
    from ranked
    where
        checkpoint_status = 'on_disk'
        or rank <= (select settings.value from ingested.settings where settings.name = 'top_checkpoints')
)

select
    shippable.run_id,
    shippable.curve_id,
    shippable.rank, -- 1 for the best value; ties go to the earlier evaluation.
    shippable.seq,
    shippable.step,
    shippable.epoch,
    shippable.logged_at,
    coalesce(
        nullif(concat_ws(', ', 'epoch ' || shippable.epoch, 'step ' || shippable.step), ''),
        'evaluation ' || shippable.seq
    ) as place, -- Its position in words.
    shippable.value,
    shippable.checkpoint_path,
    coalesce(shippable.checkpoint_status, unsaved_statuses.checkpoint_status) as checkpoint_status, -- `on_disk`; `logged` (named, and no weights at all are here); `missing` (others are here, this one is not); or `unknown`.
    shippable.curve_id is not distinct from key_curves.primary_curve_id as is_primary, -- Of the run's primary metric and dataset.
    is_primary and shippable.is_choice as is_selected, -- The one to ship: the best primary row on disk, or the best of all if none is on disk.
from shippable
inner join derived.key_curves on shippable.run_id = key_curves.run_id
inner join derived.unsaved_statuses on shippable.run_id = unsaved_statuses.run_id
