-- Each training, however many files describe it.
-- grain: run
-- kind: view
select
    runs.run_id,
    runs.run_key,
    runs.root,
    runs.run_dir,
    runs.experiment,
    runs.task,
    runs.framework,
    run_states.status,
    runs.is_missing,
    run_spans.started_at,
    -- Its latest logged time, else when its logs last changed (UTC).
    coalesce(run_spans.last_logged_at, runs.modified_at) as last_activity_at,
    run_spans.duration_s,
    run_spans.last_step,
    run_spans.n_epochs,
    run_spans.n_attempts,
    key_curves.primary_metric,
    key_curves.primary_dataset,
    scores.value as best_value, -- The best finite value of the primary metric, whether or not it was saved.
    runs.label,
    coalesce(runs.tags, []) as tags, -- As configured.
    runs.note,
    runs.is_baseline,
    runs.is_hidden,
from ingested.runs
inner join derived.run_states on runs.run_id = run_states.run_id
inner join derived.run_spans on runs.run_id = run_spans.run_id
inner join derived.key_curves on runs.run_id = key_curves.run_id
left join derived.scores on key_curves.primary_curve_id = scores.curve_id
