-- The last evaluation is the best, and the last fifth of the evaluations still gained clearly.
-- grain: run that the rule has something to say about
-- kind: view
with judged as (
    select
        standings.*,
        standings.n_evaluations > 1 and standings.early_best_value is not null as is_checked,
        standings.last_value = standings.best_value
        and abs(standings.early_best_value - standings.best_value)
        > thresholds.setting['improving_share'] * abs(standings.early_best_value) as is_improving,
    from derived.primary_standings as standings
    cross join derived.thresholds
)

select
    run_id,
    if(is_checked, 'info', 'not_checked') as severity, -- How much it matters.
    if(is_checked, best_step, null) as step, -- The step that it is about.
    if(is_checked, best_epoch, null) as epoch, -- The epoch that it is about.
    if(not is_checked, 'It takes two validation results.', printf(
        'Validation %s was still improving at the last evaluation: from %.5g to %.5g at %s. Training longer may help.',
        primary_metric, early_best_value, best_value, best_place
    )) as message, -- The numbers, and what to do.
from judged
where not is_checked or is_improving
