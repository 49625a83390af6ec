-- Validation takes a large part of the run's time.
-- grain: run that the rule has something to say about
-- kind: per-run table
select
    run_costs.run_id,
    case
        when run_costs.evaluation_share is null then 'The log does not time both the run and its evaluations.'
    end as excuse, -- Why it is not checked.
    'info' as severity, -- How much it matters.
    printf(
        'Evaluation took %.0f%% of the time: %.1f of %.1f minutes. Evaluate less often or on fewer examples.',
        100 * run_costs.evaluation_share, run_costs.evaluation_s / 60, run_costs.duration_s / 60
    ) as message, -- The numbers, and what to do.
from derived.run_costs
cross join derived.thresholds
where excuse is not null or run_costs.evaluation_share > thresholds.setting['evaluation_share']
