-- Format version 2: the reasons for decisions, and what is true of a run's framework, are stored as data.

alter table ingested.tracks add column joined_by varchar; -- The rule that tied it to its run, in plain words.
alter table ingested.tracks add column is_guess boolean default false; -- That rule, or its reading, is a guess.
alter table ingested.restarts add column reason varchar; -- What shows the restart.
alter table ingested.series add column has_steps_as_epochs boolean; -- Logged steps are held as epochs. NULL if format version 1 stored it.
alter table ingested.runs add column first_step integer; -- The number that its framework gives the first update.
alter table ingested.runs add column loss_weight varchar; -- The metric that weighs its training losses in a mean.
alter table ingested.runs add column dependencies blob; -- What its layout listed or read.

-- Runs under roots that are not refreshed again must keep their results.
update ingested.runs set
    first_step = if(framework = 'lightning', 0, 1),
    loss_weight = if(framework = 'fairseq2', 'n_examples', null);
