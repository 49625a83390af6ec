-- Every validation and test value of the training's own curves, with the weights that it measured.
-- grain: run, evaluation, split, dataset and metric
-- kind: view
with placed as (
    select
        points.run_id,
        points.curve_id,
        points.split,
        points.dataset,
        points.metric,
        points.seq,
        points.step,
        points.epoch,
        points.logged_at,
        points.value,
        curves.has_baseline and points.seq = 1 as is_baseline,
        points.step::double as by_step,
        -- Without steps, an epoch's batches come before its end.
        coalesce(points.logged_epoch, points.epoch) * 1e9 + coalesce(points.batch, 1e9 - 1) as by_epoch,
        points.source_line::double as by_line,
        points.source_path,
        curves.first_step is not null as has_steps,
    from staged.points
    inner join staged.curves on points.curve_id = curves.curve_id
    inner join derived.key_curves on points.run_id = key_curves.run_id
    where
        curves.is_own
        and (curves.split != 'train' or (curves.curve_id = key_curves.training_curve_id and curves.metric = 'loss'))
),

-- Training and evaluation are lined up on the finest axis that all of a run's points have.
aligned as (
    select
        *,
        case
            when count(by_step) over run = count(*) over run then by_step
            when count(by_epoch) over run = count(*) over run then by_epoch
            when min(source_path) over run = max(source_path) over run then by_line
            else by_step
        end as place,
    from placed
    window run as (partition by run_id)
),

losses as (
    select
        aligned.run_id,
        aligned.place,
        aligned.value,
        coalesce(loss_weights.weight, 1) as weight,
    from aligned
    left join staged.loss_weights on aligned.run_id = loss_weights.run_id and aligned.step = loss_weights.step
    where aligned.split = 'train' and isfinite(aligned.value)
),

stops as (
    select distinct
        run_id,
        split,
        dataset,
        place,
    from aligned
    where split != 'train'
),

evaluation_sets as (
    select distinct
        run_id,
        split,
        dataset,
    from stops
),

mean_losses as (
    select
        stops.run_id,
        stops.split,
        stops.dataset,
        stops.place,
        sum(losses.value * losses.weight) / nullif(sum(losses.weight), 0) as train_loss,
    from losses
    inner join evaluation_sets on losses.run_id = evaluation_sets.run_id
    asof inner join stops
        on
            losses.run_id = stops.run_id
            and evaluation_sets.split = stops.split
            and evaluation_sets.dataset = stops.dataset
            and losses.place <= stops.place
    group by stops.run_id, stops.split, stops.dataset, stops.place
)

select
    aligned.run_id,
    aligned.split,
    aligned.dataset,
    aligned.metric,
    aligned.seq,
    aligned.step,
    aligned.epoch,
    aligned.logged_at,
    aligned.value,
    if(aligned.is_baseline, null, mean_losses.train_loss) as train_loss, -- Mean of the finite training losses since the evaluation before on this dataset.
    saved.checkpoint_path, -- The weights that were measured, where a checkpoint matches.
    coalesce(saved.checkpoint_status, unsaved_statuses.checkpoint_status) as checkpoint_status, -- `on_disk`; `logged` (named, and no weights at all are here); `missing` (others are here, this one is not); or `unknown`.
    aligned.is_baseline, -- Measured before any training, so it cannot win.
from aligned
inner join derived.unsaved_statuses on aligned.run_id = unsaved_statuses.run_id
left join derived.saved_evaluations as saved on aligned.curve_id = saved.curve_id and aligned.seq = saved.seq
left join mean_losses
    on
        aligned.run_id = mean_losses.run_id
        and aligned.split = mean_losses.split
        and aligned.dataset = mean_losses.dataset
        and aligned.place = mean_losses.place
where aligned.split != 'train'
