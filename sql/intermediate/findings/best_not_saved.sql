-- Weights are on disk, but not those of the best evaluation or of one as good.
-- grain: run that the rule has something to say about
-- kind: view
select
    run_id,
    if(best_status = 'missing', 'warning', 'not_checked') as severity, -- How much it matters.
    if(best_status = 'missing', best_step, null) as step, -- The step that it is about.
    if(best_status = 'missing', best_epoch, null) as epoch, -- The epoch that it is about.
    case best_status
        when 'missing'
            then concat(
                printf('The best %s, %.5g at %s, has no checkpoint on disk. ', primary_metric, best_value, best_place),
                if(
                    selected_status = 'on_disk',
                    printf('The best that has one is %.5g at %s. ', selected_value, selected_place),
                    'Nor has any other evaluation. '
                ),
                'Save at every evaluation, and keep the best.'
            )
        when 'unknown' then 'No weights are here, and the log does not say that the best were saved.'
        else 'The run has no best evaluation.'
    end as message, -- The numbers, and what to do.
from derived.primary_standings
where
    best_status is null
    or best_status = 'unknown'
    or (best_status = 'missing' and not (selected_status = 'on_disk' and selected_value = best_value))
