-- Whether each run has ended, is live or has gone quiet, at the time of the query.
-- grain: run
-- kind: view
select
    run_pulses.*,
    epoch(now()) - epoch(runs.modified_at) as silence_s, -- Seconds since its logs last changed.
    -- `finished`, `crashed` or `running` where there is evidence, else `unknown`. Worked out when queried.
    case
        when runs.outcome is not null then runs.outcome
        when run_pulses.has_reached_plan then 'finished'
        when
            not runs.is_missing
            and (run_pulses.was_seen_growing or run_pulses.is_written_in_place)
            and silence_s <= run_pulses.patience_s
            then 'running'
        else 'unknown'
    end as status,
from ingested.runs
inner join derived.run_pulses on runs.run_id = run_pulses.run_id
