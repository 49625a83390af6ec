-- No two runs share an id or a key.
-- guards: main.runs
-- kind: check
select
    run_id,
    run_key,
from ingested.runs
group by grouping sets (run_id, run_key)
having count(*) > 1
