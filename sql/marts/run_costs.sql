-- Where each run's time went.
-- grain: run
-- kind: view
select * from derived.run_costs
