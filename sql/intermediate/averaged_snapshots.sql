-- The snapshots on disk that an average used or would use. A snapshot is free of an average only if that does not
-- look at it, or if enough others are known to come before it; so ties and unknown values count as used.
-- grain: checkpoint
-- kind: view
with candidates as (
    select
        checkpoints.*,
        averages.number,
        averages.n_snapshots,
        averages.takes,
        coalesce(averages.metric, key_curves.primary_metric) as metric,
    from ingested.checkpoints
    inner join ingested.averages on checkpoints.run_id = averages.run_id
    inner join derived.key_curves on checkpoints.run_id = key_curves.run_id
    where
        checkpoints.kind = 'snapshot'
        and checkpoints.size_bytes is not null
        and (checkpoints.epoch > averages.last_epoch) is not true
        and (checkpoints.step > averages.last_step) is not true
        and regexp_matches(parse_filename(checkpoints.checkpoint_path), averages.name_pattern)
),

measured as (
    select
        curves.run_id,
        curves.metric,
        curves.dataset,
        saved.checkpoint_path,
        min(case when curves.direction = 'min' then saved.value else -saved.value end) as badness,
    from derived.saved_evaluations as saved
    inner join staged.curves on saved.curve_id = curves.curve_id
    where curves.split = 'valid' and curves.direction is not null and isfinite(saved.value)
    group by all
),

placed as (
    select
        candidates.*,
        measured.dataset,
        -- Lower comes first. Weights of an abandoned attempt are in reach of a script, and have no place here.
        case
            when candidates.is_abandoned then null
            when candidates.takes = 'best' then measured.badness
            when count(candidates.step) over each_average = count(*) over each_average then -candidates.step
            else -candidates.epoch
        end as place,
    from candidates
    left join measured
        on
            candidates.takes = 'best'
            and candidates.run_id = measured.run_id
            and candidates.metric = measured.metric
            and candidates.checkpoint_path = measured.checkpoint_path
    window each_average as (partition by candidates.run_id, candidates.number)
)

select distinct
    run_id,
    checkpoint_path,
from placed
-- Copies of one snapshot share a place, and must not push another out.
qualify
    place is null
    or n_snapshots is null
    or dense_rank() over (partition by run_id, number, dataset order by place nulls last) <= n_snapshots
