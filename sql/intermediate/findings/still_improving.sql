-- The last evaluation is the best, and the last fifth of the evaluations still gained clearly.
-- grain: run that the rule has something to say about
-- kind: per-run table
select
    standings.run_id,
    case
        when standings.n_evaluations < 2 or standings.early_best_value is null then 'It takes two validation results.'
    end as excuse, -- Why it is not checked.
    'info' as severity, -- How much it matters.
    case when excuse is null then standings.best_step end as step, -- The step that it is about.
    case when excuse is null then standings.best_epoch end as epoch, -- The epoch that it is about.
    printf(
        'Validation %s was still improving at the last evaluation: from %.5g to %.5g at %s. Training longer may help.',
        standings.primary_metric, standings.early_best_value, standings.best_value, standings.best_place
    ) as message, -- The numbers, and what to do.
from derived.primary_standings as standings
cross join derived.thresholds
where
    excuse is not null
    or (
        standings.last_value = standings.best_value
        and abs(standings.early_best_value - standings.best_value)
        > thresholds.setting['improving_share'] * abs(standings.early_best_value)
    )
