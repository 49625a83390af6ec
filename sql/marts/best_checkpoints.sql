-- Each run's best evaluations by every validation metric, and the one to ship. It holds the top 10
-- (`[checkpoints] top`) and always the selected one. NaN, infinity and baselines never rank.
-- grain: run, dataset, metric and rank
-- kind: view
select
    curves.run_id,
    curves.dataset,
    curves.metric,
    ranked_evaluations.rank,
    curves.direction,
    ranked_evaluations.value,
    ranked_evaluations.step,
    ranked_evaluations.epoch,
    ranked_evaluations.checkpoint_path,
    ranked_evaluations.checkpoint_status,
    ranked_evaluations.is_primary,
    ranked_evaluations.is_selected,
from derived.ranked_evaluations
inner join staged.curves on ranked_evaluations.curve_id = curves.curve_id
inner join ingested.settings on settings.name = 'top_checkpoints'
where curves.is_own and (ranked_evaluations.rank <= settings.value or ranked_evaluations.is_selected)
