-- Every score that may stand in a paper's table. Where a run was decoded in one mode with several weights, one is
-- chosen on the development sets, and never on a test set.
-- grain: validation or test curve of a quality metric
-- kind: per-run table
with scored as (
    select
        curves.run_id,
        curves.curve_id,
        decodings.decoding_id,
        curves.split,
        curves.dataset,
        curves.variant,
        curves.metric,
        curves.direction,
        -- How it was scored: `during_training` for the training's own curves, and empty where nothing says.
        case coalesce(decodings.mode, curves.variant)
            when '' then 'during_training'
            when 'after_training' then ''
            else coalesce(decodings.mode, curves.variant)
        end as mode,
        coalesce(decodings.weights, '') as weights,
        coalesce(decodings.value, scores.value) as value,
        decodings.ci95_low,
        decodings.ci95_high,
        decodings.n_tokens,
        decodings.references_digest,
        decodings.caveat,
        -- WeNet's sets are all on the test split, and icefall's `eval` is on the validation split.
        coalesce(curves.dataset = runs.configured_dataset, false) or if(
            curves.split = 'valid',
            not regexp_matches(curves.dataset, '(^|[^a-z])eval', 'i'),
            regexp_matches(curves.dataset, '(^|[^a-z])(dev|valid)', 'i') and curves.dataset not ilike '%test%'
        ) as is_development, -- It is of a set for tuning: by its split, by its name, or as the `primary_dataset`.
    from derived.scores
    inner join staged.curves on scores.curve_id = curves.curve_id
    inner join ingested.runs on curves.run_id = runs.run_id
    left join derived.decodings on curves.curve_id = decodings.curve_id
    where curves.split != 'train' and curves.direction is not null and scores.value is not null
),

sized as (
    select
        *,
        if(is_development, count(*) over same_set, 0) as n_tried,
        coalesce(max(n_tokens) over same_set, 1) as size,
    from scored
    window same_set as (partition by run_id, metric, mode, dataset)
),

-- Weights are compared on the development sets on which the most of them were tried.
shared as (
    select
        *,
        n_tried > 1 and n_tried = max(n_tried) over (partition by run_id, metric, mode) as is_compared,
    from sized
),

candidates as (
    select
        run_id,
        metric,
        mode,
        weights,
        bool_or(not is_development) as is_tested,
        count(*) filter (is_compared) as n_sets,
        sum(if(direction = 'min', value, -value) * size order by dataset) filter (is_compared)
        / sum(size) filter (is_compared) as badness,
    from shared
    group by all
),

choices as (
    select
        *,
        row_number() over (
            same_mode
            order by
                is_tested desc,
                n_sets desc,
                badness asc,
                regexp_extract_all(weights, '[0-9]{1,18}')::bigint[] desc,
                weights asc
        ) = 1 as is_chosen, -- These weights stand for the run in this mode.
        case
            when count(*) over same_mode = 1 then null
            when count(*) filter (is_tested) over same_mode = 1 then 'the only weights that were tested'
            when n_sets > 0 then 'the best on the development set'
            else 'the last, as no development set tells them apart'
        end as reason,
    from candidates
    window same_mode as (partition by run_id, metric, mode)
)

select
    scored.*,
    choices.is_chosen,
    if(choices.is_chosen, choices.reason, null) as chosen_by, -- Why these weights were chosen, if there were others.
from scored
inner join choices
    on
        scored.run_id = choices.run_id
        and scored.metric = choices.metric
        and scored.mode = choices.mode
        and scored.weights = choices.weights
