-- Series, checkpoints, parameters and restarts belong to a run that exists.
-- guards: main.runs
-- kind: per-run check
select run_id from ingested.series
union all
select run_id from ingested.checkpoints
union all
select run_id from ingested.params
union all
select run_id from ingested.restarts
except
select run_id from ingested.runs
