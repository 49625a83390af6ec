-- Runs ranked by each quality metric, on boards that hold only comparable values.
-- grain: run, split, dataset, variant and metric
-- kind: table
with scores as (
    select * from derived.scores
    union all by name
    select * from derived.training_scores
),

entries as (
    select
        runs.experiment,
        runs.task,
        runs.framework,
        curves.*,
        scores.* exclude (scores.run_id, scores.curve_id),
        sizes.n_logged,
        decodings.n_tokens,
        decodings.references_digest,
        decodings.caveat as decoding_caveat,
        against_best.p_value,
        against_best.is_significant,
        -- A configured dataset is the user's word that the sets are the same.
        if(curves.dataset = runs.named_dataset, null, evaluation_data.data_names) as data_names,
        if(curves.dataset = runs.named_dataset, null, evaluation_data.settings) as data_settings,
        -- Runs that share any of these are taken to share their evaluation set.
        list_distinct([
            'group ' || run_groups.run_group,
            'data ' || evaluation_data.data_names::varchar,
            'references ' || decodings.references_digest,
            'size ' || sizes.n_logged,
            'sweep ' || run_recipes.sweep_recipe || runs.experiment
        ]) as signs,
        (
            select string_agg(guesses.caveat, '; ' order by guesses.caveat) from derived.guesses
            where guesses.curve_id = curves.curve_id
        ) as guess,
        -- With no validation to select on, a training curve that is ranked stands for the run.
        coalesce(curves.curve_id = key_curves.primary_curve_id, curves.split = 'train') as is_primary,
        concat(
            nullif(runs.task, '') || ': ',
            curves.split || ' ' || curves.metric,
            ' on ' || nullif(curves.dataset, ''),
            ' [' || nullif(curves.variant, '') || ']',
            if(curves.is_teacher_forced, ' (teacher-forced)', ''),
            if(curves.is_loss, ' (' || runs.framework || ')', '')
        ) as title,
        -- Twelve digits, so that converting a unit cannot break a tie.
        printf('%.12g', if(curves.direction = 'min', scores.value, -scores.value))::double as badness,
    from scores
    inner join staged.curves on scores.curve_id = curves.curve_id
    inner join ingested.runs on curves.run_id = runs.run_id
    inner join derived.key_curves on curves.run_id = key_curves.run_id
    inner join derived.run_groups on curves.run_id = run_groups.run_id
    left join derived.run_recipes on curves.run_id = run_recipes.run_id
    left join derived.evaluation_data on curves.run_id = evaluation_data.run_id and curves.split = evaluation_data.split
    left join derived.decodings on curves.curve_id = decodings.curve_id
    left join derived.pairs_with_leaders as against_best on decodings.decoding_id = against_best.decoding_id
    left join derived.evaluation_sizes as sizes
        on
            curves.run_id = sizes.run_id
            and curves.split = sizes.split
            and curves.dataset = sizes.dataset
            and curves.variant = sizes.variant
    where curves.direction is not null and not runs.is_hidden
),

titles as (
    select
        title,
        min(curve_id) as title_id,
        min(direction) != max(direction) as has_both_directions,
        count(*) > 1 as has_rivals,
        min(n_logged) != max(n_logged) or min(n_tokens) != max(n_tokens) as has_unequal_sets,
        min(references_digest) != max(references_digest) as has_other_references,
        count(references_digest) = count(*) as has_all_references,
        min(data_names) != max(data_names) as has_other_data,
    from entries
    group by title
),

-- Windows sort whole rows, so these carry no more than they need, and a number in place of the title.
ranked as (
    select
        entries.curve_id,
        rank() over ordered as rank,
        first_value(entries.badness) over ordered as best_badness,
        rank() over (
            partition by titles.title_id, entries.direction = 'min', entries.experiment
            order by entries.badness nulls last
        ) as experiment_rank,
    from entries
    inner join titles on entries.title = titles.title
    window ordered as (partition by titles.title_id, entries.direction = 'min' order by entries.badness nulls last)
),

shared_signs as (
    select
        entries.title,
        count(*) as n_sharing,
        min((entries.badness is null, entries.badness, entries.run_id, entries.signs)) as best,
    from entries, unnest(entries.signs) as signed (sign)
    group by entries.title, signed.sign
    having n_sharing > 1
),

-- Each board's runs are held against the best of those that share its commonest sign.
usual as (
    select
        title,
        arg_min(best[4], (-n_sharing, best)) as usual_signs,
    from shared_signs
    group by title
),

data_settings as (
    select
        title,
        curve_id,
        count(*) over (partition by title) as n_named,
        unnest(data_names) as data_name,
        unnest(data_settings) as setting,
    from entries
    where data_names is not null
),

differing as (
    select
        curve_id,
        setting,
    from data_settings
    qualify count(*) over (partition by title, data_name) < n_named
),

compared as (
    select
        entries.*,
        titles.* exclude (titles.title),
        ranked.* exclude (ranked.curve_id),
        entries.data_names is not null
        or coalesce(list_has_any(entries.signs, usual.usual_signs), false) as is_set_known,
        -- Those of its settings that some rival does not share, or all if it has no such one.
        coalesce((
            select list(differing.setting order by differing.setting) from differing
            where differing.curve_id = entries.curve_id
        ), entries.data_settings) as own_settings,
    from entries
    inner join titles on entries.title = titles.title
    inner join ranked on entries.curve_id = ranked.curve_id
    left join usual on entries.title = usual.title
)

select
    -- Names what is compared: one task, split, dataset, variant and metric, and for a loss one framework.
    title || if(has_both_directions, ', ' || direction, '') as board,
    -- 1 for the best on the board. Equal values share a rank; NULL with no value.
    if(value is not null, rank, null) as rank,
    run_id,
    experiment,
    task,
    framework,
    split,
    dataset,
    variant,
    metric,
    direction,
    value,
    last_value,
    badness - best_badness as gap_to_best, -- How far behind the board's best it is; never negative.
    if(value is not null, experiment_rank, null) as experiment_rank, -- The rank among the runs of its experiment.
    step,
    epoch,
    checkpoint_path,
    nullif(concat_ws(
        '; ',
        case
            when value is not null then null
            when n_finite = 0 then 'not ranked: no finite value'
            when split = 'test' and seq is not null then 'not ranked: the value that counts is not finite'
            else 'not ranked: no finite value after the baseline'
        end,
        case
            when has_other_references then 'the evaluation sets have different references, so they are not the same'
            when has_unequal_sets then 'the evaluation sets differ in size, so they are not the same'
            when has_rivals and dataset = '' and not is_set_known
                then 'the evaluation sets are not known to be the same'
        end,
        case
            when has_other_data and not has_all_references
                then 'the settings name different data, here ' || array_to_string(own_settings, ', ')
        end,
        if(not is_significant and rank > 1, 'it cannot be told from the best', null),
        decoding_caveat,
        guess,
        if(is_teacher_forced, 'each token was predicted from the true ones before it, so decoding differs', null),
        if(may_be_cer, 'this WER may be a CER', null),
        if(is_unit_in_doubt, 'the unit was inferred, and both percent and fraction fit', null)
    ), '') as caveat, -- Why the row has no rank, or why to be careful with it; else NULL.
    is_primary, -- Of the run's primary metric and dataset.
    p_value, -- Of the paired test against the best on the board; NULL for that one, and without utterances.
    not is_significant as is_like_best, -- That test cannot tell it from the best; NULL where there is no test.
from compared
order by board, badness, run_id
