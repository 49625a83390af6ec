-- What each decoding made of each utterance.
-- grain: utterance of a decoding
-- kind: view
select * from derived.utterances
