-- What part each parameter plays: it tells repeats apart, is bookkeeping that differs in any two runs, or is a setting.
-- grain: run and name
-- kind: per-run table
with placed as (
    select
        *,
        max(rtrim(value, '/') || '/') filter (
            regexp_full_match(name, '(?i)(out|output|work|exp|run)_?(dir|folder)') and length(value) > 2
        ) over (partition by run_id) as output_dir,
    from ingested.params
)

select
    run_id,
    name,
    value,
    case
        when regexp_full_match(value, '[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?')
            then try_cast(value as double)
    end as numeric_value, -- The value as a number, if it is written as one.
    case
        when regexp_matches(name, '(?i)(^|[._/-])(seed|random_state)(_everything)?$') then 'repeat'
        -- `n_folds` and `num_repeats` are settings, so only these prefixes count.
        when
            regexp_full_match(value, '[0-9]+')
            and regexp_matches(
                name,
                '(?i)(^|[./])((cv|val|valid|test|current|i)_)?(fold|repetition|replicate)(_?(id|idx|index|no|number))?$'
                || '|^(run|rep|repeat)(_(idx|index|no|num|number))?$|^(rep|repeat)_id$'
            )
            then 'repeat'
        when
            regexp_matches(
                name,
                '(?i)^(name|id|tag|project|version|config|cfg|filename)$|^_?(wandb|mlflow)[._]|(^|[._])('
                || '(out|output|log|logging|save|work|exp|run|model|ckpt|checkpoint|tensorboard|root|results?)'
                || '_?(dir|folder)|(output|log|save)_?(path|file)|output|dirpath|(run|exp|experiment|job)_?(name|id)'
                || '|experiment|hub_model_id|resume(_from(_checkpoint)?)?|timestamp|date|(start|save)_time'
                || '|host(name)?|port|master_addr|dist_url|dist_init_method|(local|global|node)_rank|device|gpu|pid)$'
            )
            then 'bookkeeping'
        else 'setting'
    end as role, -- `repeat` for a seed, a fold or a repeat's number; `bookkeeping`; or `setting`.
    -- The value without the run's output directory, or the number of a seed or fold as in `data/fold_2/val.csv`.
    regexp_replace(
        if(starts_with(value, output_dir), value[length(output_dir) + 1:], value),
        '(?i)((?:^|[^a-z])(?:seed|fold))[-_=]?[0-9]+', '\1', 'g'
    ) as shared_value,
from placed
