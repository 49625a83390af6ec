-- Weights are on disk, but not those of the best evaluation or of one as good.
-- grain: run that the rule has something to say about
-- kind: per-run table
with placed as (
    select
        run_id,
        bool_or(step is null and epoch is null and regexp_matches(checkpoint_path, '(?i)best[^/]*$')) as has_alias,
        bool_or(epoch is not null) as has_epochs,
    from ingested.checkpoints
    where size_bytes is not null
    group by run_id
)

select
    standings.run_id,
    case
        when standings.best_status is null then 'The run has no best evaluation.'
        when standings.best_status in ('on_disk', 'logged') then null
        when placed.run_id is null then 'No weights are here, and the log does not name the best.'
        when
            standings.best_status = 'unknown'
            or placed.has_alias
            or (standings.best_step is null and not placed.has_epochs)
            then 'The weights here cannot all be matched to evaluations.'
    end as excuse, -- Why it is not checked.
    'warning' as severity, -- How much it matters.
    case when excuse is null then standings.best_step end as step, -- The step that it is about.
    case when excuse is null then standings.best_epoch end as epoch, -- The epoch that it is about.
    printf(
        'The best %s, %.5g at %s, has no checkpoint on disk. %s. Save at every evaluation, and keep the best.',
        standings.primary_metric, standings.best_value, standings.best_place,
        case
            when standings.selected_status = 'on_disk'
                then printf('The best that has one is %.5g at %s', standings.selected_value, standings.selected_place)
            else 'Nor has any other evaluation'
        end
    ) as message, -- The numbers, and what to do.
from derived.primary_standings as standings
left join placed on standings.run_id = placed.run_id
where
    excuse is not null
    or (
        standings.best_status = 'missing'
        and not (standings.selected_status = 'on_disk' and standings.selected_value = standings.best_value)
    )
