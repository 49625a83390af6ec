-- The primary metric ended clearly worse than its best, by more than it jumps about anyway.
-- grain: run that the rule has something to say about
-- kind: per-run table
with recent as (
    select
        points.run_id,
        points.value,
        lag(points.value) over in_order as value_before,
        lead(points.value) over in_order as value_after,
    from derived.primary_samples as points
    where points.is_recent and not points.is_baseline
    window in_order as (partition by points.run_id order by points.seq)
),

-- How far a value stands out from both of its neighbours, on average. A steady fall or rise adds nothing.
scatters as (
    select
        run_id,
        avg(
            greatest(value - greatest(value_before, value_after), least(value_before, value_after) - value, 0)
        ) as scatter,
    from recent
    where value_before is not null and value_after is not null
    group by run_id
    having count(*) >= 6
)

select
    standings.run_id,
    case
        when not isfinite(standings.last_value) then null
        when standings.n_evaluations < 2 or standings.best_value is null then 'It takes two validation results.'
    end as excuse, -- Why it is not checked.
    'warning' as severity, -- How much it matters.
    case when excuse is null then standings.best_step end as step, -- The step that it is about.
    case when excuse is null then standings.best_epoch end as epoch, -- The epoch that it is about.
    concat(
        printf(
            'Validation %s was best at %s (%.5g) and ended at %.5g.',
            standings.primary_metric, standings.best_place, standings.best_value, standings.last_value
        ),
        ' The run went on for ' || case
            when run_costs.after_best_s >= 3600 then printf('%.1f hours', run_costs.after_best_s / 3600)
            when run_costs.after_best_s >= 120 then printf('%.0f minutes', run_costs.after_best_s / 60)
            when run_costs.after_best_s > 0 then printf('%.0f seconds', run_costs.after_best_s)
            else nullif(run_costs.n_steps_after_best, 0) || ' steps'
        end || ' after that.',
        if(
            standings.best_value is null,
            'Validation ' || standings.primary_metric || ' was not finite after any training, so no checkpoint can be'
            || ' chosen. Check the validation data and the precision.',
            ' Ship the best checkpoint rather than the last, and stop earlier or regularise more.'
        )
    ) as message, -- The numbers, and what to do.
from derived.primary_standings as standings
cross join derived.thresholds
inner join derived.run_costs on standings.run_id = run_costs.run_id
left join scatters on standings.run_id = scatters.run_id
where
    excuse is not null
    or not isfinite(standings.last_value)
    or abs(standings.last_value - standings.best_value) > greatest(
        thresholds.setting['regressed_share'] * abs(standings.best_value),
        thresholds.setting['noise_factor'] * coalesce(scatters.scatter, 0)
    )
