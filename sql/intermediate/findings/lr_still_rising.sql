-- The learning rate never fell, and was still going up when the log ends.
-- grain: run that the rule has something to say about
-- kind: view
select
    run_states.run_id,
    case
        when rates.run_id is null then 'It takes three logged learning rates.'
        when rates.is_rising and run_states.status = 'running' then 'The run has not ended.'
    end as excuse, -- Why it is not checked.
    'warning' as severity, -- How much it matters.
    case when excuse is null then run_spans.last_step end as step, -- The step that it is about.
    printf(
        'The learning rate rose from %.3g to %.3g and had not peaked: the log ends inside the warm-up. '
        || 'Shorten the warm-up or train longer.',
        rates.lowest_lr, rates.last_lr
    ) as message, -- The numbers, and what to do.
from derived.run_states
inner join derived.run_spans on run_states.run_id = run_spans.run_id
left join derived.lr_courses as rates on run_states.run_id = rates.run_id
where excuse is not null or rates.is_rising
