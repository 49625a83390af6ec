-- Hyper-parameters, from the logs and the configuration files beside them.
-- grain: run and name
-- kind: view
select
    run_id,
    name,
    value,
    numeric_value,
from derived.classed_params
