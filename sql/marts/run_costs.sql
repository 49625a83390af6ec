-- Where each run's time went.
-- grain: run
-- kind: view
select
    run_costs.*,
    training_times.training_s,
from derived.run_costs
inner join derived.training_times on run_costs.run_id = training_times.run_id
