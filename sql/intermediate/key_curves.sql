-- The curves that stand for a run: the one that chooses its checkpoint, and the one that tracks its training.
-- grain: run
-- kind: per-run table
with primaries as (
    select curves.*
    from staged.curves
    inner join ingested.runs on curves.run_id = runs.run_id
    where curves.is_own and curves.split = 'valid' and curves.direction is not null
    qualify row_number() over (
        partition by curves.run_id
        order by
            curves.metric is distinct from runs.configured_metric,
            curves.dataset is distinct from runs.configured_dataset,
            case
                when curves.metric = runs.trainer_metric then 1
                when curves.metric = 'wer' then 2
                when curves.metric = 'cer' then 3
                when
                    curves.direction = 'min'
                    and regexp_matches(curves.metric, '(^|_)(per$|([wcutdsmlje]er|error_rate)(_|$))') then 4
                when curves.metric = runs.framework_metric then 5
                when curves.metric = 'loss' then 6
                else 7
            end,
            curves.dataset is distinct from runs.trainer_dataset,
            curves.logging_order
    ) = 1
),

training as (
    select *
    from staged.curves
    where is_own and split = 'train'
    qualify row_number() over (
        partition by run_id
        order by metric = 'loss' desc, is_loss desc, n_points desc, grain desc, logging_order asc
    ) = 1
)

select
    runs.run_id,
    primaries.curve_id as primary_curve_id, -- The validation curve that chooses the checkpoint.
    primaries.metric as primary_metric, -- The validation metric that chooses the checkpoint; NULL with no validation.
    primaries.dataset as primary_dataset, -- The evaluation set that it is taken on; empty if that has no name.
    primaries.direction as primary_direction, -- Whether the `min` or the `max` of that metric is best.
    training.curve_id as training_curve_id, -- The training loss, else the longest training curve.
    training.metric as training_metric, -- That curve's metric.
from ingested.runs
left join primaries on runs.run_id = primaries.run_id
left join training on runs.run_id = training.run_id
