-- A run that was live has gone quiet without ending. Worked out when queried, so it needs no refresh.
-- grain: run that the rule has something to say about
-- kind: view
select
    runs.run_id,
    case
        when runs.is_missing or not (
            states.was_seen_growing
            or (states.is_written_in_place and states.silence_s < 86400 * thresholds.setting['stalled_recent_days'])
        ) then 'The run is not known to have been live lately.'
    end as excuse, -- Why it is not checked.
    'warning' as severity, -- How much it matters.
    case when excuse is null then run_spans.last_step end as step, -- The step that it is about.
    concat(
        printf('Nothing has been logged for %.1f hours', states.silence_s / 3600),
        printf(', where a record used to come every %.0f s', ceil(states.cadence_s)),
        ', and the log shows no end. See whether the job hangs or was killed.'
    ) as message, -- The numbers, and what to do.
from derived.run_states as states
cross join derived.thresholds
inner join ingested.runs on states.run_id = runs.run_id
inner join derived.run_spans on states.run_id = run_spans.run_id
where states.status = 'unknown'
