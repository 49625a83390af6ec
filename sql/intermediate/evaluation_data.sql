-- The settings that say what data or environment a run is evaluated on.
-- grain: run and split, where a setting names one
-- kind: per-run table
with settings as (
    select
        run_id,
        name,
        value,
        -- The one kind of number that names data: the person whose recordings a model is fitted to or tried on.
        regexp_full_match(name, '(?i)(.*\.)?((target|val|valid|test)_)?(subject|participant)(_?(id|idx|index))?')
        and regexp_full_match(value, '[0-9]+') as is_subject,
        if(is_subject, 'subject ', '') || regexp_replace(shared_value, '^(\.\.?/)+|/+$', '', 'g') as data_name,
        regexp_replace(lower(name), '[^a-z0-9]+', '_', 'g') as words,
        case
            when regexp_matches(words, '(^|_)(val|valid|validation|eval|evaluation|dev|cv)_') then 'valid'
            when regexp_matches(words, '(^|_)(test|gen)_') then 'test'
            when regexp_matches(words, '(^|_)(train|training)_') then 'train'
        end as own_split,
        case
            when regexp_matches(words, '(^|_)(cache|out|output|save|log|results?|model|tokenizer|conda)_(dir|path|env)')
                then null
            when regexp_matches(words, '(^|_)cached?_') then null
            when is_subject then 'place'
            -- It picks a part of the data, and so says nothing without it.
            when
                regexp_matches(words, '(^|_)(subset|splits?|split_name|dataset_config(_name)?)$')
                or lower(data_name) in ('train', 'val', 'valid', 'validation', 'dev', 'test')
                then if(own_split is not null or contains(words, 'dataset'), 'part', null)
            when regexp_matches(
                words,
                '(^|_)((env|environment)(_?(id|name))?|gym_id|game|(data|dataset|manifest)_?(dir|root|folder))$'
                || '|^task_name$'
            ) then 'place'
            when regexp_matches(
                words,
                '(^|_)(data|datasets?|corpus|manifests?)(_?(name|id|path|paths|file|files|filepath|list))?'
                || '(_and_name_and_type)?$'
                || '|(^|_)(val|valid|validation|eval|dev|cv|test)_(files?|path|dir|sets?|list|csv|json|jsonl|bin)$'
                || '|(^|_)(ann_file|annotations?)$'
            ) then 'data'
        end as kind,
    from derived.classed_params
    where
        role = 'setting'
        and regexp_matches(name, '(?i)data|env|gym|game|corpus|manifest|task_name|val|dev|cv|test|gen|ann|subj|partic')
        and (
            is_subject
            or not regexp_full_match(value, '(?i)|null|none|true|false|\[\]|\{\}|[-+]?[0-9.]+(e[-+]?[0-9]+)?')
        )
),

relevant as (
    select
        settings.*,
        splits.split,
    from settings
    inner join (values ('train'), ('valid'), ('test')) as splits (split)
        on coalesce(settings.own_split, splits.split) = splits.split
    where settings.kind is not null
    window own as (partition by settings.run_id, splits.split)
    -- Beside a split's own data, a plain `dataset` is what the run was trained on.
    qualify
        settings.kind != 'data'
        or settings.own_split is not null
        or not bool_or(settings.kind = 'data' and settings.own_split is not null) over own
),

-- Some frameworks hold one setting under several names.
distinct_values as (
    select
        run_id,
        split,
        data_name,
        -- A semicolon would end the caveat that quotes it.
        arg_min(name || ' = ' || replace(value, ';', ','), (length(name), name)) as setting,
        bool_or(kind != 'part') as names_data,
    from relevant
    group by run_id, split, data_name
)

select
    run_id,
    split, -- `train`, `valid` or `test`.
    list(data_name order by data_name) as data_names, -- The settings' values. Equal lists mean the same data.
    list(setting order by data_name) as settings, -- Each as `name = value`, in the same order.
from distinct_values
group by run_id, split
having bool_or(names_data)
