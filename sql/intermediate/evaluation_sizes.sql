-- How many examples an evaluation set holds: as logged, else from an evaluation's time and speed.
-- grain: run, split, dataset and variant
-- kind: view
select
    curves.run_id,
    curves.split,
    curves.dataset,
    curves.variant,
    max(scores.last_value) filter (curves.metric = 'n_examples') as n_logged, -- The size that the log states.
    coalesce(
        n_logged,
        round(
            max(scores.last_value) filter (curves.metric = 'runtime')
            * max(scores.last_value) filter (curves.metric = 'samples_per_second')
        )
    ) as n_examples, -- The size, stated or worked out; NULL if unknown.
from staged.curves
inner join derived.scores on curves.curve_id = scores.curve_id
where isfinite(scores.last_value) and scores.last_value > 0
group by curves.run_id, curves.split, curves.dataset, curves.variant
