-- The one value that stands for each validation or test curve: the best on validation; on a test set, the
-- one at the selected checkpoint, else the last.
-- grain: validation or test curve
-- kind: per-run table
with selected as (
    select * from derived.ranked_evaluations
    where is_selected
),

standing as (
    select
        curve_id,
        seq,
        step,
        epoch,
        value,
    from derived.ranked_evaluations
    where rank = 1
    union all
    select
        points.curve_id,
        points.seq,
        points.step,
        points.epoch,
        points.value,
    from staged.evaluation_points as points
    left join selected on points.run_id = selected.run_id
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
