-- A run stands once for each split, dataset, variant and metric.
-- guards: main.leaderboard
-- kind: per-run check
select
    run_id,
    split,
    dataset,
    variant,
    metric,
from main.leaderboard
group by run_id, split, dataset, variant, metric
having count(*) > 1
