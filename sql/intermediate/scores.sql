-- The one value that stands for each validation or test curve: the best on validation; on a test set, the
-- one at the selected checkpoint, else the last.
-- grain: validation or test curve
-- kind: per-run table
with standing as (
    select * from derived.ranked_evaluations
    where rank = 1
    union all by name
    select points.*
    from staged.evaluation_points as points
    left join derived.ranked_evaluations as selected on points.run_id = selected.run_id and selected.is_selected
    where points.split = 'test' and not points.is_baseline
    qualify row_number() over (
        partition by points.curve_id
        order by coalesce(points.step = selected.step, points.epoch = selected.epoch, false) desc, points.seq desc
    ) = 1
)

select
    evaluation_totals.run_id,
    evaluation_totals.curve_id,
    standing.seq,
    standing.step,
    standing.epoch,
    -- The best validation value. On a test set, the one at the selected checkpoint, else the last.
    if(isfinite(standing.value), standing.value, null) as value,
    saved_evaluations.checkpoint_path,
    evaluation_totals.last_value,
    evaluation_totals.n_finite,
from derived.evaluation_totals
left join standing on evaluation_totals.curve_id = standing.curve_id
left join derived.saved_evaluations
    on standing.curve_id = saved_evaluations.curve_id and standing.seq = saved_evaluations.seq
