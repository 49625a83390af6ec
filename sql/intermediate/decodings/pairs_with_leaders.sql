-- Each decoding's paired test against the best on its board.
-- grain: decoding that shares utterances with the leader of its board
-- kind: table
-- empty without: ingested.utterances
select
    decoding_id,
    p_value,
    is_significant,
from derived.decoding_pairs
where is_against_best
