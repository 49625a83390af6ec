-- Validation takes a large part of the run's time.
-- grain: run that the rule has something to say about
-- kind: view
select
    run_costs.run_id,
    case when run_costs.evaluation_share is null then 'not_checked' else 'info' end as severity, -- How much it matters.
    null::bigint as step, -- The step that it is about.
    null::integer as epoch, -- The epoch that it is about.
    case
        when run_costs.evaluation_share is null then 'The log does not time both the run and its evaluations.'
        else printf(
            'Evaluation took %.0f%% of the time: %.1f of %.1f minutes. Evaluate less often or on fewer examples.',
            100 * run_costs.evaluation_share, run_costs.evaluation_s / 60, run_costs.duration_s / 60
        )
    end as message, -- The numbers, and what to do.
from derived.run_costs
cross join derived.thresholds
where run_costs.evaluation_share is null or run_costs.evaluation_share > thresholds.setting['evaluation_share']
