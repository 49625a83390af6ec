-- The training loss jumped far above its level and its usual scatter, or was non-finite for a while, and came back.
-- grain: run that the rule has something to say about
-- kind: per-run table
with levelled as not materialized (
    select
        *,
        -- A moving `median` takes three times as long.
        list_median([
            lag(mean_value) over run, lag(mean_value, 2) over run, lag(mean_value, 3) over run,
            lag(mean_value, 4) over run, lag(mean_value, 5) over run
        ]) as level,
        first_value(mean_value) over run as first_level,
        greatest(max_value - lag(mean_value) over run, 0) as rise,
        min(mean_value) over (run rows between 1 following and unbounded following) as later_low,
        n_finite = 0 and lead(n_finite) over run = 0 and later_low is not null as is_gap,
    from derived.loss_windows
    where has_scale and n_windows >= 5
    window run as (partition by run_id order by nth_window)
),

jumps as (
    select
        levelled.*,
        thresholds.setting['noise_factor'] as noise_factor,
    from levelled
    cross join derived.thresholds
    where
        levelled.is_gap
        or (
            levelled.nth_window > 3
            and levelled.level > 0
            -- A loss that has all but vanished doubles for no reason.
            and levelled.max_value > least(levelled.first_level, 1) / 100
            and levelled.max_value > thresholds.setting['spike_factor'] * levelled.level
            and least(levelled.later_low, levelled.last_value)
            < sqrt(thresholds.setting['spike_factor']) * levelled.level
        )
),

-- Scatter is taken both as it is and in proportion to the level, since it shrinks as some losses fall.
spikes as (
    select
        jumps.run_id,
        jumps.nth_window,
        jumps.is_gap,
        jumps.level,
        jumps.max_value,
        coalesce(jumps.peak_step, jumps.first_step) as step,
        coalesce(jumps.peak_epoch, jumps.first_epoch) as epoch,
        jumps.rise / jumps.noise_factor as most_scatter,
        quantile_cont(nearby.rise, 0.9) as scatter,
        quantile_cont(nearby.rise / nullif(nearby.level, 0), 0.9) as relative_scatter,
    from jumps
    inner join levelled as nearby
        on jumps.run_id = nearby.run_id and abs(jumps.nth_window - nearby.nth_window) between 1 and 30
    group by all
),

worst as (
    select
        *,
        count(*) over (partition by run_id) as n_spikes,
    from spikes
    where is_gap or greatest(scatter, relative_scatter * level) < most_scatter
    qualify row_number() over (partition by run_id order by max_value / level desc nulls first, nth_window asc) = 1
),

checked as (
    select distinct run_id
    from levelled
)

select
    runs.run_id,
    case
        when checked.run_id is null then 'It takes five values of a training loss that stays above zero.'
    end as excuse, -- Why it is not checked.
    'warning' as severity, -- How much it matters.
    worst.step, -- The step that it is about.
    worst.epoch, -- The epoch that it is about.
    concat(
        case
            when worst.is_gap then 'The loss was not finite for a while'
            else printf('The loss jumped from about %.4g to %.4g', worst.level, worst.max_value)
        end,
        ' at step ' || worst.step,
        ' and recovered',
        ', the worst of ' || nullif(worst.n_spikes, 1) || ' spikes',
        '. Look at the data there; if it recurs, clip gradients or lower the learning rate.'
    ) as message, -- The numbers, and what to do.
from ingested.runs
left join checked on runs.run_id = checked.run_id
left join worst on runs.run_id = worst.run_id
where excuse is not null or worst.run_id is not null
