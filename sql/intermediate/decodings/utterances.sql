-- The utterances of the decodings that count.
-- grain: utterance of a decoding
-- kind: view
select
    decodings.run_id,
    decodings.dataset,
    decodings.variant,
    decodings.metric,
    utterances.* exclude (utterances.decoding_id, utterances.utterance_key, utterances.source_line),
    decodings.utterances_path as source_path, -- The file.
    utterances.source_line,
from derived.decodings
inner join ingested.utterances on decodings.decoding_id = utterances.decoding_id
