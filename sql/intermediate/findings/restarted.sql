-- Training started again, with what that replaced and whether it had scored better.
-- grain: run that the rule has something to say about
-- kind: per-run table
-- empty without: ingested.restarts
with latest as (
    select
        *,
        attempt - 1 as n_restarts,
    from ingested.restarts
    qualify row_number() over (partition by run_id order by attempt desc) = 1
),

abandoned as (
    select
        lost.run_id,
        count(*) as n_superseded,
        min(standings.sign * lost.value) filter (
            (lost.split, lost.variant, lost.dataset, lost.metric)
            = ('valid', '', standings.primary_dataset, standings.primary_metric)
            and standings.primary_metric is not null
            and isfinite(lost.value)
            and lost.step is distinct from 0
        ) as badness,
    from staged.superseded_points as lost
    inner join derived.primary_standings as standings on lost.run_id = standings.run_id
    where lost.is_abandoned
    group by lost.run_id
)

select
    latest.run_id,
    -- How much it matters.
    case when abandoned.badness < standings.sign * standings.best_value then 'warning' else 'info' end as severity,
    latest.step, -- The step that it is about.
    latest.epoch, -- The epoch that it is about.
    concat(
        case when latest.n_restarts = 1 then 'Restarted once' else 'Restarted ' || latest.n_restarts || ' times' end,
        case when latest.n_restarts = 1 then ', from ' else ', last from ' end
        || coalesce('step ' || latest.step, 'epoch ' || latest.epoch),
        '. Values moved to superseded_metrics: ' || coalesce(abandoned.n_superseded, 0) || '.',
        printf(
            ' They reached %s %.5g, %s than the %.5g that counts.',
            standings.primary_metric,
            standings.sign * abandoned.badness,
            case when severity = 'warning' then 'better' else 'no better' end,
            standings.best_value
        ),
        case when severity = 'warning' then ' See whether those weights survive.' end
    ) as message, -- The numbers, and what to do.
from latest
inner join derived.primary_standings as standings on latest.run_id = standings.run_id
left join abandoned on latest.run_id = abandoned.run_id
