-- Hyper-parameters, from the logs and the configuration files beside them.
-- grain: run and name
-- kind: view
select
    run_id,
    name,
    value,
    case
        when regexp_full_match(value, '[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?')
            then try_cast(value as double)
    end as numeric_value, -- The value as a number, if it is written as one.
from ingested.params
