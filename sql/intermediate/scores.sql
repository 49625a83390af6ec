-- The one value that stands for each validation or test curve: the best on validation; on a test set, the
-- one at the selected checkpoint, else the last.
-- grain: validation or test curve
-- kind: per-run table
with selected as (
    select
        run_id,
        step,
        epoch,
    from derived.ranked_evaluations
    where is_selected
),

totals as (
    select
        curve_id,
        max(value) filter (is_last) as last_value,
        min(badness) filter (seq <= 0.8 * n_points) as early_badness,
        count(*) filter (not is_baseline) as n_evaluations,
        count(*) filter (isfinite(value)) as n_finite,
        sum(value) filter (isfinite(value)) as sum_value,
    from staged.evaluation_points
    group by curve_id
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
    curves.run_id,
    curves.curve_id,
    standing.seq,
    standing.step,
    standing.epoch,
    if(isfinite(standing.value), standing.value, null) as value, -- The best validation value. On a test set, the one at the selected checkpoint, else the last.
    saved_evaluations.checkpoint_path,
    totals.last_value, -- The latest value, finite or not.
    if(curves.direction = 'min', totals.early_badness, -totals.early_badness) as early_best_value, -- The best in the first four fifths of the curve.
    totals.n_evaluations, -- Points after the baseline.
    totals.n_finite, -- Points that are neither NaN nor infinite.
    totals.sum_value, -- Their sum.
from staged.curves
inner join totals on curves.curve_id = totals.curve_id
left join standing on curves.curve_id = standing.curve_id
left join derived.saved_evaluations
    on standing.curve_id = saved_evaluations.curve_id and standing.seq = saved_evaluations.seq
