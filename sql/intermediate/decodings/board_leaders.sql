-- The decoding that leads the board of each decoding with utterances, so that only those pairs need a test.
-- grain: decoding with utterances on a board
-- kind: view
select
    results.curve_id,
    first_value(results.decoding_id) over (
        partition by runs.task, results.split, results.dataset, results.variant, results.metric
        order by results.value, results.decoding_id is null, results.run_id
    ) as leader_id, -- The stored decoding of the best on its board; NULL if that has no utterances.
from derived.results
inner join ingested.runs on results.run_id = runs.run_id
where not runs.is_hidden
qualify results.decoding_id is not null
