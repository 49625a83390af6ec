-- Evaluations that nothing in their epoch follows, and that are not logged as part-way through it.
-- grain: validation or test curve, and epoch
-- kind: view
select
    curve_epochs.*,
    curve_epochs.last_seq as seq, -- The evaluation's place in its curve.
    curve_epochs.last_step as step, -- Its step.
    curve_epochs.last_value as value, -- Its value.
    curve_epochs.last_logged_epoch is not null as states_epoch, -- It gives its epoch, rather than borrowing training's.
from staged.curve_epochs
inner join derived.key_curves on curve_epochs.run_id = key_curves.run_id
left join staged.curve_epochs as training
    on key_curves.training_curve_id = training.curve_id and curve_epochs.epoch = training.epoch
where
    curve_epochs.split != 'train'
    and not curve_epochs.is_baseline
    and curve_epochs.last_batch is null
    and (training.grain = 'step' and curve_epochs.last_step < training.last_step) is not true
    -- Rounding can make an epoch's end read 0.99.
    and (curve_epochs.last_logged_epoch < curve_epochs.epoch - 0.011) is not true
