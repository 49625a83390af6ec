-- A run that was live has gone quiet without ending. Worked out when queried, so it needs no refresh.
-- grain: run that the rule has something to say about
-- kind: view
with quiet as (
    select
        run_states.*,
        run_spans.last_step,
        run_states.silence_s < 86400 * thresholds.setting['stalled_recent_days'] as is_recent,
        not runs.is_missing
        and (run_states.was_seen_growing or (run_states.is_written_in_place and is_recent)) as was_live,
    from derived.run_states
    cross join derived.thresholds
    inner join ingested.runs on run_states.run_id = runs.run_id
    inner join derived.run_spans on run_states.run_id = run_spans.run_id
    where run_states.status = 'unknown'
)

select
    run_id,
    case when was_live then 'warning' else 'not_checked' end as severity, -- How much it matters.
    case when was_live then last_step end as step, -- The step that it is about.
    null::integer as epoch, -- The epoch that it is about.
    case
        when not was_live then 'The run is not known to have been live lately.'
        else concat(
            printf('Nothing has been logged for %.1f hours', silence_s / 3600),
            printf(', where a record used to come every %.0f s', ceil(cadence_s)),
            ', and the log shows no end. See whether the job hangs or was killed.'
        )
    end as message, -- The numbers, and what to do.
from quiet
