-- The order in which `epochal best` offers checkpoints, by whichever metric and dataset are asked for.
-- grain: ranked evaluation
-- kind: view
with preferences as (
    select
        curves.*,
        curves.metric = key_curves.primary_metric as is_default_metric, -- It counts when no metric is asked for.
        row_number() over (
            partition by curves.run_id, curves.metric
            order by curves.dataset != key_curves.primary_dataset, curves.logging_order
        ) = 1 as is_default_dataset, -- It counts for its metric when no dataset is asked for.
    from staged.curves
    inner join derived.key_curves on curves.run_id = key_curves.run_id
    where curves.is_own and curves.split = 'valid'
)

select
    ranked.run_id,
    preferences.dataset,
    preferences.metric,
    ranked.rank,
    preferences.direction,
    ranked.value,
    ranked.step,
    ranked.epoch,
    ranked.checkpoint_path,
    ranked.checkpoint_status,
    ranked.is_primary,
    ranked.is_selected,
    preferences.is_default_metric,
    preferences.is_default_dataset,
    -- Its rank on this dataset alone, which differs where all sets are ranked together. Those are held whole.
    case
        when count(*) over curve = max(ranked.rank) over curve
            then row_number() over (
                curve order by case when preferences.direction = 'min' then 1 else -1 end * ranked.value, ranked.seq
            )
        else ranked.rank
    end as dataset_rank,
    case
        when ranked.checkpoint_status = 'on_disk'
            then count(*) filter (ranked.checkpoint_status = 'on_disk') over so_far
        when not bool_or(ranked.checkpoint_status = 'on_disk') over curve then ranked.rank
    end as usable_rank, -- Its rank among the rows with weights on disk, or among all if none has; else NULL.
from derived.ranked_evaluations as ranked
inner join preferences on ranked.curve_id = preferences.curve_id
window curve as (partition by ranked.curve_id), so_far as (curve order by ranked.rank)
