-- Each metric summed up by epoch. Where the framework logs its own epoch summary beside single steps, the
-- mean is that summary and the other columns describe the steps. Variants are left out.
-- grain: run, epoch, split, dataset and metric
-- kind: view
select
    curve_epochs.run_id,
    curve_epochs.epoch,
    curve_epochs.epoch - runs.first_epoch + 1 as nth_epoch, -- The epoch, shifted so that every framework's first is 1.
    curve_epochs.split,
    curve_epochs.dataset,
    curve_epochs.metric,
    curve_epochs.n_points,
    curve_epochs.n_nonfinite,
    -- The framework's summary, else the mean of the finite values. fairseq2's training loss is weighted by
    -- examples.
    coalesce(
        max(curve_epochs.mean_value) filter (curve_epochs.grain = 'epoch') over grains, curve_epochs.mean_value
    ) as mean_value,
    curve_epochs.min_value,
    curve_epochs.max_value,
    curve_epochs.stddev_value,
    curve_epochs.first_value,
    curve_epochs.last_value,
    curve_epochs.first_step,
    curve_epochs.last_step,
from staged.curve_epochs
inner join ingested.runs on curve_epochs.run_id = runs.run_id
window
    grains as (
        partition by
            curve_epochs.run_id, curve_epochs.epoch, curve_epochs.split, curve_epochs.dataset, curve_epochs.metric
    )
qualify curve_epochs.grain = max(curve_epochs.grain) over grains
