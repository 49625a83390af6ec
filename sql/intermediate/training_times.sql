-- The time that each run was at work: from its first attempt's start, without the pauses before later launches.
-- grain: run
-- kind: view
with launches as (
    select run_id, logged_at from ingested.restarts
    union
    -- Carrying on in another file is no restart, but may follow a pause too. A file of one record is a sidecar.
    select key_curves.run_id, series_totals.first_logged_at as logged_at
    from derived.key_curves
    inner join staged.curves on key_curves.training_curve_id = curves.curve_id
    inner join ingested.series on curves.curve_id = series.curve_id
    inner join staged.series_totals on series.series_id = series_totals.series_id
    where series_totals.first_logged_at > curves.first_logged_at and series_totals.n_loaded > 1
),

relaunched as (
    select training_curve_id as curve_id from derived.key_curves
    where run_id in (select launches.run_id from launches)
),

records as (
    select run_id, logged_at from staged.points
    where curve_id in (select relaunched.curve_id from relaunched)
    union all
    select run_id, logged_at from staged.superseded_points
    where is_abandoned and curve_id in (select relaunched.curve_id from relaunched)
),

pauses as (
    select
        launches.run_id,
        sum(epoch(launches.logged_at - records.logged_at)) as pause_s,
    from launches
    asof inner join records on launches.run_id = records.run_id and launches.logged_at > records.logged_at
    group by launches.run_id
),

beginnings as (
    select
        run_id,
        min(logged_at) as logged_at,
    from records
    group by run_id
)

select
    run_spans.run_id,
    coalesce(
        nullif(epoch(run_spans.last_trained_at - least(run_spans.started_at, beginnings.logged_at)), 0)
        - coalesce(pauses.pause_s, 0),
        run_spans.duration_s
    ) as training_s, -- Seconds spent in all its attempts, abandoned ones too, without the time between them.
from derived.run_spans
left join beginnings on run_spans.run_id = beginnings.run_id
left join pauses on run_spans.run_id = pauses.run_id
