-- When a refresh first saw each finding at each severity or worse. A finding with no row here is new. A resumed run
-- can fail or stall again, so the sightings of an earlier crash, divergence or silence do not count.
-- grain: run, finding and severity
-- kind: view
with counting as (
    select
        runs.run_id,
        sightings.finding,
        sightings.seen_at,
        unnest(['info', 'warning', 'error'][1:list_position(['info', 'warning', 'error'], sightings.severity)])
            as severity,
    from ingested.sightings
    inner join ingested.runs on sightings.run_key = runs.run_key
    inner join derived.run_spans on runs.run_id = run_spans.run_id
    where
        case sightings.finding
            when 'stalled' then sightings.last_grown_at is not distinct from runs.last_grown_at
            when 'diverged' then sightings.n_attempts = run_spans.n_attempts
            -- One crash can gain steps from a tracker that flushes late, or lines as its traceback is written.
            when 'crashed'
                then
                    sightings.n_attempts = run_spans.n_attempts
                    and sightings.error_file is not distinct from parse_filename(runs.error_path)
                    and (
                        sightings.error_line is not distinct from runs.error_line
                        or sightings.last_step is not distinct from run_spans.last_step
                    )
            else true
        end
)

select
    run_id,
    finding, -- The rule's name.
    severity, -- It was seen at this severity, or a worse one.
    min(seen_at) as first_seen_at, -- When (UTC).
from counting
group by run_id, finding, severity
