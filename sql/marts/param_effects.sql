-- How the runs of an experiment did with each value of each parameter that varied, and how much that parameter
-- mattered. Seeds, folds, paths and names are left out.
-- grain: board, experiment, parameter and value
-- kind: view
with cohorts as (
    select
        *,
        -- The same for boards that hold the same runs, whose parameters are then compared only once.
        bit_xor(md5_number(run_id)) over (partition by board, experiment) as cohort,
    from main.leaderboard
    -- Squares of larger values overflow.
    where abs(value) < 1e140
),

members as (
    select distinct
        cohort,
        run_id,
    from cohorts
),

levels as (
    select
        members.cohort,
        param_levels.*,
        count(*) over (partition by members.cohort, param_levels.name, param_levels.level_id) as n_at_level,
        count(distinct param_levels.level_id) over parameter as n_levels,
    from members
    inner join derived.param_levels on members.run_id = param_levels.run_id
    window parameter as (partition by members.cohort, param_levels.name)
    qualify count(distinct param_levels.value) over parameter > 1
),

crossed as (
    select
        levels.cohort,
        levels.name,
        others.name as other_name,
        count(*) ^ 2 / any_value(levels.n_at_level * others.n_at_level) as overlap,
        any_value(least(levels.n_levels, others.n_levels)) as n_levels,
    from levels
    inner join levels as others
        on levels.cohort = others.cohort and levels.run_id = others.run_id and levels.name != others.name
    group by levels.cohort, levels.name, others.name, levels.level_id, others.level_id
),

associated as (
    select
        cohort,
        name,
        other_name,
    from crossed
    group by cohort, name, other_name
    -- Cramer's V, squared, which is 1 where the value of one parameter gives away that of the other.
    having (sum(overlap) - 1) / (any_value(n_levels) - 1) >= 0.7
),

means as (
    select
        cohorts.board,
        cohorts.experiment,
        cohorts.cohort,
        cohorts.metric,
        cohorts.direction,
        levels.name,
        levels.level_id,
        levels.value,
        levels.low,
        count(*) as n_runs,
        avg(cohorts.value order by cohorts.value) as mean_value,
        var_samp(cohorts.value order by cohorts.value) as variance,
    from cohorts
    inner join levels on cohorts.cohort = levels.cohort and cohorts.run_id = levels.run_id
    group by all
),

centred as (
    select
        *,
        mean_value - sum(n_runs * mean_value) over parameter / sum(n_runs) over parameter as effect,
    from means
    window parameter as (partition by board, experiment, name)
),

-- One-way analysis of variance.
explained as (
    select
        board,
        experiment,
        name,
        sum(n_runs * effect ^ 2 order by level_id) as between_squares,
        sum((n_runs - 1) * variance order by level_id) as within_squares,
        within_squares / sum(n_runs - 1) as noise,
        case
            when noise is null then null
            -- Equal results differ by rounding once they are averaged.
            when between_squares <= 1e-20 * sum(mean_value ^ 2) then 0
            else greatest((between_squares - (count(*) - 1) * noise) / (between_squares + within_squares + noise), 0)
        end as omega_squared,
    from centred
    group by board, experiment, name
)

select
    means.board,
    means.experiment,
    means.metric,
    means.direction,
    means.name,
    means.value,
    means.n_runs, -- The runs with this value that are ranked on the board.
    means.mean_value, -- The mean of their values on the board.
    -- The lower end of the mean's 95% t-interval; NULL for one run.
    means.mean_value - t_quantiles.t * sqrt(means.variance / means.n_runs) as ci95_low,
    means.mean_value + t_quantiles.t * sqrt(means.variance / means.n_runs) as ci95_high, -- Its upper end.
    -- The share of the results' variance that the parameter explains beyond chance (omega squared), from 0 to 1. NULL
    -- if no two runs share a value.
    explained.omega_squared as importance,
    rank() over (
        partition by means.board, means.experiment, means.name
        order by case when means.direction = 'min' then means.mean_value else -means.mean_value end
    ) = 1 as is_best, -- No other value of the parameter has a better mean.
    (
        select coalesce(list(associated.other_name order by associated.other_name), []) from associated
        where associated.cohort = means.cohort and associated.name = means.name
    ) as moved_with, -- The parameters that changed together with it, so that their effects cannot be told from its own.
    means.low as numeric_value, -- The value as a number, or the lowest in its bin.
from means
inner join explained
    on means.board = explained.board and means.experiment = explained.experiment and means.name = explained.name
left join derived.t_quantiles on least(means.n_runs - 1, 1000) = t_quantiles.df
order by means.board asc, means.experiment asc, importance desc, means.name asc, numeric_value asc, means.value asc
