-- What each run's parameters say once its seed or fold, and the bookkeeping, are set aside.
-- grain: run that has parameters
-- kind: per-run table
select
    run_id,
    -- The values of its seeds, fold and repeat's number; NULL if none is known.
    string_agg(value, ' ' order by name) filter (role = 'repeat' and value not in ('null', 'None', '')) as seed,
    -- A digest of its settings; NULL if it has none.
    hex(bit_xor(md5_number(name || '=' || shared_value)) filter (role = 'setting')) as recipe,
    -- The same without the values of numbers and switches, which is what the runs of a sweep have in common.
    hex(bit_xor(
        md5_number(name || regexp_replace(shared_value, '(?i)^(true|false|[-+]?[0-9.]+(e[-+]?[0-9]+)?)$', ''))
    ) filter (role = 'setting')) as sweep_recipe,
from derived.classed_params
group by run_id
