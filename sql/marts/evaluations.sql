-- Every validation and test value of the training's own curves, with the weights that it measured.
-- grain: run, evaluation, split, dataset and metric
-- kind: view
select
    points.run_id,
    points.split,
    points.dataset,
    points.metric,
    points.seq,
    points.step,
    points.epoch,
    points.logged_at,
    points.value,
    losses.train_loss,
    saved.checkpoint_path,
    -- `on_disk`; `logged` (named, and no weights at all are here); `missing` (others are here, this one is not); or
    -- `unknown`.
    coalesce(saved.checkpoint_status, unsaved_statuses.checkpoint_status) as checkpoint_status,
    points.is_baseline,
from staged.evaluation_points as points
inner join derived.unsaved_statuses on points.run_id = unsaved_statuses.run_id
left join derived.saved_evaluations as saved on points.curve_id = saved.curve_id and points.seq = saved.seq
left join derived.evaluated_losses as losses
    on points.run_id = losses.run_id and points.curve_id = losses.curve_id and points.seq = losses.seq
where points.variant = ''
