-- Paired tests between decodings of the same utterances. Only the pairs that a query asks for are computed.
-- grain: ordered pair of decodings that share utterances
-- kind: view
with named as (
    select
        *,
        list(dataset) over (partition by run_id, variant, metric) as datasets,
    from derived.decodings
    where decoding_id is not null
),

pairs as (
    select
        one.run_id,
        one.variant,
        other.run_id as other_run_id, -- The run that it is compared with.
        other.variant as other_variant, -- That run's variant.
        one.dataset,
        other.dataset as other_dataset, -- That run's name for the set, which may differ if the references do not.
        one.metric,
        one.decoding_id,
        other.decoding_id as other_decoding_id, -- The stored decoding that it is compared with.
        -- The other leads its board.
        board_leaders.leader_id = other.decoding_id as is_against_best,
    from named as one
    left join derived.board_leaders on one.curve_id = board_leaders.curve_id
    inner join named as other
        on
            one.metric = other.metric
            and one.decoding_id != other.decoding_id
            and case
                when one.dataset = other.dataset then true
                when one.references_digest != other.references_digest then false
                -- A clean and a noisy set share their references, and each is paired with its namesake.
                else
                    (one.run_id = other.run_id and one.variant = other.variant)
                    or not (list_contains(one.datasets, other.dataset) or list_contains(other.datasets, one.dataset))
            end
),

-- Whole numbers, so that the result does not depend on the order of adding.
sums as (
    select
        pairs.*,
        count(*) as n_utterances, -- Utterances with the same id and reference in both.
        count(*) filter (ours.n_errors != theirs.n_errors) as n_differing, -- Those on which the error counts differ.
        sum(ours.n_tokens)::double as tokens,
        sum(ours.n_errors - theirs.n_errors) / tokens as gap,
        sum((ours.n_errors - theirs.n_errors)::bigint * (ours.n_errors - theirs.n_errors))
        - 2 * gap * sum((ours.n_errors - theirs.n_errors)::bigint * ours.n_tokens)
        + gap * gap * sum(ours.n_tokens::bigint * ours.n_tokens) as squares,
    from pairs
    inner join ingested.utterances as ours on pairs.decoding_id = ours.decoding_id
    inner join ingested.utterances as theirs
        on pairs.other_decoding_id = theirs.decoding_id and ours.utterance_key = theirs.utterance_key
    group by all
    having tokens > 0
),

tests as (
    select
        *,
        nullif(n_utterances - 1, 0) as df,
        sqrt(greatest(squares, 0) * n_utterances / df) / tokens as standard_error,
        -- Wallace's formula turns Student's t into a normal deviate, and its inverse gives the critical t.
        (8 * df + 1) / (8 * df + 3) as shrinkage,
        case
            when gap = 0 and df > 0 then 0
            else shrinkage * sqrt(df * ln(1 + (gap / standard_error) ^ 2 / df))
        end as z,
        sqrt(df * (exp((1.959964 / shrinkage) ^ 2 / df) - 1)) * standard_error as margin,
        -- Both tails of the normal distribution, by Abramowitz and Stegun's 26.2.17.
        1 / (1 + 0.2316419 * z) as k,
        sqrt(2 / pi()) * exp(-z * z / 2) * k
        * (0.319381530 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))) as tails,
    from sums
)

select
    run_id,
    variant,
    other_run_id,
    other_variant,
    dataset,
    other_dataset,
    metric,
    n_utterances,
    n_differing,
    100 * gap as difference, -- Its error rate less the other's on those utterances, in points. Negative is better.
    100 * (gap - margin) as ci95_low, -- The lower end of the difference's 95% interval.
    100 * (gap + margin) as ci95_high, -- The upper end of that interval.
    -- Two-sided, and not corrected for the number of pairs that you look at.
    case when z = 0 then 1 else tails end as p_value,
    case
        when n_utterances < 30 then 'too few shared utterances to tell'
        when n_differing between 1 and 9 then 'too few utterances differ to tell'
    end as caveat, -- Why the interval and the p-value cannot be trusted; else NULL.
    caveat is null and p_value < 0.05 as is_significant, -- The p-value is under 0.05, and there is no caveat.
    decoding_id,
    other_decoding_id,
    is_against_best,
from tests
