-- A run has one value for each parameter.
-- guards: main.params
-- kind: per-run check
select
    run_id,
    name,
from ingested.params
group by run_id, name
having count(*) > 1
