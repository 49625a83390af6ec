-- The time that each run spent on validation, and after its best evaluation.
-- grain: run
-- kind: view
with evaluating as (
    select
        curves.run_id,
        sum(totals.sum_value) as evaluation_s,
    from staged.curves
    inner join derived.evaluation_totals as totals on curves.curve_id = totals.curve_id
    where curves.is_own and curves.split = 'valid' and curves.metric = 'runtime'
    group by curves.run_id
)

select
    run_spans.run_id,
    run_spans.duration_s,
    evaluating.evaluation_s, -- Seconds spent on validation, where the log times it.
    case
        when evaluating.evaluation_s <= run_spans.duration_s then evaluating.evaluation_s / run_spans.duration_s
    end as evaluation_share, -- That time as a part of the whole, from 0 to 1.
    coalesce(
        epoch(run_spans.last_trained_at - standings.best_logged_at),
        case when run_spans.last_step = standings.best_step then 0 end
    ) as after_best_s, -- Seconds that it went on after its best evaluation; NULL if the log has no clock to tell.
    run_spans.last_step - standings.best_step as n_steps_after_best, -- Steps that it went on after its best evaluation.
from derived.run_spans
inner join derived.primary_standings as standings on run_spans.run_id = standings.run_id
left join evaluating on run_spans.run_id = evaluating.run_id
