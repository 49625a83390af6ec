-- Whether one decoding is better than another, by a paired test on the utterances that they share. It is computed
-- when asked, so filter it to the pairs that you want.
-- grain: ordered pair of decodings that share utterances
-- kind: view
select * exclude (decoding_id, other_decoding_id, is_against_best) from derived.decoding_pairs
