-- The value that each run has for each parameter that varies in its experiment, or its bin where that is continuous.
-- grain: run and parameter
-- kind: view
with members as (
    select
        runs.experiment,
        runs.run_id,
    from ingested.runs
    inner join derived.run_recipes on runs.run_id = run_recipes.run_id
    where run_recipes.recipe is not null and not runs.is_hidden
),

settings as (
    select
        members.experiment,
        params.run_id,
        params.name,
        params.value,
        params.numeric_value,
        -- 1e-4 and 0.0001 are one value.
        coalesce(params.numeric_value::varchar, params.shared_value) as spelling,
    from members
    inner join derived.classed_params as params on members.run_id = params.run_id
    where
        params.role = 'setting'
        and not regexp_matches(params.value, '^(/|\.\.?/|~/|[A-Za-z]:[/\\]|\w+://)')
        -- A model's name on a hub is a choice like any other, and `drop_path` is a rate.
        and (
            params.numeric_value is not null
            or not regexp_matches(params.name, '(?i)(^|[._])(dir|folder|root|file|path)s?$')
            or ends_with(params.name, 'name_or_path')
        )
        and not regexp_matches(params.name, '(?i)(^|[._])(best_|seed_|trial(_(id|number))?$)')
),

varied as (
    select
        experiment,
        name,
        count(*) as n_set,
        count(distinct spelling) as n_values,
        count(numeric_value) = n_set as is_numeric,
        case
            when is_numeric and n_values > 6 and (n_values > 12 or 2 * n_values > n_set)
                then least(floor(sqrt(n_set)), 8)
        end as n_bins,
    from settings
    group by experiment, name
    having
        n_values > 1
        -- Text that no two runs share is a name, if it is called one or there are too many to be choices.
        and not (n_values = n_set and not is_numeric and (n_set > 8 or (
            regexp_matches(name, '(?i)(name|id|title|description|comment|notes?|tags?|prefix|suffix|time|hash)$')
            and not regexp_matches(name, '(?i)model|arch|backbone|optim|sched|loss|data|env')
        )))
),

binned as (
    select
        members.experiment,
        members.run_id,
        varied.name,
        settings.value,
        settings.numeric_value,
        varied.n_bins is not null as is_binned,
        -- Bins hold equal numbers of runs. The middle rank of a value keeps its runs in one bin.
        floor(varied.n_bins / varied.n_set * (
            rank() over (partition by members.experiment, varied.name order by settings.numeric_value nulls last) - 1
            + count(*) over (partition by members.experiment, varied.name, settings.spelling) / 2
        )) as bin,
        case when settings.value is not null then coalesce(bin::varchar, settings.spelling) end as level_key,
    from members
    inner join varied on members.experiment = varied.experiment
    left join settings
        on members.experiment = settings.experiment and members.run_id = settings.run_id and varied.name = settings.name
)

select
    run_id,
    name,
    min(numeric_value) over level as low, -- The value as a number, or the lowest in its bin.
    case
        when is_binned and low != max(numeric_value) over level
            then printf('%.4g to %.4g', low, max(numeric_value) over level)
        when is_binned then printf('%.4g', low)
        else min(value) over level
    end as value, -- As written, or `LOW to HIGH` for a bin. NULL for the runs that lack the parameter.
    dense_rank() over (partition by experiment, name order by level_key) as level_id, -- Numbers a parameter's values.
from binned
window level as (partition by experiment, name, level_key)
