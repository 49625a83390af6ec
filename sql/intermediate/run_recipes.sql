-- What each run's parameters say once its seed or fold, and the bookkeeping, are set aside.
-- grain: run that has parameters
-- kind: per-run table
select
    run_id,
    -- The values of its seeds, fold and repeat's number; NULL if none is known.
    string_agg(value, ' ' order by name) filter (role = 'repeat' and value not in ('null', 'None', '')) as seed,
    -- A digest of its settings; NULL if it has none.
    hex(bit_xor(md5_number(name || '=' || shared_value)) filter (role = 'setting')) as recipe,
    -- The same without what a sweep varies: numbers, switches, lists of them, and choices of model or optimizer.
    hex(bit_xor(md5_number(name || if(
        regexp_full_match(shared_value, '(?i)([][(), ]*(true|false|none|null|[-+]?[0-9.]+(e[-+]?[0-9]+)?))*[])]*')
        or regexp_matches(
            name,
            '(?i)(^|[._-])(model|arch|architecture|net|network|backbone|encoder|decoder|cell|rnn|act|activation'
            || '|attention|norm|pool|pooling|init|initiali[sz]ation|opt|optim|optimi[sz]er|sched|schedule|scheduler'
            || '|criterion|precision|algo|algorithm|method)(_?(type|name|name_or_path|fn|function))?(\.values)?$'
        ),
        '',
        shared_value
    ))) filter (role = 'setting')) as sweep_recipe,
from derived.classed_params
group by run_id
