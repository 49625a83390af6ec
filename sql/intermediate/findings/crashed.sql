-- The log ends in an error or a kill.
-- grain: run that the rule has something to say about
-- kind: view
with runs as (
    select
        *,
        regexp_matches(error, '\b(Terminated|SIGTERM|signal:? 15|15 death signal|Killed|CANCELLED|job killed)\b')
            as was_killed,
    from ingested.runs
)

select
    runs.run_id,
    -- Why it is not checked.
    case when run_states.status = 'unknown' then 'The logs show neither an end nor an error.' end as excuse,
    'error' as severity, -- How much it matters.
    case when excuse is null then run_spans.last_step end as step, -- The step that it is about.
    concat(
        case when runs.was_killed then 'The run was killed' else 'The run crashed' end,
        ' after step ' || run_spans.last_step,
        ': ' || rtrim(runs.error, '.'),
        ' (' || runs.error_path || coalesce(':' || runs.error_line, '') || ')',
        case when runs.was_killed then '. See what stopped it' else '. Mend the cause' end,
        case
            when run_spans.last_step is null and run_spans.n_epochs is null then ' and launch it again.'
            else ' and resume from the latest checkpoint.'
        end
    ) as message, -- The numbers, and what to do.
from runs
inner join derived.run_states on runs.run_id = run_states.run_id
inner join derived.run_spans on runs.run_id = run_spans.run_id
where run_states.status in ('crashed', 'unknown')
