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
    case when is_checked then 'info' else 'not_checked' end as severity, -- How much it matters.
    case when is_checked then best_step end as step, -- The step that it is about.
    case when is_checked then best_epoch end as epoch, -- The epoch that it is about.
    case
        when not is_checked then 'It takes two validation results.'
        else printf(
            'Validation %s was still improving at the last evaluation: from %.5g to %.5g at %s. '
            || 'Training longer may help.',
            primary_metric, early_best_value, best_value, best_place
        )
    end as message, -- The numbers, and what to do.
from judged
where not is_checked or is_improving
