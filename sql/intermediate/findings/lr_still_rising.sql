-- The learning rate never fell, and was still going up when the log ends.
-- grain: run that the rule has something to say about
-- kind: view
with windows as (
    select
        *,
        lag(last_value) over (partition by run_id order by nth_window) as previous_value,
    from derived.curve_windows
    where role = 'lr' and n_windows >= 3
),

rates as (
    select
        run_id,
        min(min_value) as lowest_lr,
        arg_max(last_value, nth_window) as last_lr,
        bool_and(last_value >= max_value and (min_value < previous_value) is not true)
        and arg_max(last_value > previous_value, nth_window) as is_rising,
    from windows
    group by run_id
)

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
left join rates on run_states.run_id = rates.run_id
where excuse is not null or rates.is_rising
