-- The mean training loss between one evaluation on a dataset and the next.
-- grain: evaluated value that some training loss leads up to
-- kind: view
with relevant as not materialized (
    select curves.*
    from staged.curves
    inner join derived.key_curves on curves.run_id = key_curves.run_id
    where
        curves.is_own
        and key_curves.training_metric = 'loss'
        and (curves.split != 'train' or curves.curve_id = key_curves.training_curve_id)
),

-- Training and validation are lined up on the finest axis that all of their curves have.
axes as not materialized (
    select
        run_id,
        case
            when count(first_step) = count(*) then 'step'
            when count(first_epoch) = count(*) then 'epoch'
            when count(distinct first_source_path) = 1 and max(n_series) = 1 then 'line'
        end as axis,
    from relevant
    where split != 'test'
    group by run_id
),

placed as not materialized (
    select
        points.*,
        case axes.axis
            when 'step' then points.step
            -- No batch means the epoch's end.
            when 'epoch' then coalesce(points.logged_epoch, points.epoch) * 1e9 + coalesce(points.batch, 1e9 - 1)
            when 'line' then points.source_line
        end as place,
    from staged.points
    inner join relevant on points.run_id = relevant.run_id and points.curve_id = relevant.curve_id
    inner join axes on relevant.run_id = axes.run_id
    where not (relevant.has_baseline and points.seq = 1)
),

stops as not materialized (
    select distinct
        run_id,
        split,
        dataset,
        place,
    from placed
    where split != 'train'
),

evaluation_sets as (
    select distinct
        run_id,
        split,
        dataset,
    from staged.curves
    where is_own and split != 'train'
),

means as (
    select
        losses.run_id,
        stops.split,
        stops.dataset,
        stops.place,
        sum(losses.value * coalesce(loss_weights.weight, 1)) / sum(coalesce(loss_weights.weight, 1)) as train_loss,
    from placed as losses
    inner join evaluation_sets on losses.run_id = evaluation_sets.run_id
    left join staged.loss_weights on losses.run_id = loss_weights.run_id and losses.step = loss_weights.step
    asof join stops
        on
            losses.run_id = stops.run_id
            and evaluation_sets.split = stops.split
            and evaluation_sets.dataset = stops.dataset
            and losses.place <= stops.place
    where losses.split = 'train' and isfinite(losses.value)
    group by losses.run_id, stops.split, stops.dataset, stops.place
)

select
    placed.run_id,
    placed.curve_id,
    placed.seq,
    means.train_loss, -- Mean of the finite training losses since the evaluation before on this dataset.
from placed
inner join means
    on
        placed.run_id = means.run_id
        and placed.split = means.split
        and placed.dataset = means.dataset
        and placed.place = means.place
