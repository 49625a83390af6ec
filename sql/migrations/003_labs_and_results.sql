-- Format version 3: curation, the reasons for more decisions, and decoding results.

alter table ingested.runs add column label varchar; -- What its logs call it: the name that they give it, else its main log's.
alter table ingested.runs add column tags varchar[]; -- As configured.
alter table ingested.runs add column note varchar; -- As configured; else NULL.
alter table ingested.runs add column is_baseline boolean default false; -- Configured as the run that others are measured against.
alter table ingested.runs add column is_hidden boolean default false; -- Configured to stand on no board. Its data stays.
update ingested.runs set label = nullif(regexp_extract(run_id, '#(.*)', 1), '');
