-- Runs that differ only in seed, fold or a repeat's number: as configured; else by their parameters, where such a
-- number is among them; else by one in their names, or as repeats in one file, unless their parameters differ.
-- grain: run
-- kind: table
with sizes as (
    select
        run_id,
        max(n_examples) as n_examples,
    from derived.evaluation_sizes
    where split = 'valid'
    group by run_id
),

repeats_in_one_file as (
    select distinct tracks.run_id
    from ingested.tracks
    inner join ingested.runs on tracks.run_id = runs.run_id
    left join sizes on tracks.run_id = sizes.run_id
    -- A tracker's database is one file too, and holds any runs at all.
    where
        tracks.identity is null
        and runs.label is not null
        and tracks.file_id in (
            select others.file_id from ingested.tracks as others
            group by others.file_id
            having count(*) > 1
        )
    window same as (partition by tracks.file_id, runs.label)
    qualify
        min(tracks.run_id) over same != max(tracks.run_id) over same
        -- Sets of other sizes are other data. Folds differ by one example, and a size that is worked out by a little.
        and coalesce(max(sizes.n_examples) over same <= 1.01 * min(sizes.n_examples) over same + 1, true)
),

spelt_out as (
    select
        runs.*,
        repeats.run_id is not null as is_in_one_file,
        -- The first run of a directory may have been stored before the others came, and so have no label in its id.
        case
            when is_in_one_file or (not contains(runs.run_id, '#') and count(*) over (partition by runs.run_dir) > 1)
                then regexp_replace(runs.run_id, '#[^#/]*$', '') || coalesce('#' || runs.label, '')
            else runs.run_id
        end as full_name,
    from ingested.runs
    left join repeats_in_one_file as repeats on runs.run_id = repeats.run_id
),

described as (
    select
        runs.run_id,
        runs.configured_group,
        (runs.task, runs.framework, run_recipes.recipe) as setup,
        '(?i)(^|[-_.,/#])seed[-_=]?[0-9]+|(?-i)Seed[0-9]+' as seed_pattern,
        -- Here the pattern is a constant. Behind a window, it would be compiled for every row.
        regexp_replace(runs.run_id, seed_pattern, '', 'g') as without_seed,
        regexp_replace(
            regexp_replace(runs.full_name, seed_pattern || '|Fold[0-9]+|(?i)(^|[-_.,/#])fold[-_=]?[0-9]+', '', 'g'),
            -- A long number, or several, is a date, a job id or a job array's index.
            '(?i)(?:^|[-_.,/#])(?:run|rep|repeat|repetition|replicate)[-_=]?[0-9]{1,3}($|[/#]|[-_.,][^0-9])', '\1', 'g'
        ) as stem,
        runs.is_in_one_file and stem = runs.full_name and run_recipes.seed is null as has_only_its_file,
        runs.is_in_one_file or stem != runs.full_name as is_named_as_repeat,
        -- A repeated seed shows that the parameters do not tell all that differs.
        count(run_recipes.seed) over same > count(distinct run_recipes.seed) over same as has_repeated_seeds,
        case
            when runs.configured_group is not null then ['configured', runs.configured_group]
            when
                run_recipes.seed is not null
                and run_recipes.recipe is not null
                and not (has_repeated_seeds and is_named_as_repeat)
                then ['parameters', setup::varchar]
            when is_named_as_repeat then ['name', setup::varchar, stem]
            else ['alone', runs.run_id]
        end as group_key,
    from spelt_out as runs
    left join derived.run_recipes on runs.run_id = run_recipes.run_id
    window same as (partition by runs.task, runs.framework, run_recipes.recipe)
),

named as (
    select
        *,
        min(run_id) over members as first_run_id,
        count(*) over members as n_members,
        case
            when n_members = 1 then without_seed
            else min(case when is_named_as_repeat then stem else run_id end) over members
        end as shared_name,
        coalesce(configured_group, nullif(trim(shared_name, '-_/#'), ''), 'seeds') as group_name,
    from described
    window members as (partition by group_key)
)

select
    run_id,
    case
        when configured_group is not null or min(first_run_id) over namesakes = max(first_run_id) over namesakes
            then group_name
        else group_name || ' (' || first_run_id || ')'
    end as run_group, -- The group's name: as configured, else its runs' id without the seed, fold or repeat.
    group_key[1] as grouped_by, -- `configured`, `parameters`, `name` or `alone`.
    -- Nothing but sharing a log shows that the group's runs are repeats.
    has_only_its_file and group_key[1] = 'name' and n_members > 1 as is_guess,
from named
window namesakes as (partition by group_name)
