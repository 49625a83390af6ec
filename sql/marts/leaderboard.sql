-- Runs ranked by each quality metric, on boards that hold only comparable values.
-- grain: run, split, dataset, variant and metric
-- kind: table
with entries as (
    select
        board_entries.*,
        board_entries.rowid as entry_id,
        against_best.p_value,
        against_best.is_significant,
        list_distinct(['group ' || run_groups.run_group] || board_entries.own_signs) as signs,
    from derived.board_entries
    inner join derived.run_groups on board_entries.run_id = run_groups.run_id
    left join derived.pairs_with_leaders as against_best on board_entries.decoding_id = against_best.decoding_id
),

titles as (
    select
        title,
        min(entry_id) as title_id,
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
        entries.entry_id,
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
        entry_id,
        count(*) over (partition by title) as n_named,
        unnest(data_names) as data_name,
        unnest(data_settings) as setting,
    from entries
    where data_names is not null
),

differing as (
    select
        entry_id,
        setting,
    from data_settings
    qualify count(*) over (partition by title, data_name) < n_named
),

compared as (
    select
        entries.*,
        titles.* exclude (titles.title),
        ranked.* exclude (ranked.entry_id),
        entries.data_names is not null
        or coalesce(list_has_any(entries.signs, usual.usual_signs), false) as is_set_known,
        -- Those of its settings that some rival does not share, or all if it has no such one.
        coalesce((
            select list(differing.setting order by differing.setting) from differing
            where differing.entry_id = entries.entry_id
        ), entries.data_settings) as own_settings,
    from entries
    inner join titles on entries.title = titles.title
    inner join ranked on entries.entry_id = ranked.entry_id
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
        'not ranked: ' || why_unranked,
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
