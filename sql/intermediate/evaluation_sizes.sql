-- How many examples an evaluation set holds: as logged, else from an evaluation's time and speed.
-- grain: run, split, dataset and variant
-- kind: per-run table
select
    curves.run_id,
    curves.split,
    curves.dataset,
    curves.variant,
    max(totals.last_value) filter (curves.metric = 'n_examples') as n_logged, -- The size that the log states.
    coalesce(
        n_logged,
        round(
            max(totals.last_value) filter (curves.metric = 'runtime')
            * max(totals.last_value) filter (curves.metric = 'samples_per_second')
        )
    ) as n_examples, -- The size, stated or worked out; NULL if unknown.
from staged.curves
inner join derived.evaluation_totals as totals on curves.curve_id = totals.curve_id
where isfinite(totals.last_value) and totals.last_value > 0
group by curves.run_id, curves.split, curves.dataset, curves.variant
