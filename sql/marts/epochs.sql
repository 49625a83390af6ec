-- The story of a run, epoch by epoch.
-- grain: run and epoch
-- kind: view
with paced as (
    select
        *,
        case when lag(epoch) over run = epoch - 1 then lag(last_s) over run end as previous_s,
        last_step - lag(last_step) over run as n_timed_steps,
        coalesce(first_s, last_s) - previous_s as pause_s,
    from derived.epoch_bounds
    window run as (partition by run_id order by epoch)
),

timed as (
    select
        paced.*,
        paced.end_step - paced.start_step as n_steps,
        case
            -- A long silence before an epoch is time between two jobs.
            when paced.pause_s <= 600 + 10 * quantile_disc(paced.pause_s, 0.5) over (partition by paced.run_id)
                then (paced.last_s - paced.previous_s) * coalesce(n_steps / nullif(paced.n_timed_steps, 0), 1)
            when run_spans.n_epochs = 1 and paced.last_s is null then run_spans.duration_s
            when paced.nth_epoch = 1 and paced.first_s is null then paced.last_s
            when paced.nth_epoch = 1 and run_spans.n_attempts = 1 and epoch(run_spans.started_at) < paced.first_s
                then paced.last_s - epoch(run_spans.started_at)
            when paced.n_training_points > 1 then paced.last_s - paced.first_s
        end as duration_s,
    from paced
    inner join derived.run_spans on paced.run_id = run_spans.run_id
),

readings as (
    select
        curve_epochs.run_id,
        curve_epochs.epoch,
        arg_min(curve_epochs.mean_value, (curve_epochs.grain, curve_epochs.dataset)) filter (
            curve_epochs.split = 'train' and curve_epochs.metric = 'loss'
        ) as train_loss, -- The mean training loss, as in `epoch_metrics`.
        max(curve_epochs.last_value) filter (
            curve_epochs.split = 'valid'
            and curve_epochs.metric = 'loss'
            and curve_epochs.dataset = key_curves.primary_dataset
        ) as valid_loss, -- Its last validation loss on the primary dataset.
        -- Its last value of the primary metric.
        max(curve_epochs.last_value) filter (curve_epochs.curve_id = key_curves.primary_curve_id) as primary_value,
        arg_max(curve_epochs.last_value, (curve_epochs.split = 'train', curve_epochs.grain)) filter (
            curve_epochs.metric = 'lr'
        ) as lr, -- Its last learning rate.
    from staged.curve_epochs
    inner join derived.key_curves on curve_epochs.run_id = key_curves.run_id
    where not curve_epochs.is_baseline
    group by curve_epochs.run_id, curve_epochs.epoch
)

select
    timed.run_id,
    timed.epoch,
    timed.nth_epoch,
    -- Optimizer updates in it so far; NULL if the log does not imply where it starts and ends.
    case when timed.n_steps >= 0 then timed.n_steps end as n_steps,
    -- Seconds that it took, with its evaluations, as closely as the logged times tell.
    case when timed.duration_s > 0 then timed.duration_s end as duration_s,
    timed.is_complete,
    readings.* exclude (readings.run_id, readings.epoch),
from timed
inner join readings on timed.run_id = readings.run_id and timed.epoch = readings.epoch
