-- The order in which `epochal best` offers checkpoints, by whichever metric and dataset are asked for.
-- grain: row of `best_checkpoints`
-- kind: view
with preferences as (
    select
        curves.run_id,
        curves.dataset,
        curves.metric,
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
    best.*,
    preferences.is_default_metric,
    preferences.is_default_dataset,
    case
        when best.checkpoint_status = 'on_disk' then count(*) filter (best.checkpoint_status = 'on_disk') over so_far
        when not bool_or(best.checkpoint_status = 'on_disk') over curve then best.rank
    end as usable_rank, -- Its rank among the rows with weights on disk, or among all if none has; else NULL.
from main.best_checkpoints as best
inner join preferences
    on best.run_id = preferences.run_id and best.dataset = preferences.dataset and best.metric = preferences.metric
window curve as (partition by best.run_id, best.dataset, best.metric), so_far as (curve order by best.rank)
