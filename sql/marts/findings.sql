-- What deserves attention in each run. A rule that says nothing about a run has checked it and found it fine.
-- grain: run and finding
-- kind: view
with found as (
    -- A rule that lacks the data gives an `excuse`, which overrides its severity and message.
    select 'best_not_saved' as finding, * from derived.best_not_saved
    union all by name
    select 'crashed' as finding, * from derived.crashed
    union all by name
    select 'diverged' as finding, * from derived.diverged
    union all by name
    select 'expensive_evaluation' as finding, * from derived.expensive_evaluation
    union all by name
    select 'loss_spike' as finding, * from derived.loss_spike
    union all by name
    select 'lr_still_rising' as finding, * from derived.lr_still_rising
    union all by name
    select 'metrics_disagree' as finding, * from derived.metrics_disagree
    union all by name
    select 'not_learning' as finding, * from derived.not_learning
    union all by name
    select 'regressed_after_best' as finding, * from derived.regressed_after_best
    union all by name
    select 'restarted' as finding, * from derived.restarted
    union all by name
    select 'slowdown' as finding, * from derived.slowdown
    union all by name
    select 'small_eval_set' as finding, * from derived.small_eval_set
    union all by name
    select 'stalled' as finding, * from derived.stalled
    union all by name
    select 'still_improving' as finding, * from derived.still_improving
    union all by name
    select 'trainer_best_differs' as finding, * from derived.trainer_best_differs
)

select
    found.run_id,
    found.finding, -- The rule's name.
    -- `info`, `warning`, `error`, or `not_checked` where the rule lacks the data.
    case when found.excuse is null then found.severity else 'not_checked' end as severity,
    found.step, -- The step that it is about, if any.
    found.epoch, -- The epoch that it is about, if any.
    coalesce(found.excuse, found.message) as message, -- The numbers and what to do, or why it was not checked.
    -- When a refresh first saw it at this severity (UTC). NULL if it is not checked, or is a stall since the last one.
    case when found.excuse is null then first_sightings.first_seen_at end as first_seen_at,
from found
left join derived.first_sightings
    on
        found.run_id = first_sightings.run_id
        and found.finding = first_sightings.finding
        and found.severity = first_sightings.severity
