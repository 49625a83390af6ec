-- The training loss jumped far above its level and its usual scatter, or was non-finite for a while, and came back.
-- grain: run that the rule has something to say about
-- kind: view
with levelled as (
    select
        *,
        median(mean_value) over (run rows between 5 preceding and 1 preceding) as level,
        greatest(max_value - lag(mean_value) over run, 0) as rise,
        min(mean_value) over (run rows between 1 following and unbounded following) as later_low,
        n_finite = 0 and lead(n_finite) over run = 0 and later_low is not null as is_gap,
    from derived.loss_windows
    where has_scale and n_windows >= 5
    window run as (partition by run_id order by nth_window)
),

-- Scatter is taken both as it is and in proportion to the level, since it shrinks as some losses fall.
scattered as (
    select
        *,
        greatest(
            quantile_cont(rise, 0.9) over neighbours,
            level * quantile_cont(rise / nullif(level, 0), 0.9) over neighbours
        ) as usual_rise,
    from levelled
    window neighbours as (
        partition by run_id order by nth_window rows between 30 preceding and 30 following exclude current row
    )
),

judged as (
    select
        scattered.*,
        thresholds.setting['spike_factor'] as factor,
        scattered.nth_window > 3
        and scattered.level > 0
        and scattered.max_value > factor * scattered.level
        and scattered.rise > thresholds.setting['noise_factor'] * scattered.usual_rise
        and least(scattered.later_low, scattered.last_value) < sqrt(factor) * scattered.level as is_spike,
    from scattered
    cross join derived.thresholds
),

worst as (
    select
        *,
        count(*) filter (is_spike) over (partition by run_id) as n_spikes,
    from judged
    qualify row_number() over (
        partition by run_id order by is_gap is true desc, is_spike is true desc, max_value / level desc, nth_window asc
    ) = 1
)

select
    runs.run_id,
    case when worst.run_id is null then 'not_checked' else 'warning' end as severity, -- How much it matters.
    coalesce(worst.peak_step, worst.first_step) as step, -- The step that it is about.
    coalesce(worst.peak_epoch, worst.first_epoch) as epoch, -- The epoch that it is about.
    case
        when worst.run_id is null then 'It takes five values of a training loss that stays above zero.'
        else concat(
            case
                when worst.is_gap then 'The loss was not finite for a while'
                else printf('The loss jumped from about %.4g to %.4g', worst.level, worst.max_value)
            end,
            ' at step ' || coalesce(worst.peak_step, worst.first_step),
            ' and recovered',
            case when worst.n_spikes > 1 then ', the worst of ' || worst.n_spikes || ' spikes' end,
            '. Look at the data there; if it recurs, clip gradients or lower the learning rate.'
        )
    end as message, -- The numbers, and what to do.
from ingested.runs
left join worst on runs.run_id = worst.run_id
where worst.run_id is null or worst.is_spike or worst.is_gap
