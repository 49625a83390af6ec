-- Groups of runs that differ only in seed, fold or repeat, ranked by the mean of the runs' leaderboard values.
-- grain: board and run group
-- kind: view
with totals as (
    select
        leaderboard.board,
        run_groups.run_group,
        leaderboard.task,
        leaderboard.split,
        leaderboard.dataset,
        leaderboard.variant,
        leaderboard.metric,
        leaderboard.direction,
        count(leaderboard.value) as n_runs,
        count(*) - count(leaderboard.value) as n_unranked,
        avg(leaderboard.value order by leaderboard.value) as mean_value,
        -- Squares of larger values overflow, which some DuckDB versions treat as an error.
        case
            when max(abs(leaderboard.value)) < 1e140
                then stddev_samp(leaderboard.value order by leaderboard.value) filter (abs(leaderboard.value) < 1e140)
        end as stddev_value,
        bool_or(run_groups.is_guess) as is_guess,
        list(leaderboard.run_id order by leaderboard.run_id) as run_ids,
        -- A paired test is about two runs, and says nothing of their groups.
        string_agg(nullif(trim(
            regexp_replace(leaderboard.caveat, '(^|; )it cannot be told from the best', ''), '; '
        ), ''), '; ') filter (leaderboard.value is not null) as run_caveats,
    from main.leaderboard
    inner join derived.run_groups on leaderboard.run_id = run_groups.run_id
    group by all
),

tested as (
    select
        *,
        printf('%.12g', case when direction = 'min' then mean_value else -mean_value end)::double as badness,
        { 'name': run_group, 'mean': mean_value, 'variance': stddev_value ^ 2 / n_runs, 'df': n_runs - 1 } as estimate,
        rank() over (partition by board order by badness nulls last) as rank,
        -- The leader is measured against the runner-up, and every other group against the leader.
        case
            when row_number() over ordered = 1 then lead(estimate) over ordered
            else first_value(estimate) over ordered
        end as rival,
        -- Welch's test, which does not assume that two groups vary alike.
        estimate['variance'] + rival['variance'] as gap_variance,
        gap_variance ^ 2 / nullif(estimate['variance'] ^ 2 / estimate['df'] + rival['variance'] ^ 2 / rival['df'], 0)
            as gap_df,
    from totals
    window ordered as (partition by board order by badness nulls last, run_group)
)

select
    tested.board,
    -- 1 for the best mean. Equal means share a rank; NULL if no run has a value.
    case when tested.n_runs > 0 then tested.rank end as rank,
    tested.run_group,
    tested.task,
    tested.split,
    tested.dataset,
    tested.variant,
    tested.metric,
    tested.direction,
    tested.n_runs, -- Its runs that have a value on this board.
    tested.mean_value, -- The mean of their values.
    tested.stddev_value, -- Their sample standard deviation; NULL for one run.
    -- The lower end of the mean's 95% t-interval; NULL for one run.
    tested.mean_value - own.t * sqrt(tested.estimate['variance']) as ci95_low,
    tested.mean_value + own.t * sqrt(tested.estimate['variance']) as ci95_high, -- Its upper end.
    -- The gap to the leader, or the leader's to the runner-up, fails Welch's test at 95%. NULL if either has one
    -- run.
    abs(tested.mean_value - tested.rival['mean']) <= gap.t * sqrt(tested.gap_variance) as is_within_noise,
    nullif(concat_ws(
        '; ',
        case
            when is_within_noise and tested.rank = 1 then 'the lead over ' || tested.rival['name'] || ' is within noise'
            when is_within_noise then 'the gap to ' || tested.rival['name'] || ' is within noise'
            when tested.n_runs = 1 then 'one run, so its noise is unknown'
        end,
        case when tested.is_guess and tested.n_runs > 1 then 'taken for repeats only because they share a log' end,
        case when tested.n_unranked > 0 then tested.n_unranked || ' of its runs left out for having no value' end,
        array_to_string(list_sort(list_distinct(string_split(tested.run_caveats, '; '))), '; ')
    ), '') as caveat, -- Why to be careful with the rank; else NULL.
    tested.run_ids, -- All of its runs on this board.
from tested
left join derived.t_quantiles as own on least(tested.n_runs - 1, 1000) = own.df
left join derived.t_quantiles as gap on greatest(floor(least(tested.gap_df, 1000) + 1e-9), 1) = gap.df
order by tested.board, tested.rank, tested.run_group
