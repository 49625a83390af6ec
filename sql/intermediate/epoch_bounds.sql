-- Where each epoch starts and ends, as far as the log implies it.
-- grain: run and epoch
-- kind: per-run table
with seen as (
    select
        curve_epochs.*,
        -- Side curves, such as a learning rate logged ahead of its step, can stray over an epoch's edge.
        curve_epochs.curve_id = key_curves.training_curve_id as is_training,
        is_training or curve_epochs.split = 'valid' or curve_epochs.grain = 'epoch' as is_placed,
    from staged.curve_epochs
    inner join derived.key_curves on curve_epochs.run_id = key_curves.run_id
    where curve_epochs.split != 'test' and not curve_epochs.is_baseline
),

logged as (
    select
        run_id,
        epoch,
        min(first_step) filter (is_training) as first_step,
        max(last_step) filter (is_placed) as last_step,
        max(last_logged_epoch) filter (is_placed) as last_logged_epoch,
        max(n_points) filter (is_training) as n_training_points,
        bool_or(grain = 'epoch') as has_summary,
        epoch(min(first_logged_at)) as first_s,
        coalesce(
            epoch(max(last_logged_at) filter (is_placed)),
            max(max_value) filter (split = 'train' and metric = 'elapsed_time')
        ) as last_s,
    from seen
    group by run_id, epoch
),

closings as (
    select
        run_id,
        epoch,
        max(n_points) as n_evaluations,
    from derived.closing_evaluations
    where split = 'valid' and (states_epoch or step is null)
    group by run_id, epoch
),

evidence as (
    select
        logged.*,
        logged.epoch - runs.first_epoch + 1 as nth_epoch,
        nth_epoch = run_spans.n_epochs as is_latest,
        run_spans.has_fractional_epochs,
        run_spans.last_step as run_last_step,
        run_spans.last_logged_epoch as run_last_epoch,
        run_spans.steps_per_epoch,
        0.011 * run_spans.steps_per_epoch + 1 as rounding_steps,
        -- A change of batch size on the way breaks the proportion.
        run_spans.has_fractional_epochs
        and abs(logged.last_step - logged.last_logged_epoch * run_spans.steps_per_epoch) <= rounding_steps
            as is_proportional,
        logged.has_summary
        or closings.n_evaluations = coalesce(lag(closings.n_evaluations) over run, 1)
        or (not is_latest and closings.n_evaluations is not null) as is_closed,
        lead(logged.first_step) over run = logged.last_step + 1 as is_followed_at_once,
        if(runs.first_step = 0 or logged.first_step = 0, -1, 0) as step_before_training,
        runs.outcome = 'finished' and nth_epoch = runs.planned_epochs as is_planned_end,
        runs.outcome = 'crashed' as has_crashed,
    from logged
    inner join ingested.runs on logged.run_id = runs.run_id
    inner join derived.run_spans on logged.run_id = run_spans.run_id
    left join closings on logged.run_id = closings.run_id and logged.epoch = closings.epoch
    window run as (partition by logged.run_id order by logged.epoch)
),

ends as (
    select
        *,
        case
            -- A closing summary may give the epoch and no step.
            when is_latest and is_proportional and run_last_epoch * steps_per_epoch > run_last_step + rounding_steps
                then round(run_last_epoch * steps_per_epoch)
            when is_latest then if(has_fractional_epochs, run_last_step, last_step)
            when is_proportional then round(nth_epoch * steps_per_epoch)
            when is_closed or is_followed_at_once then last_step
        end::bigint as end_step,
    from evidence
)

select
    run_id,
    epoch,
    nth_epoch, -- The epoch, shifted so that every framework's first is 1.
    case
        when nth_epoch = 1 then step_before_training
        when lag(epoch) over run = epoch - 1 then lag(end_step) over run
        when is_proportional then round((nth_epoch - 1) * steps_per_epoch)
    end::bigint as start_step, -- The last step before the epoch.
    end_step, -- Its last step so far.
    last_step, -- The last step that it logged.
    first_s, -- When it first logged, in seconds.
    last_s, -- When it last logged, in seconds on the log's clock or timer.
    n_training_points, -- Points of the run's training curve in it.
    case
        when not is_latest or is_planned_end then true
        when has_fractional_epochs then run_last_epoch >= epoch - 0.011
        -- A limit on steps also ends with a summary and an evaluation.
        when end_step - start_step < 0.9 * (start_step - lag(end_step, 2) over run) then false
        when is_closed then true
        when has_crashed or lag(is_closed) over run then false
    end as is_complete, -- Training reached its end; NULL if the log does not show whether it did.
from ends
window run as (partition by run_id order by epoch)
