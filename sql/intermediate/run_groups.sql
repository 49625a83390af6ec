-- Runs that differ only in seed: as configured; else by their parameters, where a seed is among them; else by
-- a seed in their names, unless their parameters differ.
-- grain: run
-- kind: view
with described as (
    select
        runs.run_id,
        runs.configured_group,
        (runs.task, runs.framework, run_recipes.recipe) as setup,
        regexp_replace(runs.run_id, '(?i)(^|[-_.,/])seed[-_=]?[0-9]+|(?-i)Seed[0-9]+', '', 'g') as stem,
        stem != runs.run_id as has_seed_in_name,
        -- A repeated seed shows that the parameters do not tell all that differs.
        count(run_recipes.seed) over same > count(distinct run_recipes.seed) over same as has_repeated_seeds,
        case
            when runs.configured_group is not null then ['configured', runs.configured_group]
            when
                run_recipes.seed is not null
                and run_recipes.recipe is not null
                and not (has_repeated_seeds and has_seed_in_name)
                then ['parameters', setup::varchar]
            when has_seed_in_name then ['name', setup::varchar, stem]
            else ['alone', runs.run_id]
        end as group_key,
    from ingested.runs
    left join derived.run_recipes on runs.run_id = run_recipes.run_id
    window same as (partition by runs.task, runs.framework, run_recipes.recipe)
),

named as (
    select
        *,
        min(run_id) over (partition by group_key) as first_run_id,
        coalesce(configured_group, nullif(trim(min(stem) over (partition by group_key), '-_/'), ''), 'seeds') as label,
    from described
)

select
    run_id,
    case
        when configured_group is not null or count(distinct group_key) over (partition by label) = 1 then label
        else label || ' (' || first_run_id || ')'
    end as run_group, -- The group's name: as configured, else its runs' id without the seed.
    group_key[1] as grouped_by, -- `configured`, `parameters`, `name` or `alone`.
from named
