-- What each run's parameters say once the seed, and the bookkeeping that differs in any two runs, are set aside.
-- grain: run that has parameters
-- kind: per-run table
with classed as (
    select
        *,
        regexp_matches(name, '(?i)(^|[._/-])(seed|random_state)(_everything)?$') as is_seed,
        regexp_matches(
            name,
            '(?i)^(name|id|tag|project|version|config|cfg|filename)$|^_?(wandb|mlflow)[._]|(^|[._])('
            || '(out|output|log|logging|save|work|exp|run|model|ckpt|checkpoint|tensorboard|root|results?)'
            || '_?(dir|folder)|(output|log|save)_?(path|file)|output|dirpath|(run|exp|experiment|job)_?(name|id)'
            || '|experiment|hub_model_id|resume(_from(_checkpoint)?)?|timestamp|date|(start|save)_time'
            || '|host(name)?|port|master_addr|dist_url|dist_init_method|(local|global|node)_rank|device|gpu|pid)$'
        ) as is_bookkeeping,
    from ingested.params
)

select
    run_id,
    -- Its seed parameters' values; NULL if none is known.
    string_agg(value, ' ' order by name) filter (is_seed and value not in ('null', 'None', '')) as seed,
    -- A digest of its other parameters; NULL if it has none.
    bit_xor(md5_number(name || '=' || value)) filter (not is_seed and not is_bookkeeping)::varchar as recipe,
from classed
group by run_id
