-- Each decoding, put together from the files about it, with an interval for its error rate.
-- grain: run, dataset, variant and metric
-- kind: per-run table
-- empty without: ingested.series where file_id in (select file_id from ingested.decodings)
with totals as (
    select
        *,
        first_value(mode) over named as best_mode,
        first_value(weights) over named as best_weights,
    from derived.decoding_files
    window named as (partition by curve_id order by is_counted desc, decoding_id desc)
    -- The toolkit's own counts come before those worked out from utterances.
    qualify row_number() over (
        partition by curve_id
        order by n_errors is null asc, n_tokens is null asc, is_summed asc, is_counted desc, decoding_id desc
    ) = 1
),

detailed as (
    select files.*
    from derived.decoding_files as files
    inner join totals on files.curve_id = totals.curve_id
    where files.references_digest is not null and files.n_tokens = totals.n_tokens and files.n_errors = totals.n_errors
    qualify row_number() over (partition by files.curve_id order by files.is_summed asc, files.decoding_id desc) = 1
),

-- Whole numbers, so that the result does not depend on the order of adding.
sums as (
    select
        utterances.decoding_id,
        count(*) as n_utterances,
        sum(utterances.n_tokens)::double as tokens,
        sum(utterances.n_errors) / tokens as rate,
        sum(utterances.n_errors::bigint * utterances.n_errors)
        - 2 * rate * sum(utterances.n_errors::bigint * utterances.n_tokens)
        + rate * rate * sum(utterances.n_tokens::bigint * utterances.n_tokens) as squares,
    from ingested.utterances
    inner join detailed on utterances.decoding_id = detailed.decoding_id
    group by utterances.decoding_id
),

margins as (
    select
        sums.*,
        100 * t_quantiles.t * sqrt(greatest(sums.squares, 0) * sums.n_utterances / (sums.n_utterances - 1))
        / sums.tokens as margin,
    from sums
    left join derived.t_quantiles on least(sums.n_utterances - 1, 1000) = t_quantiles.df
)

select
    curves.run_id,
    curves.curve_id,
    detailed.decoding_id, -- The stored decoding that holds its utterances; NULL if none does.
    curves.split,
    curves.dataset,
    curves.variant,
    curves.metric,
    totals.best_mode as mode, -- How it was decoded: the variant without its epoch and average.
    totals.best_weights as weights, -- The weights as the decoding names them; empty if it does not.
    totals.value, -- The error rate in percent, as the toolkit states it, else pooled over the utterances.
    coalesce(totals.n_utterances, margins.n_utterances) as n_utterances, -- Utterances that were scored.
    totals.n_tokens,
    totals.n_errors,
    totals.n_substitutions,
    totals.n_deletions,
    totals.n_insertions,
    -- The lower end of the 95% interval for the rate on like utterances; NULL without the utterances.
    if(margins.margin > totals.value, 0, totals.value - margins.margin) as ci95_low,
    totals.value + margins.margin as ci95_high, -- The upper end of that interval.
    detailed.references_digest,
    nullif(concat_ws(
        '; ',
        totals.caveat,
        if(margins.n_utterances < 30, 'too few utterances for the interval to be trusted', null)
    ), '') as caveat, -- Why to be careful with it; else NULL.
    totals.source_path, -- The file that the counts come from.
    detailed.source_path as utterances_path, -- The file that the utterances come from; NULL if none has them.
from totals
inner join staged.curves on totals.curve_id = curves.curve_id
left join detailed on totals.curve_id = detailed.curve_id
left join margins on detailed.decoding_id = margins.decoding_id
