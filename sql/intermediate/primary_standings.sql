-- How each run did on its primary metric.
-- grain: run
-- kind: per-run table
select
    key_curves.*,
    -- A value times this is lower when better.
    case when key_curves.primary_direction = 'min' then 1 else -1 end as sign,
    coalesce(totals.n_evaluations, 0) as n_evaluations, -- Its evaluations after the baseline.
    totals.last_value,
    totals.early_best_value,
    best.value as best_value, -- The best value.
    best.seq as best_seq, -- Its `seq`.
    best.step as best_step, -- Its step.
    best.epoch as best_epoch, -- Its epoch.
    best.logged_at as best_logged_at, -- Its time.
    best.place as best_place, -- Its position in words.
    best.checkpoint_status as best_status, -- The status of its checkpoint.
    selected.value as selected_value, -- The value of the checkpoint to ship.
    selected.place as selected_place, -- Its position in words.
    selected.checkpoint_status as selected_status, -- Its status.
from derived.key_curves
left join derived.evaluation_totals as totals on key_curves.primary_curve_id = totals.curve_id
left join derived.ranked_evaluations as best on key_curves.primary_curve_id = best.curve_id and best.rank = 1
left join derived.ranked_evaluations as selected on key_curves.run_id = selected.run_id and selected.is_selected
