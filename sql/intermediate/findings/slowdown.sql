-- Steps take clearly longer in the run's last tenth, and its last quarter, than in its first tenth.
-- grain: run that the rule has something to say about
-- kind: per-run table
with paces as (
    select
        *,
        case when role = 'elapsed_time' then last_value else epoch(last_logged_at) end as clock_s,
        case
            when role = 'step_time' then mean_value
            else (clock_s - lag(clock_s) over curve) / nullif(last_timed_step - lag(last_timed_step) over curve, 0)
        end as step_s,
    from derived.curve_windows
    where role = 'step_time' or (role in ('training', 'elapsed_time') and last_timed_step is not null)
    window curve as (partition by run_id, role order by nth_window)
),

numbered as (
    select
        *,
        row_number() over (partition by run_id, role order by nth_window) as nth,
        count(*) over (partition by run_id, role) as n_paces,
        greatest(n_paces // 10, 3) as n_in_tenth,
        greatest(n_paces // 4, 3) as n_in_quarter,
    from paces
    where step_s > 0 and isfinite(step_s)
),

-- Medians, so that an evaluation, a save or a pause between jobs does not count.
compared as (
    select
        run_id,
        median(step_s) filter (nth <= n_in_tenth) as early_s,
        median(step_s) filter (nth > n_paces - n_in_tenth) as late_s,
        median(step_s) filter (nth > n_paces - n_in_quarter) as lasting_s,
        quantile_cont(step_s, 0.25) filter (nth > n_paces - n_in_quarter)
        > quantile_cont(step_s, 0.75) filter (nth <= n_in_tenth) as is_beyond_scatter,
        bool_and(first_step is not null or role = 'step_time') as has_steps,
    from numbered
    where n_paces >= 6
    group by run_id, role
    qualify row_number() over (
        partition by run_id order by list_position(['step_time', 'training', 'elapsed_time'], role)
    ) = 1
)

select
    runs.run_id,
    -- Why it is not checked.
    case when compared.run_id is null then 'It takes seven training records with a time.' end as excuse,
    'warning' as severity, -- How much it matters.
    printf(
        'Time per %s rose by %.0f%%, from %.3g s early on to %.3g s at the end. '
        || 'Look for a leak, a slower data source or a busier machine.',
        case when compared.has_steps then 'step' else 'record' end,
        100 * (compared.late_s / compared.early_s - 1), compared.early_s, compared.late_s
    ) as message, -- The numbers, and what to do.
from ingested.runs
cross join derived.thresholds
left join compared on runs.run_id = compared.run_id
where
    excuse is not null
    or (
        compared.is_beyond_scatter
        and least(compared.late_s, compared.lasting_s) > (1 + thresholds.setting['slowdown_share']) * compared.early_s
    )
