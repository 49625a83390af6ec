-- A run whose primary metric has a best value has exactly one row to ship.
-- guards: main.best_checkpoints
-- kind: per-run check
select
    run_id,
    count(*) filter (is_selected) as n_selected,
from derived.ranked_evaluations
where is_primary
group by run_id
having n_selected != 1
