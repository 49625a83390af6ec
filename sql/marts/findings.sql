-- What deserves attention in each run. A rule that says nothing about a run has checked it and found it fine.
-- grain: run and finding
-- kind: view
with found as (
    select 'best_not_saved' as finding, * from derived.best_not_saved
    union all
    select 'crashed' as finding, * from derived.crashed
    union all
    select 'diverged' as finding, * from derived.diverged
    union all
    select 'expensive_evaluation' as finding, * from derived.expensive_evaluation
    union all
    select 'loss_spike' as finding, * from derived.loss_spike
    union all
    select 'lr_still_rising' as finding, * from derived.lr_still_rising
    union all
    select 'metrics_disagree' as finding, * from derived.metrics_disagree
    union all
    select 'regressed_after_best' as finding, * from derived.regressed_after_best
    union all
    select 'restarted' as finding, * from derived.restarted
    union all
    select 'slowdown' as finding, * from derived.slowdown
    union all
    select 'small_eval_set' as finding, * from derived.small_eval_set
    union all
    select 'stalled' as finding, * from derived.stalled
    union all
    select 'still_improving' as finding, * from derived.still_improving
    union all
    select 'trainer_best_differs' as finding, * from derived.trainer_best_differs
)

select
    run_id,
    finding, -- The rule's name.
    severity, -- `info`, `warning`, `error`, or `not_checked` where the rule lacks the data.
    step, -- The step that it is about, if any.
    epoch, -- The epoch that it is about, if any.
    message, -- The numbers and what to do, or why it was not checked.
from found
