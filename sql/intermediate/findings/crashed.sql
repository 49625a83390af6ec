-- The log ends in an error or a kill.
-- grain: run that the rule has something to say about
-- kind: view
select
    runs.run_id,
    case when run_states.status = 'crashed' then 'error' else 'not_checked' end as severity, -- How much it matters.
    case when run_states.status = 'crashed' then run_spans.last_step end as step, -- The step that it is about.
    null::integer as epoch, -- The epoch that it is about.
    case
        when run_states.status != 'crashed' then 'The logs show neither an end nor an error.'
        else concat(
            'The run crashed',
            ' after step ' || run_spans.last_step,
            ': ' || rtrim(runs.error, '.'),
            ' (' || runs.error_path || coalesce(':' || runs.error_line, '') || ')',
            '. Mend the cause and resume from the latest checkpoint.'
        )
    end as message, -- The numbers, and what to do.
from ingested.runs
inner join derived.run_states on runs.run_id = run_states.run_id
inner join derived.run_spans on runs.run_id = run_spans.run_id
where run_states.status in ('crashed', 'unknown')
