-- How far each run got, and how long that took.
-- grain: run
-- kind: per-run table
with marked as (
    select
        *,
        -- A test or a later scoring says nothing about how far training went.
        split != 'test' and variant = '' as is_training,
    from staged.curves
),

reach as (
    select
        run_id,
        coalesce(max(last_step) filter (is_training), max(last_step)) as last_step,
        max(last_logged_epoch) filter (is_training) as last_logged_epoch,
        arg_max(last_step / nullif(last_logged_epoch, 0), (last_logged_epoch, last_step)) filter (is_training) as pace,
        arg_max(last_logged_epoch, last_step) filter (is_training) as paced_epochs,
        min(first_logged_at) as first_logged_at,
        max(last_logged_at) as last_logged_at,
        max(last_logged_at) filter (is_training) as last_trained_at,
    from marked
    group by run_id
),

epochs as (
    select
        run_id,
        max(epoch) as last_epoch,
        bool_or(last_logged_epoch != epoch) as has_fractional_epochs,
    from staged.curve_epochs
    where split != 'test' and not is_baseline
    group by run_id
),

timers as (
    select
        points.*,
        lag(points.value) over (partition by points.curve_id order by points.seq) as previous_value,
    from staged.points
    inner join staged.curves on points.curve_id = curves.curve_id
    where
        curves.split = 'train'
        and (curves.metric = 'run_runtime' or (curves.metric = 'elapsed_time' and curves.last_logged_at is null))
        and isfinite(points.value)
),

timed as (
    select
        run_id,
        coalesce(
            sum(value) filter (metric = 'run_runtime'),
            -- A timer starts again with each launch.
            sum(if(value >= previous_value, value - previous_value, value)) filter (metric = 'elapsed_time')
        ) as duration_s,
    from timers
    group by run_id
)

select
    runs.run_id,
    -- When it was launched, else its first logged time (UTC); NULL if its logs have no clock.
    least(runs.launched_at, reach.first_logged_at) as started_at,
    reach.last_logged_at,
    reach.last_trained_at, -- The time of its last training or validation record.
    coalesce(
        nullif(epoch(reach.last_trained_at - started_at), 0), timed.duration_s
    ) as duration_s, -- Seconds from its start to its last training or validation record, else as its own timer says.
    reach.last_step, -- The highest step that training reached.
    reach.last_logged_epoch,
    if(
        abs(round(reach.pace) - reach.pace) * reach.paced_epochs <= 0.011 * reach.pace, round(reach.pace), reach.pace
    ) as steps_per_epoch, -- Steps over logged epochs; a whole number where rounded epochs explain the rest.
    -- Epochs that training reached, counting an incomplete one; NULL if it logs none.
    epochs.last_epoch - runs.first_epoch + 1 as n_epochs,
    coalesce(epochs.has_fractional_epochs, false) as has_fractional_epochs, -- Its epochs count the part completed.
    (
        select coalesce(max(restarts.attempt), 1) from ingested.restarts
        where restarts.run_id = runs.run_id
    ) as n_attempts, -- 1, plus the number of restarts.
from ingested.runs
left join reach on runs.run_id = reach.run_id
left join epochs on runs.run_id = epochs.run_id
left join timed on runs.run_id = timed.run_id
