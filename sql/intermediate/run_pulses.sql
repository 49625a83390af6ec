-- How often each run logs, and whether it got to its end.
-- grain: run
-- kind: per-run table
select
    runs.run_id,
    -- A refresh has seen it gain points. A new file time alone shows nothing, since copying gives one too.
    runs.last_grown_at is not null as was_seen_growing,
    -- Mean seconds between its training records.
    epoch(curves.last_logged_at - curves.first_logged_at) / nullif(curves.n_points - 1, 0) as cadence_s,
    case
        when cadence_s is null then 3600 * thresholds.setting['stalled_hours_without_clock']
        else greatest(60 * thresholds.setting['stalled_minutes'], cadence_s * thresholds.setting['stalled_intervals'])
    end as patience_s, -- The longest silence that is normal for it.
    -- Its files' time agrees with its own clock, so they are no later copy.
    coalesce(abs(epoch(runs.modified_at - run_spans.last_logged_at)) <= patience_s, false) as is_written_in_place,
    coalesce(
        run_spans.last_step >= runs.planned_steps,
        run_spans.n_epochs >= runs.planned_epochs and epoch_bounds.is_complete
    ) as has_reached_plan, -- It got as far as its planned steps, else its planned epochs.
from ingested.runs
cross join derived.thresholds
inner join derived.run_spans on runs.run_id = run_spans.run_id
inner join derived.key_curves on runs.run_id = key_curves.run_id
left join staged.curves on key_curves.training_curve_id = curves.curve_id
left join derived.epoch_bounds on runs.run_id = epoch_bounds.run_id and run_spans.n_epochs = epoch_bounds.nth_epoch
