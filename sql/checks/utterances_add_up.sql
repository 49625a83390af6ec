-- A decoding's utterances hold the tokens and errors of its total.
-- guards: main.decodings
-- kind: per-run check
select
    decodings.run_id,
    decodings.utterances_path,
    decodings.n_tokens,
    decodings.n_errors,
    coalesce(sum(utterances.n_tokens), 0) as n_tokens_found,
    coalesce(sum(utterances.n_errors), 0) as n_errors_found,
from derived.decodings
inner join ingested.decodings as sources on decodings.decoding_id = sources.decoding_id
left join ingested.utterances on decodings.decoding_id = utterances.decoding_id
group by decodings.run_id, decodings.utterances_path, decodings.curve_id, decodings.n_tokens, decodings.n_errors
having
    n_tokens_found != decodings.n_tokens
    or (n_errors_found != decodings.n_errors and not bool_or(sources.is_weighted))
