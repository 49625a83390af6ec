-- Format version 3: curation, the reasons for more decisions, and decoding results.

alter table ingested.runs add column label varchar; -- What its logs call it: the name that they give it, else its main log's.
alter table ingested.runs add column tags varchar[]; -- As configured.
alter table ingested.runs add column note varchar; -- As configured; else NULL.
alter table ingested.runs add column is_baseline boolean default false; -- Configured as the run that others are measured against.
alter table ingested.runs add column is_hidden boolean default false; -- Configured to stand on no board. Its data stays.
update ingested.runs set label = nullif(regexp_extract(run_id, '#(.*)', 1), '');

alter table ingested.displaced_points add column reason varchar; -- Why a superseded point does not count.
alter table ingested.displaced_points add column is_abandoned boolean; -- It is superseded because its attempt was abandoned.
alter table ingested.displaced_points add column twin_seq bigint; -- For a duplicate, the `seq` of the equal point in its curve; negated if that one is superseded.
update ingested.displaced_points set reason = 'its attempt was abandoned', is_abandoned = true
where fate = 'superseded';

alter table ingested.runs add column named_dataset varchar; -- The configured name of its validation set.
alter table ingested.restarts add column is_afresh boolean default false; -- It starts from the beginning.

alter table ingested.runs add column selects_on_all_sets boolean; -- Its trainer selects on all validation sets together.
alter table ingested.series add column is_teacher_forced boolean default false; -- Scored without decoding.

-- The averages of a run's snapshots that were made, or that its framework's recipe would make.
create table ingested.averages (
    run_id varchar not null, -- The run.
    number integer not null, -- Tells apart the averages of a run.
    n_snapshots integer, -- How many it takes; NULL if that is unknown, so that it may need any.
    takes varchar not null, -- The `best` or the `latest`.
    metric varchar, -- The validation metric that `best` goes by; NULL for the primary one.
    last_epoch integer, -- It looks at no snapshot of a later epoch.
    last_step bigint, -- It looks at no snapshot of a later step.
    name_pattern varchar not null, -- It looks only at snapshots whose name holds a match of this.
);

-- Until a run is refreshed, nothing says what its averages need.
insert into ingested.averages by name
select distinct run_id, 0 as number, 'latest' as takes, '' as name_pattern from ingested.checkpoints;

-- What each file version says about each decoding in it. These rows stay while their track does.
create table ingested.decodings (
    decoding_id integer not null, -- One decoding in one file version.
    file_id bigint not null, -- The file.
    track_key varchar not null, -- Its track.
    series_index integer not null, -- The series that holds its total as a point.
    value double not null, -- That total, in percent.
    mode varchar not null, -- How it was decoded.
    weights varchar not null, -- The weights as the decoding names them; empty if it does not.
    n_utterances bigint, -- Utterances that were scored.
    n_tokens bigint, -- Words, characters or other tokens in the references.
    n_errors bigint, -- Substitutions, deletions and insertions together.
    n_substitutions bigint, -- Reference tokens that became others.
    n_deletions bigint, -- Reference tokens that were left out.
    n_insertions bigint, -- Tokens that were added.
    references_digest varchar, -- The same for decodings of the same references, in any order or case; NULL without utterances.
    is_summed boolean not null, -- The file states no total, so the counts are those of its utterances.
    is_weighted boolean not null, -- The total was aligned with other costs, and has a few more errors than the utterances.
    caveat varchar, -- Why to be careful with it.
);

-- The scored utterances of those decodings.
create table ingested.utterances (
    decoding_id integer not null, -- The decoding.
    utterance_key ubigint not null, -- A hash of its id and reference, on which decodings are paired.
    utterance_id varchar not null, -- As the file gives it, else its place in the file.
    reference varchar using compression zstd, -- The tokens that were said, with a space between them; NULL with `[utterances] text = false`.
    hypothesis varchar using compression zstd, -- The tokens that were recognised, likewise.
    n_tokens integer not null, -- Tokens in the reference.
    n_errors integer not null, -- Substitutions, deletions and insertions together.
    n_substitutions integer, -- Reference tokens that became others.
    n_deletions integer, -- Reference tokens that were left out.
    n_insertions integer, -- Tokens that were added.
    source_line integer not null, -- Its first line in the file.
);

alter table ingested.series add column doubt varchar; -- Why its meaning or split is unclear, so that it is not ranked.

alter table ingested.tracks add column has_guessed_reading boolean default false; -- What its values mean is a guess. From here on, `is_guess` is about `joined_by` alone.

-- Each finding as it was when a refresh first saw it, or saw it grow worse or happen again. Alerts are sent from here.
create table ingested.sightings (
    run_key varchar not null, -- The run, wherever it moves.
    finding varchar not null, -- The rule's name.
    severity varchar not null, -- `info`, `warning` or `error`.
    step bigint, -- The step that it was about.
    epoch integer, -- The epoch that it was about.
    message varchar not null, -- What it said.
    seen_at timestamp not null, -- When (UTC).
    is_news boolean not null, -- It had just happened to a run that is not hidden, so it is worth an alert.
    n_attempts integer not null, -- The run's attempts by then. This and the rest tell one failure from the next.
    last_step bigint, -- The step that the run had reached.
    last_grown_at timestamp, -- When it had last been seen to grow.
    error_file varchar, -- The name of the file that showed its crash.
    error_line bigint, -- The line that did.
);

-- The live runs, which can stall with no file changing. An idle refresh reads this in place of `findings`.
create table ingested.stall_times (
    run_id varchar not null, -- The run.
    stalls_at timestamp not null, -- When it counts as stalled, unless it logs more (UTC).
);

-- The values that count, have no epoch and fit in 32 bits, as most in event files do. They load a third faster here.
create table ingested.slim_points (
    series_id integer not null using compression rle, -- The series.
    seq integer not null using compression bitpacking, -- Position in the curve, from 1, in training order and without gaps.
    step integer using compression bitpacking, -- Optimizer updates, counted as the framework does.
    logged_at timestamp using compression bitpacking, -- When it was logged. A clock with no zone is taken as UTC.
    raw_value float not null using compression uncompressed, -- The value as logged. May be NaN or infinite.
    source_line integer not null using compression bitpacking, -- Line in the file, or the record's number where there are no lines.
);
